#include "passes/math/math.hpp"

#include "passes/math/functions.hpp"

namespace cubist::passes {

using ir::Opcode;

namespace {

ir::Value* accurate(Opcode code, ir::Expr x, ir::Expr y) {
  switch (code) {
  case Opcode::Rsqrt: return math::rsqrt(x);
  case Opcode::Fmod: return math::fmod(x, y);
  case Opcode::Exp: return math::exp(x);
  case Opcode::Exp2: return math::exp2(x);
  case Opcode::Expm1: return math::expm1(x);
  case Opcode::Log: return math::log(x);
  case Opcode::Log2: return math::log2(x);
  case Opcode::Log1p: return math::log1p(x);
  case Opcode::Pow: return math::pow(x, y);
  case Opcode::Powi: return math::powi(x, y);
  case Opcode::Sin: return math::sin(x);
  case Opcode::Cos: return math::cos(x);
  case Opcode::Tan: return math::tan(x);
  case Opcode::Asin: return math::asin(x);
  case Opcode::Acos: return math::acos(x);
  case Opcode::Atan: return math::atan(x);
  case Opcode::Atan2: return math::atan2(x, y);
  case Opcode::Sinh: return math::sinh(x);
  case Opcode::Cosh: return math::cosh(x);
  case Opcode::Tanh: return math::tanh(x);
  case Opcode::Asinh: return math::asinh(x);
  case Opcode::Acosh: return math::acosh(x);
  case Opcode::Atanh: return math::atanh(x);
  case Opcode::Hypot: return math::hypot(x, y);
  case Opcode::Rhypot: return math::rhypot(x, y);
  case Opcode::Erf: return math::erf(x);
  default: return nullptr;
  }
}

bool gives(const ir::Op& op, DType scalar) {
  return op.has(ir::Derived) && op.results.size() == 1 && op.result()->type.dtype() == scalar;
}

bool is_approximate(const ir::Op& op) { return (op.flags & ir::Approximate) != 0 && gives(op, DType::F32); }

}  // namespace

ir::Value* expand_math_op(ir::Builder& builder, const ir::Op& op) {
  if (!gives(op, DType::F32) && !gives(op, DType::F64)) return nullptr;
  // The formulas rely on each rounding, so they take none of the op's other liberties.
  ir::Builder strict = builder;
  strict.flags = is_approximate(op) ? ir::Approximate : 0;
  const ir::Expr x{strict, op.operands.front()};
  const ir::Expr y{strict, op.operands.back()};
  ir::Value* result = op.code == Opcode::Pow || op.code == Opcode::Powi ? math::simple_power(x, y) : nullptr;
  if (!result && is_approximate(op)) result = math::approximate(op.code, x, y);
  return result ? result : accurate(op.code, x, y);
}

bool is_hardware_approximation(const ir::Op& op) {
  switch (op.code) {
  case Opcode::Exp2:
  case Opcode::Log2:
  case Opcode::Sin:
  case Opcode::Cos:
  case Opcode::Tanh:
  case Opcode::Rsqrt: return is_approximate(op);
  default: return false;
  }
}

}  // namespace cubist::passes
