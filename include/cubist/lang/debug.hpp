// Printing, assertions and inline PTX.
#pragma once

#include <string_view>

#include <cubist/lang/fields.hpp>

namespace cubist {

namespace lang {

/// Text, and the line that it was written on.
struct Text {
  template <std::convertible_to<std::string_view> S>
  Text(const S& characters, Location location = Location::here()) : text(characters), where(location) {}

  std::string_view text;
  Location where;
};

void print(Text format, std::initializer_list<Handle> values);

}  // namespace lang

/// Prints on the host's standard output, at the next wait. `format` has a `{}` field, as in fmt, for each value.
template <lang::Source... Values>
void print(lang::Text format, const Values&... values) {
  lang::print(format, {lang::as_is(values)...});
}

/// If the condition is false, ends the unit and makes the next wait throw an Error with the message and this line.
void assert_(lang::Operand<Bool> condition, std::string_view message = "assertion failed");

/// What a piece of PTX does besides giving its results.
enum class PtxEffects : std::uint8_t {
  Any,       ///< It may touch memory and work with other lanes, so it stays where it is.
  ReadOnly,  ///< It may read memory.
  NoMemory,  ///< It touches no memory, but is never removed or moved out of its block.
  Pure,      ///< Its results depend on its operands alone, so it may be moved, merged or removed.
};

struct Ptx {
  template <std::convertible_to<std::string_view> S>
  Ptx(const S& characters, PtxEffects declared = PtxEffects::Any, Location location = Location::here())
      : text(characters), effects(declared), where(location) {}

  std::string_view text;
  PtxEffects effects;
  Location where;
};

namespace lang {
void inline_ptx(const Ptx& code, std::initializer_list<Handle> operands, const Leaves& results);
}

/// PTX in which %0, %1, ... are the results and then the operands; other devices refuse it. `R` is void, a `Val`, or a
/// struct or array of them: `inline_ptx<U32>({"popc.b32 %0, %1;", PtxEffects::Pure}, x)`.
template <class R = void, lang::Source... Operands>
R inline_ptx(const Ptx& code, const Operands&... operands) {
  if constexpr (std::is_void_v<R>) {
    lang::inline_ptx(code, {lang::as_is(operands)...}, {});
  } else {
    R results{};
    lang::inline_ptx(code, {lang::as_is(operands)...}, lang::Leaves(results));
    return results;
  }
}

}  // namespace cubist
