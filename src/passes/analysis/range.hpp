// What is known of one integer, and how ops change it.
#pragma once

#include <optional>
#include <span>

#include "ir/module.hpp"

namespace cubist::passes {

/// What is known of an integer or bool, in each component, with its bits read as unsigned.
struct Range {
  std::uint64_t low = 0;
  std::uint64_t high = ~std::uint64_t{0};
  std::uint64_t zero_bits = 0;  ///< Bits that are never set.

  static Range whole(ir::Type type);
  static Range exactly(std::uint64_t bits) { return {bits, bits, ~bits}; }

  bool is_single() const { return low == high; }
  /// Whether no value has the sign bit of this type.
  bool is_natural(ir::Type type) const;
  /// The greatest power of two, up to 2^30, that divides the value.
  unsigned divisor() const;

  /// What holds of a value that is in either range.
  Range joined(const Range& other) const;
  /// What holds of a value that is in both. If none is, the code is never reached, and this range is kept.
  Range narrowed(const Range& other) const;
};

/// The range of the result of an op that has no regions, given those of its operands, of which it has at most three.
Range range_of_result(const ir::Op& op, std::span<const Range> operands, const ir::LaunchFacts& facts);

/// Whether an `add`, `sub`, `mul` or `shift_left` of these ranges is exact when they are read as unsigned.
bool is_exact(const ir::Op& op, const Range& a, const Range& b);

/// What `a < b`, or `a <= b`, is for all values of the ranges.
std::optional<bool> compare(ir::Type type, const Range& a, const Range& b, bool or_equal);

}  // namespace cubist::passes
