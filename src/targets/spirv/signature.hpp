// How arguments reach a kernel. A Code's `entry` spells this out, as a mangled name would.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace cubist::targets::spirv {

/// One letter for each parameter of the kernel, then for each of `passes::tile_grid`'s, and then for the zero of
/// `passes::hide_floats`.
enum class Parameter : char { Unused = 'x', Word = 'i', TwoWords = 'l', ReadBuffer = 'r', WrittenBuffer = 'w' };

struct Signature {
  struct Field {
    Parameter kind;
    std::uint32_t slot;
    std::uint32_t offset;

    std::uint32_t bytes() const { return kind == Parameter::Word ? 4 : 8; }
  };

  /// The arguments are one block of push constants if they fit in `push_bytes`, and else lie at a pushed address.
  Signature(std::string_view letters, unsigned push_bytes);
  /// Reads the text. Throws an Error if it is none.
  static Signature parse(std::string_view text);

  std::string text;
  std::vector<Field> fields;  ///< Of the parameters that are used.
  std::uint32_t bytes = 0;
  bool is_pushed;
};

}  // namespace cubist::targets::spirv
