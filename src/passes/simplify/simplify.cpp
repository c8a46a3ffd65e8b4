#include <algorithm>

#include "ir/evaluate.hpp"
#include "passes/passes.hpp"
#include "passes/simplify/rules.hpp"

namespace cubist::passes {
namespace {

using namespace ir;

Value* fold(const Builder& b, const Op& op) {
  ScalarOperands operands{};
  for (std::size_t i = 0; i < op.operands.size(); ++i) {
    if (!op.operands[i]->is_constant()) return nullptr;
    operands[i] = op.operands[i]->bits;
  }
  const DType type = op.type_parameter().dtype();
  const Type result = op.result()->type;
  if (!can_evaluate(op.code, type) || !can_evaluate(op.code, result.dtype())) return nullptr;
  return b.constant(result, evaluate(op.code, type, result.dtype(), operands));
}

/// An op on splats is done once, on scalars.
Value* of_splats(Builder& b, const Op& op) {
  const auto is_splat = [](const Value* value) { return value->is_constant() || value->from(Opcode::Splat); };
  const Type type = op.result()->type;
  if (!type.is_vector() || op.operands[0]->type.width() != type.width() ||
      !std::ranges::all_of(op.operands, is_splat)) {
    return nullptr;
  }
  // A target may have an op on pairs of narrow floats and not on one alone.
  if (op.type_parameter().scalar().size() < 4 || (type.scalar().size() < 4 && !type.is_bool())) return nullptr;
  Op& scalar = b.create(op.code, op.operands, {type.scalar()});
  scalar.flags = op.flags;
  for (Value*& operand : scalar.operands) operand = operand->op ? operand->op->operands[0] : b.extract(operand, 0);
  return b.splat(scalar.result(), type.width());
}

/// Whether this is a load that gives 0 wherever `condition` is false.
bool is_zero_unless(const Value& value, const Value* condition) {
  const Op* load = value.from(Opcode::Load);
  const Value* guard = load ? load->guard() : nullptr;
  while (guard && guard != condition && guard->from(Opcode::And)) guard = guard->op->operands[0];
  return guard == condition;
}

Value* of_select(Builder& b, const Op& op) {
  Value* condition = op.operands[0];
  Value* x = op.operands[1];
  Value* y = op.operands[2];
  if (condition->is_constant()) return condition->bits ? x : y;
  if (x == y || (y->is_constant(0) && is_zero_unless(*x, condition))) return x;
  if (const Op* negation = condition->from(Opcode::Not)) return b.emit(Opcode::Select, {negation->operands[0], y, x});
  if (x->type != condition->type) return nullptr;
  if (y->is_constant(0) || y == condition) return b.emit(Opcode::And, {condition, x});
  if (x->is_constant(1) || x == condition) return b.emit(Opcode::Or, {condition, y});
  return x->is_constant(0) && y->is_constant(1) ? b.emit(Opcode::Not, {condition}) : nullptr;
}

Value* of_each(Builder& b, Op& op) {
  if (op.has(Commutative) && op.operands[0]->is_constant()) std::swap(op.operands[0], op.operands[1]);
  if (op.code == Opcode::Fma && op.operands[0]->is_constant()) std::swap(op.operands[0], op.operands[1]);
  if (op.code == Opcode::Cast && op.operands[0]->type == op.result()->type) return op.operands[0];
  if (Value* constant = fold(b, op)) return constant;
  if (Value* splat = of_splats(b, op)) return splat;
  if (op.code == Opcode::Select) return of_select(b, op);
  if (op.operands[0]->type.is(Bits)) return simplify_integer_op(b, op);
  return op.operands[0]->type.is_float() ? simplify_float_op(b, op) : nullptr;
}

Value* of_unit_position(Builder& b, const Op& op) {
  const Dim3& units = b.module().facts.units;
  const auto axis = static_cast<Axis>(op.attributes[0]);
  if (axis == Axis::Linear) return units.count() == units.x ? b.emit(Opcode::UnitPos) : nullptr;
  return units[static_cast<unsigned>(axis)] == 1 ? b.constant(DType::U32, 0) : nullptr;
}

Value* simpler(Builder& b, Op& op) {
  if (op.has(Access)) return op.guard()->is_constant(0) ? b.constant(op.type_parameter(), 0) : nullptr;
  if (op.effects() != Pure) return nullptr;
  if (op.has(Each)) return of_each(b, op);
  return op.code == Opcode::UnitPos ? of_unit_position(b, op) : simplify_vector_op(b, op);
}

/// What a rule emits is simplified in its turn.
bool simplify_block(Function& function, const Block& block) {
  bool changed = false;
  for (Op* op = block.first; op;) {
    op->resolve_operands();
    const Op* const before = op->previous;
    Builder b(function, *op);
    b.flags &= ~InDomain;
    if (Value* value = simpler(b, *op)) {
      op->replace_with(value);
      op = before ? before->next : block.first;
      changed = true;
      continue;
    }
    for (const Block* region : op->regions) changed |= simplify_block(function, *region);
    op = op->next;
  }
  return changed;
}

}  // namespace

bool simplify(Function& function) { return simplify_block(function, function.body()); }

}  // namespace cubist::passes
