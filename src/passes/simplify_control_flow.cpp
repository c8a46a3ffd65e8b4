#include <algorithm>
#include <utility>

#include "ir/evaluate.hpp"
#include "ir/walk.hpp"
#include "passes/analysis/loops.hpp"
#include "passes/passes.hpp"

namespace cubist::passes {
namespace {

using namespace ir;

class Simplifier {
public:
  explicit Simplifier(Function& function) : function_(function), edges_(function) {}

  bool run() {
    visit(function_.body());
    return changed_;
  }

private:
  /// Inner ops are simplified before the op that holds them, so what is lifted out needs no second visit.
  void visit(const Block& block) {
    for (Op* op = block.first; op;) {
      op->resolve_operands();
      op = op->regions.empty() ? op->next : op->code == Opcode::Loop ? visit_loop(*op) : visit_branch(*op);
    }
  }

  /// These return the op to go on with.
  Op* visit_branch(Op& op) {
    Value* condition = op.operands[0];
    if (condition->is_constant()) {
      Block& taken = *op.regions[taken_region(op)];
      for (const Block* region : op.regions) {
        if (region != &taken) discard(region->first);
      }
      visit(taken);
      return dissolve(op, taken, falls_through(taken));
    }
    if (condition->from(Opcode::Not) && op.code == Opcode::If && !op.attributes[0]) {
      op.operands[0] = condition->op->operands[0]->resolved();
      std::swap(op.regions[0], op.regions[1]);
      changed_ = true;
    }
    for (const Block* region : op.regions) visit(*region);
    Op* const next = op.next;
    const bool goes_on = std::ranges::any_of(op.regions, [](const Block* arm) { return falls_through(*arm); });
    if (op.code == Opcode::If && !(falls_through(*op.regions[0]) && falls_through(*op.regions[1]))) {
      return lift_arm(op) ? next : nullptr;
    }
    if (!goes_on) return end_block_after(op);
    forward_common_results(op);
    return next;
  }

  Op* visit_loop(Op& loop) {
    Block& body = *loop.regions[0];
    forward_unchanged_arguments(loop);
    visit(body);
    const std::vector<Op*> breaks = remaining(edges_.exits(loop));
    if (remaining(edges_.repeats(loop)).empty()) {
      forward_unchanged_arguments(loop);
      if (breaks.empty() || (breaks.size() == 1 && breaks[0] == body.last))
        return dissolve(loop, body, !breaks.empty());
    }
    if (breaks.empty()) return end_block_after(loop);
    forward_common_results(loop);
    return loop.next;
  }

  static std::size_t taken_region(const Op& op) {
    const Value& condition = *op.operands[0];
    if (op.code == Opcode::If) return condition.bits ? 0 : 1;
    const auto matches = [&](std::int64_t label) {
      return (label & low_mask(condition.type.scalar_bits())) == condition.bits;
    };
    return std::ranges::find_if(op.attributes, matches) - op.attributes.begin();
  }

  /// Erases the ops from `first` on, with all inside them, so that `remaining` can tell.
  void discard(Op* first) {
    for (Op* op = first; op;) {
      for (const Block* region : op->regions) discard(region->first);
      std::exchange(op, op->next)->erase();
      changed_ = true;
    }
  }

  static std::vector<Op*> remaining(std::span<Op* const> terminators) {
    std::vector<Op*> left;
    std::copy_if(terminators.begin(), terminators.end(), std::back_inserter(left),
                 [](const Op* op) { return op->parent; });
    return left;
  }

  /// Moves the block's ops to after `op`. If `gives_results`, its terminator gives the op's results and is left behind;
  /// otherwise it takes the place of the rest of the outer block.
  void move_after(Op& op, const Block& block, bool gives_results) {
    if (!gives_results) discard(op.next);
    Op* const position = op.next;
    Op& terminator = *block.last;
    for (Op& inner : block) {
      if (gives_results && &inner == &terminator) break;
      inner.erase();
      op.parent->insert(position, inner);
      changed_ = true;
    }
    if (!gives_results) return;
    for (std::size_t i = 0; i < op.results.size(); ++i) op.results[i]->replacement = terminator.operands[i];
    terminator.operands.clear();
  }

  /// Replaces the op with the one block of it that runs.
  Op* dissolve(Op& op, const Block& block, bool gives_results) {
    Op* const next = gives_results ? op.next : nullptr;
    move_after(op, block, gives_results);
    op.erase();
    changed_ = true;
    return next;
  }

  /// Leaves one jumping arm in an `if`, and lets the other follow it. Returns whether the outer block goes on as it
  /// did.
  bool lift_arm(Op& op) {
    const auto is_bare = [](const Block& arm) { return arm.first == arm.last; };
    const auto rank = [&](const Block& arm) {
      return falls_through(arm) ? 3 : arm.last->code == Opcode::Continue ? 2 : is_bare(arm) ? 0 : 1;
    };
    Block& lifted = *op.regions[rank(*op.regions[0]) > rank(*op.regions[1]) ? 0 : 1];
    const bool goes_on = falls_through(lifted);
    move_after(op, lifted, goes_on);
    if (!goes_on) Builder(function_, op).at_end(lifted).create(Opcode::Yield);
    changed_ |= !op.results.empty();
    op.results.clear();
    return goes_on;
  }

  Op* end_block_after(Op& op) {
    if (op.next->code == Opcode::Unreachable) return nullptr;
    discard(op.next);
    Builder(function_, op).at_end(*op.parent).create(Opcode::Unreachable);
    return nullptr;
  }

  static void remove_at(List<Value*>& values, std::size_t position) {
    values.erase(values.begin() + static_cast<std::ptrdiff_t>(position));
  }

  void forward_common_results(Op& op) {
    if (op.results.empty()) return;
    const std::vector<Op*> exits = remaining(edges_.exits(op));
    for (std::size_t i = op.results.size(); i-- > 0;) {
      Value* common = exits[0]->operands[i]->resolved();
      const auto agrees = [&](const Op* exit) { return exit->operands[i]->resolved() == common; };
      if (!is_invariant(common, op) || !std::ranges::all_of(exits, agrees)) continue;
      op.results[i]->replacement = common;
      remove_at(op.results, i);
      for (Op* exit : exits) remove_at(exit->operands, i);
      changed_ = true;
    }
  }

  void forward_unchanged_arguments(Op& loop) {
    List<Value*>& arguments = loop.regions[0]->arguments;
    if (arguments.empty()) return;
    const std::vector<Op*> repeats = remaining(edges_.repeats(loop));
    for (std::size_t i = arguments.size(); i-- > 0;) {
      const auto keeps = [&](const Op* jump) {
        const Value* given = jump->operands[i]->resolved();
        return given == arguments[i] || given == loop.operands[i];
      };
      if (!std::ranges::all_of(repeats, keeps)) continue;
      arguments[i]->replacement = loop.operands[i];
      remove_at(arguments, i);
      remove_at(loop.operands, i);
      for (Op* jump : repeats) remove_at(jump->operands, i);
      changed_ = true;
    }
  }

  Function& function_;
  Edges edges_;
  bool changed_ = false;
};

}  // namespace

bool simplify_control_flow(Function& function) {
  if (!Simplifier(function).run()) return false;
  walk(function, [](Op& /*op*/) {});  // Values were forwarded after some of their uses had been visited.
  return true;
}

}  // namespace cubist::passes
