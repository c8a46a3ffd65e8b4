// How a launch reaches a WGSL kernel.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cubist::targets::wgsl {

/// A kernel takes buffers, which are whole allocations, and 32-bit words. Its first line, a comment, lists them.
struct Interface {
  /// These letters stand for the kinds in that line.
  enum Kind : char {
    ReadBuffer = 'r',
    WrittenBuffer = 'w',
    Low = 'l',   ///< The lower half of a slot. For a buffer, that is its start in its allocation.
    High = 'h',  ///< The upper half.
    Grid = 'g',  ///< One of the parameters that `passes::tile_grid` adds.
    Host = 'a',  ///< The `passes::BoundBuffer::host` of a buffer.
    Zero = 'z',
  };
  struct Entry {
    Kind kind;
    unsigned number;  ///< Of the slot, the grid's parameter, or the binding for a Host.
  };

  /// Every device has room for this many words in push constants.
  static constexpr unsigned max_pushed_words = 32;

  std::vector<Entry> buffers;  ///< By binding.
  std::vector<Entry> words;
  /// Whether a buffer that is only read is still bound as `read_write`, so that it may share an allocation with one
  /// that is written.
  bool all_writable = false;

  /// Whether the words are in one more buffer, from the index that the only push constant gives.
  bool spills() const { return words.size() > max_pushed_words; }

  std::string first_line() const;
  /// Throws an Error if the text does not start with such a line.
  static Interface of(std::string_view text);
};

inline constexpr std::string_view kernel_symbol = "main";

/// How a buffer's declaration starts.
inline constexpr std::string_view read_only_binding = "var<storage, read>";
inline constexpr std::string_view writable_binding = "var<storage, read_write>";

/// The same kernel, with `Interface::all_writable` set.
std::string with_all_writable(std::string_view text);

}  // namespace cubist::targets::wgsl
