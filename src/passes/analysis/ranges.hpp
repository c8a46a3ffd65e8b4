// The range and the known bits of integer values.
#pragma once

#include <vector>

#include "passes/analysis/range.hpp"

namespace cubist::passes {

/// A snapshot of a function without variables. A value's range draws on the branches that lead to its definition, so it
/// holds for the units that reach that op where it stands, and not once the op is moved out of them.
class Ranges {
public:
  explicit Ranges(const ir::Function& function);

  /// A value made after the snapshot has its type's whole range.
  Range of(const ir::Value& value) const;
  /// Whether an `add`, `sub`, `mul` or `shift_left` gives the exact result when its operands are read as unsigned.
  bool never_wraps(const ir::Op& op) const { return has(op, Exact); }
  /// What a bool is known to be where `user` runs.
  std::optional<bool> known(const ir::Op& user, unsigned operand) const;
  /// For a `div`, `rem` or shift: whether it needs none of the special rules, and whether no operand is negative.
  bool is_in_domain(const ir::Op& op) const { return has(op, WithinDomain); }
  bool has_natural_operands(const ir::Op& op) const { return has(op, NaturalOperands); }

private:
  class Solver;
  enum Finding : std::uint8_t { Exact = 1, WithinDomain = 2, NaturalOperands = 4 };

  bool has(const ir::Op& op, Finding finding) const { return op.id < ops_.size() && (ops_[op.id] & finding) != 0; }

  std::vector<Range> values_;
  std::vector<std::uint8_t> ops_;
  std::unordered_map<std::uint64_t, bool> known_operands_;
};

}  // namespace cubist::passes
