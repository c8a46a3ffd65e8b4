#include "ir/walk.hpp"
#include "passes/analysis/loops.hpp"
#include "passes/passes.hpp"

namespace cubist::passes {
namespace {

using namespace ir;

/// About what a branch costs, in simple ops.
constexpr unsigned budget = 8;
/// A kernel's last branch is cheaper: the units that skip it end there, and none has to wait for them.
constexpr unsigned last_budget = 3;
constexpr unsigned too_costly = budget + 1;

unsigned cost(const Op& op) {
  if (op.code == Opcode::Yield) return 0;
  if (op.code == Opcode::Load || op.code == Opcode::Store) return 3;
  if (!can_speculate(op) || op.has(Derived)) return too_costly;
  if (op.code == Opcode::Div || op.code == Opcode::Rem || op.code == Opcode::Sqrt) return too_costly;
  return op.has(Each) ? op.result()->type.width() : 1;
}

bool is_small(const Function& function, const Op& branch) {
  const bool is_last = function.is_kernel() && branch.next->code == Opcode::Return;
  unsigned total = 0;
  for (const Block* arm : branch.regions) {
    for (const Op& op : *arm) {
      total += cost(op);
      if (total > (is_last ? last_budget : budget)) return false;
    }
  }
  return true;
}

void flatten(Function& function, Op& branch) {
  Builder b(function, branch);
  Value* condition = branch.operands[0];
  for (const Block* arm : branch.regions) {
    for (Op& op : *arm) {
      if (op.code == Opcode::Yield) break;
      if (op.has(Access)) {
        Value* taken = arm == branch.regions[0] ? condition : b.emit(Opcode::Not, {condition});
        op.operands[2] = b.emit(Opcode::And, {taken, op.guard()});
      }
      op.erase();
      branch.parent->insert(&branch, op);
    }
  }
  std::vector<Value*> results(branch.results.size());
  for (std::size_t i = 0; i < results.size(); ++i) {
    results[i] =
        b.emit(Opcode::Select, {condition, branch.regions[0]->last->operands[i], branch.regions[1]->last->operands[i]});
  }
  branch.replace_with(results);
}

bool flatten_in(Function& function, const Block& block) {
  bool changed = false;
  for (Op& op : block) {
    op.resolve_operands();
    for (const Block* region : op.regions) changed |= flatten_in(function, *region);
    if (op.code != Opcode::If || op.attributes[0] || !is_small(function, op)) continue;
    flatten(function, op);
    changed = true;
  }
  return changed;
}

}  // namespace

bool flatten_branches(Function& function) { return flatten_in(function, function.body()); }

}  // namespace cubist::passes
