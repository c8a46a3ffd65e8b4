// The shapes of loops and branches.
#pragma once

#include <optional>

#include "passes/analysis/edges.hpp"

namespace cubist::passes {

/// Whether a branch has a result or goes on by this block, and does not jump out of it.
inline bool falls_through(const ir::Block& arm) { return arm.last->code == ir::Opcode::Yield; }

/// The test at the top of a loop: an `if` in its body, before any other jump, one arm of which never comes back.
struct LoopTest {
  ir::Op* branch;
  /// The value of the condition that keeps the loop going.
  bool stays;

  ir::Value* condition() const { return branch->operands[0]->resolved(); }
  ir::Block& leaving_arm() const { return *branch->regions[stays ? 1 : 0]; }
};
std::optional<LoopTest> find_loop_test(const ir::Op& loop);

/// Whether the value is the same in all trips, being defined outside the loop.
bool is_invariant(ir::Value* value, const ir::Op& loop);

/// What the loop's argument at `position` is in the next trip, if all `continue`s agree; else null.
ir::Value* next_value(const ir::Op& loop, std::size_t position, const Edges& edges);

/// Whether the op may run where it otherwise would not, with no effect but its cost.
bool can_speculate(const ir::Op& op);

}  // namespace cubist::passes
