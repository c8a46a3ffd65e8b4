#include "passes/analysis/loops.hpp"

#include "ir/walk.hpp"

namespace cubist::passes {

using namespace ir;

std::optional<LoopTest> find_loop_test(const Op& loop) {
  for (Op& op : *loop.regions[0]) {
    if (!(deep_effects(op) & (Jumps | Exits))) continue;
    if (op.code != Opcode::If || falls_through(*op.regions[0]) == falls_through(*op.regions[1])) return std::nullopt;
    const LoopTest test{&op, falls_through(*op.regions[0])};
    bool comes_back = false;
    walk(test.leaving_arm(), [&](Op& inner) { comes_back |= inner.code == Opcode::Continue && inner.target == &loop; });
    return comes_back ? std::nullopt : std::optional(test);
  }
  return std::nullopt;
}

bool is_invariant(Value* value, const Op& loop) {
  const Block* home = value->resolved()->home();
  return !home || !home->owner || (home->owner != &loop && !home->owner->is_inside(loop));
}

Value* next_value(const Op& loop, std::size_t position, const Edges& edges) {
  Value* next = nullptr;
  for (const Op* jump : edges.repeats(loop)) {
    Value* given = jump->operands[position]->resolved();
    if (next && given != next) return nullptr;
    next = given;
  }
  return next;
}

bool can_speculate(const Op& op) {
  if (op.effects() != Pure || op.has(HasRegions | Terminator) || op.callee || op.code == Opcode::InlinePtx)
    return false;
  // The branches that lead to it may be what keeps it in its domain.
  return !(op.flags & InDomain) || op.operands.back()->type.is_float() || op.operands[1]->is_constant();
}

}  // namespace cubist::passes
