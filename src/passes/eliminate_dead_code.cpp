#include <algorithm>

#include "ir/walk.hpp"
#include "passes/analysis/edges.hpp"
#include "passes/passes.hpp"

namespace cubist::passes {
namespace {

using namespace ir;

/// Marks from the effects backwards, so a value that only feeds itself round a loop is dead, and so is a loop that
/// gives nothing.
class Liveness {
public:
  explicit Liveness(const Function& function)
      : edges_(function), ops_(function.op_count()), values_(function.value_count()) {
    walk(function, [&](Op& op) {
      if ((op.effects() & (Writes | Orders | Asynchronous | Exits)) || op.code == Opcode::Return) mark(op);
    });
    while (!pending_ops_.empty() || !pending_values_.empty()) {
      pending_ops_.empty() ? follow(*pop(pending_values_)) : follow(*pop(pending_ops_));
    }
  }

  bool is_live(const Op& op) const { return ops_[op.id]; }
  bool is_live(const Value& value) const { return values_[value.id]; }

private:
  template <class T>
  static T pop(std::vector<T>& stack) {
    T top = stack.back();
    stack.pop_back();
    return top;
  }

  void mark(const Op& op) {
    if (!ops_[op.id]) pending_ops_.push_back(&op);
    ops_[op.id] = true;
  }

  void mark(const Value& value) {
    if (!values_[value.id] && !value.is_constant()) pending_values_.push_back(&value);
    values_[value.id] = true;
  }

  void follow(const Op& op) {
    if (op.parent->owner) mark(*op.parent->owner);
    if (op.code == Opcode::Loop) {
      for (const Op* jump : edges_.exits(op)) mark(*jump);
      for (const Op* jump : edges_.repeats(op)) mark(*jump);
    } else if (!op.target) {
      for (const Value* operand : op.operands) mark(*operand);
    }
  }

  void follow(const Value& value) {
    const Op* op = value.op ? value.op : value.block->owner;
    if (!op) return;
    mark(*op);
    if (op->regions.empty()) return;
    const List<Value*>& siblings = value.op ? op->results : value.block->arguments;
    const std::size_t position = std::ranges::find(siblings, &value) - siblings.begin();
    if (!value.op) mark(*op->operands[position]);
    for (const Op* source : value.op ? edges_.exits(*op) : edges_.repeats(*op)) mark(*source->operands[position]);
  }

  Edges edges_;
  std::vector<bool> ops_;
  std::vector<bool> values_;
  std::vector<const Op*> pending_ops_;
  std::vector<const Value*> pending_values_;
};

class Sweeper {
public:
  explicit Sweeper(const Function& function) : liveness_(function) {}

  bool sweep(const Block& block) {
    for (Op& op : block) {
      if (op.has(Terminator)) {
        if (op.code == Opcode::Yield) keep_live(op.operands, block.owner->results);
        if (op.code == Opcode::Break) keep_live(op.operands, op.target->results);
        if (op.code == Opcode::Continue) keep_live(op.operands, op.target->regions[0]->arguments);
      } else if (!liveness_.is_live(op)) {
        op.erase();
        changed_ = true;
      } else if (!op.regions.empty()) {
        sweep_regions(op);
      }
    }
    return changed_;
  }

private:
  void sweep_regions(Op& op) {
    for (const Block* region : op.regions) sweep(*region);
    keep_live(op.results, op.results);
    if (op.code != Opcode::Loop) return;
    keep_live(op.operands, op.regions[0]->arguments);
    keep_live(op.regions[0]->arguments, op.regions[0]->arguments);
  }

  /// Keeps the values that stand at the positions of live receivers.
  void keep_live(List<Value*>& values, const List<Value*>& receivers) {
    std::size_t kept = 0;
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (liveness_.is_live(*receivers[i])) values[kept++] = values[i];
    }
    changed_ |= kept != values.size();
    values.resize(kept);
  }

  Liveness liveness_;
  bool changed_ = false;
};

}  // namespace

bool eliminate_dead_code(Function& function) { return Sweeper(function).sweep(function.body()); }

}  // namespace cubist::passes
