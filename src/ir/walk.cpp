#include "ir/walk.hpp"

#include <unordered_set>

namespace cubist::ir {
namespace {

unsigned effects_within(const Op& op, const Op& root) {
  unsigned effects = op.effects();
  if (op.target && &op != &root && (op.target == &root || op.target->is_inside(root))) effects &= ~unsigned{Jumps};
  for (const Block* region : op.regions) {
    for (const Op& inner : *region) effects |= effects_within(inner, root);
  }
  return effects;
}

void list_callees(Function& function, std::unordered_set<const Function*>& seen, std::vector<Function*>& order) {
  if (!seen.insert(&function).second) return;
  std::vector<Function*> callees;
  walk(function, [&](Op& op) {
    if (op.callee) callees.push_back(op.callee);
  });
  for (Function* callee : callees) list_callees(*callee, seen, order);
  order.push_back(&function);
}

}  // namespace

void walk(const Block& block, FunctionRef<void(Op&)> visit) {
  for (Op& op : block) {
    op.resolve_operands();
    visit(op);
    if (!op.parent) continue;
    for (const Block* region : op.regions) walk(*region, visit);
  }
}

bool rewrite(Function& function, FunctionRef<Value*(Builder&, Op&)> replace) {
  bool changed = false;
  walk(function, [&](Op& op) {
    Builder builder(function, op);
    if (Value* value = replace(builder, op)) {
      op.replace_with(value);
      changed = true;
    }
  });
  return changed;
}

std::vector<std::uint32_t> count_uses(const Function& function) {
  std::vector<std::uint32_t> uses(function.value_count());
  walk(function, [&](Op& op) {
    for (const Value* operand : op.operands) ++uses[operand->id];
  });
  return uses;
}

unsigned deep_effects(const Op& op) { return effects_within(op, op); }

std::vector<Function*> callees_first(const Module& module) {
  std::unordered_set<const Function*> seen;
  std::vector<Function*> order;
  list_callees(module.kernel(), seen, order);
  return order;
}

void drop_uncalled_functions(Module& module) {
  if (module.functions.size() == 1) return;
  const std::vector<Function*> reached = callees_first(module);
  const std::unordered_set<const Function*> kept(reached.begin(), reached.end());
  std::erase_if(module.functions, [&](const Function* function) { return !kept.contains(function); });
}

Value* Cloner::lookup(Builder& builder, Value* value) const {
  value = value->resolved();
  if (value->is_constant()) return builder.constant(value->type, value->bits);
  const auto found = values_.find(value);
  return found == values_.end() ? value : found->second;
}

Op& Cloner::clone(Builder& builder, const Op& op) {
  Function& function = builder.function();
  Op& copy = builder.create(op.code, op.operands, {}, op.attributes);
  for (Value*& operand : copy.operands) operand = lookup(builder, operand);
  copy.flags = op.flags;
  copy.location = op.location;
  copy.callee = op.callee;
  copy.text = op.text;
  if (op.target) {
    const auto found = loops_.find(op.target);
    copy.target = found == loops_.end() ? op.target : found->second;
  }
  if (op.code == Opcode::Loop) map(&op, &copy);
  for (const Block* region : op.regions) {
    Block& block = function.add_region(copy);
    for (const Value* argument : region->arguments) map(argument, function.add_argument(block, argument->type));
    Builder inside = builder.at_end(block);
    for (const Op& inner : *region) clone(inside, inner);
  }
  for (const Value* result : op.results) map(result, function.add_result(copy, result->type));
  return copy;
}

}  // namespace cubist::ir
