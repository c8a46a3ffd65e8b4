#include <cmath>

#include "ir/evaluate.hpp"
#include "ir/expr.hpp"
#include "passes/simplify/rules.hpp"

namespace cubist::passes {
namespace {

using namespace ir;

bool allows(const Op& op, unsigned flags) { return (op.flags & flags) == flags; }

Value* of_division(Builder& b, const Op& op, double divisor) {
  const DType type = op.result()->type.dtype();
  const double reciprocal = decode_float(type, encode_float(type, 1 / divisor));
  if (!std::isfinite(reciprocal) || reciprocal == 0) return nullptr;
  int exponent = 0;
  const bool is_exact = std::abs(std::frexp(divisor, &exponent)) == 0.5 && reciprocal == 1 / divisor;
  return is_exact || allows(op, Reciprocal) ? (Expr(b, op.operands[0]) * reciprocal).value() : nullptr;
}

Value* of_constant_operand(Builder& b, const Op& op) {
  Value* x = op.operands[0];
  const double constant = decode_float(x->type.dtype(), op.operands[1]->bits);
  switch (op.code) {
  case Opcode::Add:
  case Opcode::Sub: {
    // -0 + +0 is +0, so only adding -0 changes nothing.
    const bool adds_minus_zero = std::signbit(constant) == (op.code == Opcode::Add);
    return constant == 0 && (adds_minus_zero || allows(op, NoSignedZero)) ? x : nullptr;
  }
  case Opcode::Mul:
    if (constant == 0 && allows(op, NoNan | NoInf | NoSignedZero)) return op.operands[1];
    return constant == 1 ? x : nullptr;
  case Opcode::Div: return of_division(b, op, constant);
  case Opcode::Fma: return constant == 1 ? b.emit(Opcode::Add, {x, op.operands[2]}) : nullptr;
  default: return nullptr;
  }
}

}  // namespace

Value* simplify_float_op(Builder& b, const Op& op) {
  const Op* inner = op.operands[0]->op;
  if (op.code == Opcode::Neg) return inner && inner->code == Opcode::Neg ? inner->operands[0] : nullptr;
  if (op.code == Opcode::Abs) return inner && inner->code == Opcode::Abs ? op.operands[0] : nullptr;
  return op.operands.size() > 1 && op.operands[1]->is_constant() && op.operands[1]->type.is_float()
             ? of_constant_operand(b, op)
             : nullptr;
}

}  // namespace cubist::passes
