// The range and the known bits of integer values.
#pragma once

#include <vector>

#include "ir/module.hpp"

namespace cubist::passes {

/// What is known of an integer or bool, in each component, with its bits read as unsigned.
struct Range {
  std::uint64_t low = 0;
  std::uint64_t high = ~std::uint64_t{0};
  std::uint64_t zero_bits = 0;  ///< Bits that are never set.

  /// The greatest power of two, up to 2^30, that divides the value.
  unsigned divisor() const;
};

/// A snapshot of a function without variables. A value's range draws on the branches that lead to its definition, so it
/// holds for the units that reach that op where it stands, and not once the op is moved out of them.
class Ranges {
public:
  explicit Ranges(const ir::Function& function);

  /// A value made after the snapshot has its type's whole range.
  Range of(const ir::Value& value) const;
  /// Whether an `add`, `sub`, `mul` or `shift_left` gives the exact result when its operands are read as unsigned.
  bool never_wraps(const ir::Op& op) const;
  /// What a bool is known to be where `user` runs.
  std::optional<bool> known(const ir::Op& user, unsigned operand) const;

private:
  class Solver;

  std::vector<Range> values_;
  std::vector<bool> exact_;
  std::unordered_map<std::uint64_t, bool> known_operands_;
};

}  // namespace cubist::passes
