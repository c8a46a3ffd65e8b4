#include <bit>

#include "ir/evaluate.hpp"
#include "ir/expr.hpp"
#include "passes/simplify/rules.hpp"

namespace cubist::passes {
namespace {

using namespace ir;

Value* shift(Builder& b, Opcode code, Value* x, std::uint64_t count) {
  Value* result = b.emit(code, {x, b.constant(x->type, count)});
  result->op->flags = InDomain;
  return result;
}

Value* of_same_operands(Builder& b, const Op& op) {
  switch (op.code) {
  case Opcode::And:
  case Opcode::Or:
  case Opcode::Min:
  case Opcode::Max: return op.operands[0];
  case Opcode::Sub:
  case Opcode::SaturatingSub:
  case Opcode::Xor:
  case Opcode::Rem:
  case Opcode::NotEqual:
  case Opcode::Less: return b.constant(op.result()->type, 0);
  case Opcode::Equal:
  case Opcode::LessEqual: return b.constant(op.result()->type, 1);
  default: return nullptr;
  }
}

Value* of_division(Builder& b, const Op& op, std::uint64_t divisor) {
  const Expr x(b, op.operands[0]);
  const bool is_div = op.code == Opcode::Div;
  if (divisor <= 1) return is_div ? x : x.like(0);
  if (x.type().is_signed() || !std::has_single_bit(divisor)) return nullptr;
  return is_div ? shift(b, Opcode::ShiftRight, x, std::countr_zero(divisor)) : (x & (divisor - 1)).value();
}

Value* of_constant_operand(Builder& b, const Op& op) {
  Value* x = op.operands[0];
  Value* y = op.operands[1];
  const Type type = x->type;
  const bool is_zero = y->bits == 0;
  const bool is_ones = y->bits == low_mask(type.scalar_bits());
  switch (op.code) {
  case Opcode::Add:
  case Opcode::Sub:
  case Opcode::SaturatingAdd:
  case Opcode::SaturatingSub: return is_zero ? x : nullptr;
  case Opcode::Mul: return is_zero ? y : y->bits == 1 ? x : nullptr;
  case Opcode::MulHi: return is_zero ? y : nullptr;
  case Opcode::Div:
  case Opcode::Rem: return of_division(b, op, y->bits);
  case Opcode::And: return is_zero ? y : is_ones ? x : nullptr;
  case Opcode::Or: return is_zero ? x : is_ones ? y : nullptr;
  case Opcode::Xor: return is_zero ? x : is_ones && type.is_bool() ? b.emit(Opcode::Not, {x}) : nullptr;
  case Opcode::ShiftLeft:
  case Opcode::ShiftRight:
    if (y->bits % type.scalar_bits() == 0) return x;
    return op.flags & InDomain ? nullptr : shift(b, op.code, x, y->bits % type.scalar_bits());
  case Opcode::Min: return is_zero && !type.is_signed() ? y : nullptr;
  case Opcode::Max: return is_zero && !type.is_signed() ? x : nullptr;
  case Opcode::Equal:
  case Opcode::NotEqual:
    if (!type.is_bool()) return nullptr;
    return is_ones == (op.code == Opcode::Equal) ? x : b.emit(Opcode::Not, {x});
  default: return nullptr;
  }
}

/// `(x op c) op d` is `x op (c op d)`.
Value* merge_constants(Builder& b, const Op& op) {
  const Op* inner = op.operands[0]->from(op.code);
  const bool associates = op.code == Opcode::Add || op.code == Opcode::Mul || op.code == Opcode::And ||
                          op.code == Opcode::Or || op.code == Opcode::Xor;
  if (!inner || !associates || !inner->operands[1]->is_constant()) return nullptr;
  const Type type = op.result()->type;
  const std::uint64_t both =
      evaluate(op.code, type.dtype(), type.dtype(), {inner->operands[1]->bits, op.operands[1]->bits});
  return b.emit(op.code, {inner->operands[0], b.constant(type, both)});
}

/// `(a + b) - a` is `b`, and so on.
Value* cancel_terms(const Op& op) {
  Value* x = op.operands[0];
  Value* y = op.operands[1];
  if (op.code == Opcode::Add) {
    if (const Op* sub = x->from(Opcode::Sub); sub && sub->operands[1] == y) return sub->operands[0];
    if (const Op* sub = y->from(Opcode::Sub); sub && sub->operands[1] == x) return sub->operands[0];
  }
  const Op* add = op.code == Opcode::Sub ? x->from(Opcode::Add) : nullptr;
  if (!add) return nullptr;
  return add->operands[0] == y ? add->operands[1] : add->operands[1] == y ? add->operands[0] : nullptr;
}

Value* of_negation(Builder& b, const Op& op) {
  const Op* inner = op.operands[0]->op;
  if (!inner) return nullptr;
  if (inner->code == op.code) return inner->operands[0];
  if (op.code != Opcode::Not || inner->operands.size() != 2 || !inner->operands[0]->type.is_integer()) return nullptr;
  Value* x = inner->operands[0];
  Value* y = inner->operands[1];
  switch (inner->code) {
  case Opcode::Equal: return b.emit(Opcode::NotEqual, {x, y});
  case Opcode::NotEqual: return b.emit(Opcode::Equal, {x, y});
  case Opcode::Less: return b.emit(Opcode::LessEqual, {y, x});
  case Opcode::LessEqual: return b.emit(Opcode::Less, {y, x});
  default: return nullptr;
  }
}

/// A cast there and back that loses nothing on the way.
Value* of_cast(const Op& op) {
  const Op* inner = op.operands[0]->from(Opcode::Cast);
  if (!inner) return nullptr;
  Value* source = inner->operands[0];
  const bool keeps_all = source->type.is(Bits) && source->type.scalar_bits() <= op.operands[0]->type.scalar_bits();
  return keeps_all && source->type == op.result()->type ? source : nullptr;
}

}  // namespace

Value* simplify_integer_op(Builder& b, const Op& op) {
  if (op.code == Opcode::Not || op.code == Opcode::Neg) return of_negation(b, op);
  if (op.code == Opcode::Cast) return of_cast(op);
  if (op.code == Opcode::Abs && !op.result()->type.is_signed()) return op.operands[0];
  if (op.operands.size() != 2) return nullptr;
  if (op.operands[0] == op.operands[1]) return of_same_operands(b, op);
  if (op.operands[1]->is_constant()) {
    if (Value* simpler = of_constant_operand(b, op)) return simpler;
    if (Value* simpler = merge_constants(b, op)) return simpler;
  }
  return cancel_terms(op);
}

}  // namespace cubist::passes
