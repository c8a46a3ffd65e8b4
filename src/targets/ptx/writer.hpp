// The text of one PTX function, and its registers and labels.
#pragma once

#include <fmt/core.h>

#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>

namespace cubist::targets::ptx {

/// The kinds of register. They are untyped: each instruction says how it reads them.
enum class Kind : std::uint8_t { Predicate, B16, B32, B64 };

/// "pred", "b16", "b32" or "b64".
std::string_view name(Kind kind);
/// A predicate counts as one byte, which is a bool's size.
constexpr unsigned size(Kind kind) { return 1U << static_cast<unsigned>(kind); }

struct Operand {
  enum Form : std::uint8_t { Register, Integer, Float };

  Kind kind = Kind::B32;
  Form form = Integer;
  std::uint64_t value = 0;  ///< The register's number, or the immediate's bits.

  bool is_register() const { return form == Register; }
  friend bool operator==(const Operand&, const Operand&) = default;
};

constexpr Operand immediate(std::uint64_t bits, Kind kind = Kind::B32) { return {kind, Operand::Integer, bits}; }

void append(std::string& text, Operand operand);
/// The operand alone, or several as `{a, b}`.
std::string group(std::span<const Operand> operands);

enum class Label : unsigned {};

/// The parts of an instruction's name, which are joined by dots. Empty ones are left out.
using Mnemonic = std::initializer_list<std::string_view>;
std::string join(Mnemonic mnemonic);

class Writer {
public:
  Operand fresh(Kind kind) { return {kind, Operand::Register, counts_[static_cast<unsigned>(kind)]++}; }
  Label new_label() { return Label{labels_++}; }

  void emit(Mnemonic mnemonic, std::span<const Operand> operands);
  /// Emits an instruction whose first operand is a fresh register, and returns that.
  Operand compute(Kind kind, Mnemonic mnemonic, std::initializer_list<Operand> operands);
  /// Any other statement.
  template <class... Args>
  void line(fmt::format_string<const Args&...> format, const Args&... args) {
    write_line(format, fmt::make_format_args(args...));
  }
  /// Makes the next statement run only where the predicate is `wanted`.
  void when(Operand predicate, bool wanted = true);

  void move(Operand to, Operand from);
  Operand in_register(Operand operand);
  /// Converts between sizes as an unsigned integer.
  Operand resize(Operand operand, Kind kind);

  /// The low and the high half of a b32 or b64, and the reverse.
  std::array<Operand, 2> split(Operand whole);
  Operand pair(Operand low, Operand high);

  void place(Label label);
  void branch(Label label);
  /// Text that is no statement.
  void raw(std::string_view text) { text_ += text; }

  std::string register_declarations() const;
  const std::string& text() const { return text_; }

private:
  void write_line(fmt::string_view format, fmt::format_args args);
  void indent();

  std::string text_;
  std::array<unsigned, 4> counts_{};
  unsigned labels_ = 0;
};

}  // namespace cubist::targets::ptx

template <>
struct fmt::formatter<cubist::targets::ptx::Operand> {
  static constexpr auto parse(format_parse_context& context) { return context.begin(); }
  static format_context::iterator format(cubist::targets::ptx::Operand operand, format_context& context);
};
