#include <algorithm>

#include "ir/walk.hpp"
#include "passes/analysis/clobbers.hpp"
#include "passes/analysis/loops.hpp"
#include "passes/passes.hpp"

namespace cubist::passes {
namespace {

using namespace ir;

/// Hoists from one loop's body, and from the scopes in it. Its branches are left alone, as they may seldom run.
class LoopHoister {
public:
  LoopHoister(Function& function, Op& loop, const Edges& edges, const Clobbers& clobbers, Clobbers::Moment entered)
      : builder_(function, loop), loop_(loop), edges_(edges), clobbers_(clobbers), entered_(entered) {}

  bool run() {
    const std::optional<LoopTest> test = find_loop_test(loop_);
    test_ = test ? &*test : nullptr;
    visit(*loop_.regions[0]);
    return changed_;
  }

private:
  /// What is known of the first trip's reaching the current op.
  enum class Reached : std::uint8_t { Always, IfTestPasses, Unknown };

  void visit(const Block& block) {
    for (Op& op : block) {
      if (op.code == Opcode::Loop && edges_.repeats(op).empty()) visit(*op.regions[0]);
      if (test_ && &op == test_->branch && passes_cleanly()) {
        reached_ = Reached::IfTestPasses;
      } else if (deep_effects(op) & (Jumps | Exits)) {
        reached_ = Reached::Unknown;
      }
      const auto invariant = [&](Value* operand) { return is_invariant(operand, loop_); };
      if (!std::ranges::all_of(op.operands, invariant)) continue;
      if (!can_speculate(op) && (op.code != Opcode::Load || !prepare_load(op))) continue;
      op.erase();
      loop_.parent->insert(&loop_, op);
      changed_ = true;
    }
  }

  bool passes_cleanly() const {
    const Block& staying = *test_->branch->regions[test_->stays ? 0 : 1];
    return staying.first == staying.last;
  }

  /// A load must not run unless the first trip would have run it, since the way there may be what makes it safe.
  bool prepare_load(Op& load) {
    if (reached_ == Reached::Unknown || clobbers_.changed_since(load.memory(), entered_)) return false;
    if (reached_ == Reached::Always) return true;
    Value* enters = first_test();
    if (enters) load.operands[2] = builder_.emit(Opcode::And, {enters, load.guard()});
    return enters != nullptr;
  }

  /// Whether the first trip passes the test, worked out before the loop; null if that is not simple.
  Value* first_test() {
    const Op* comparison = test_->condition()->op;
    if (!comparison || !can_speculate(*comparison)) return nullptr;
    Cloner cloner;
    for (Value* operand : comparison->operands) {
      if (operand->block != loop_.regions[0] && !is_invariant(operand, loop_)) return nullptr;
    }
    for (std::size_t i = 0; i < loop_.operands.size(); ++i)
      cloner.map(loop_.regions[0]->arguments[i], loop_.operands[i]);
    Value* holds = cloner.clone(builder_, *comparison).result();
    return test_->stays ? holds : builder_.emit(Opcode::Not, {holds});
  }

  Builder builder_;
  Op& loop_;
  const Edges& edges_;
  const Clobbers& clobbers_;
  Clobbers::Moment entered_;
  const LoopTest* test_ = nullptr;
  Reached reached_ = Reached::Always;
  bool changed_ = false;
};

bool hoist_in(Function& function, const Block& block, const Edges& edges, Clobbers& clobbers) {
  bool changed = false;
  for (Op& op : block) {
    const Clobbers::Moment entered = clobbers.now();
    clobbers.note(op);
    for (const Block* region : op.regions) changed |= hoist_in(function, *region, edges, clobbers);
    if (!edges.repeats(op).empty()) changed |= LoopHoister(function, op, edges, clobbers, entered).run();
  }
  return changed;
}

}  // namespace

bool hoist_loop_invariants(Function& function) {
  const Edges edges(function);
  Clobbers clobbers(function);
  return hoist_in(function, function.body(), edges, clobbers);
}

}  // namespace cubist::passes
