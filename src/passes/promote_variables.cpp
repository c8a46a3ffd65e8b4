#include "ir/walk.hpp"
#include "passes/passes.hpp"

namespace cubist::passes {
namespace {

using namespace ir;

/// For each op with regions, the variables that it assigns and does not declare. They become its results, and for a
/// loop that repeats, its arguments too.
class Assignments {
public:
  explicit Assignments(const Function& function) : ops_(function.op_count()), variables_(function.value_count()) {
    scan(function.body());
  }

  bool any_variable() const { return any_variable_; }
  const std::vector<Value*>& of(const Op& op) const { return ops_[op.id].assigned; }
  bool repeats(const Op& loop) const { return ops_[loop.id].repeats; }

private:
  struct OpState {
    std::vector<Value*> assigned;
    unsigned entered = 0;
    bool repeats = false;
  };

  void scan(const Block& block) {
    for (Op& op : block) {
      ++clock_;
      if (op.code == Opcode::Variable) {
        any_variable_ = true;
        variables_[op.result()->id] = clock_;
      }
      if (op.code == Opcode::Set) record(op);
      if (op.code == Opcode::Continue) ops_[op.target->id].repeats = true;
      ops_[op.id].entered = clock_;
      for (const Block* region : op.regions) scan(*region);
    }
  }

  /// An op that was entered before the variable was last declared or assigned needs no new entry.
  void record(const Op& set) {
    unsigned& last_seen = variables_[set.operands[0]->id];
    for (const Op* op = set.parent->owner; op && ops_[op->id].entered > last_seen; op = op->parent->owner) {
      ops_[op->id].assigned.push_back(set.operands[0]);
    }
    last_seen = clock_;
  }

  std::vector<OpState> ops_;
  std::vector<unsigned> variables_;
  unsigned clock_ = 0;
  bool any_variable_ = false;
};

class Promoter {
public:
  Promoter(Function& function, const Assignments& assignments)
      : function_(function), assignments_(assignments), current_(function.value_count()) {}

  void promote(const Block& block) {
    for (Op& op : block) {
      op.resolve_operands();
      switch (op.code) {
      case Opcode::Variable: assign(op, op.result(), op.operands[0]); break;
      case Opcode::Set: assign(op, op.operands[0], op.operands[1]); break;
      case Opcode::Get: op.replace_with(current_[op.operands[0]->id]); break;
      case Opcode::Yield: pass_on(*block.owner, op); break;
      case Opcode::Break:
      case Opcode::Continue: pass_on(*op.target, op); break;
      default:
        if (!op.regions.empty()) promote_regions(op);
      }
    }
  }

private:
  void assign(Op& op, const Value* variable, Value* value) {
    current_[variable->id] = value;
    op.erase();
  }

  void pass_on(const Op& receiver, Op& op) const {
    for (const Value* variable : assignments_.of(receiver)) op.operands.push_back(current_[variable->id]);
  }

  void promote_regions(Op& op) {
    const std::vector<Value*>& variables = assignments_.of(op);
    std::vector<Value*> on_entry;
    on_entry.reserve(variables.size());
    const bool repeats = assignments_.repeats(op);
    if (repeats) pass_on(op, op);
    for (const Value* variable : variables) {
      on_entry.push_back(repeats ? function_.add_argument(*op.regions[0], variable->type) : current_[variable->id]);
    }
    for (const Block* region : op.regions) {
      for (std::size_t i = 0; i < variables.size(); ++i) current_[variables[i]->id] = on_entry[i];
      promote(*region);
    }
    for (const Value* variable : variables) current_[variable->id] = function_.add_result(op, variable->type);
  }

  Function& function_;
  const Assignments& assignments_;
  std::vector<Value*> current_;
};

}  // namespace

bool promote_variables(Function& function) {
  const Assignments assignments(function);
  if (assignments.any_variable()) Promoter(function, assignments).promote(function.body());
  return assignments.any_variable();
}

}  // namespace cubist::passes
