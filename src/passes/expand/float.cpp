#include <cmath>
#include <limits>
#include <numbers>

#include "ir/evaluate.hpp"
#include "ir/expr.hpp"
#include "passes/expand/expand.hpp"

namespace cubist::passes {
namespace {

using namespace ir;

Expr bits_of(Expr x) { return x.reinterpret(x.type().as_unsigned()); }
std::uint64_t magnitude_mask(Expr x) { return low_mask(x.type().scalar_bits() - 1); }

/// The lesser or greater, with -0 below +0; `y` if either is NaN.
Expr pick(bool lesser, Expr x, Expr y) {
  const Expr of_equals = (lesser ? bits_of(x) | bits_of(y) : bits_of(x) & bits_of(y)).reinterpret(x.type());
  return select(x == y, of_equals, select(lesser ? x < y : y < x, x, y));
}

/// Whether `y` is a constant that is not NaN, and is the right answer for any operand that equals it.
bool is_plain_bound(bool lesser, Expr y) {
  if (!y.value()->is_constant()) return false;
  const double bound = decode_float(y.type().dtype(), y.value()->bits);
  return bound == 0 ? std::signbit(bound) == lesser : !std::isnan(bound);
}

}  // namespace

Value* expand_float_op(Builder& builder, const Op& op) {
  if (!op.has(Each) || !op.operands[0]->type.is_float()) return nullptr;
  const Expr x(builder, op.operands.front());
  const Expr y(builder, op.operands[op.operands.size() > 1 ? 1 : 0]);
  const Expr z(builder, op.operands.back());
  switch (op.code) {
  case Opcode::Neg: return (bits_of(x) ^ ~magnitude_mask(x)).reinterpret(x.type());
  case Opcode::Abs: return (bits_of(x) & magnitude_mask(x)).reinterpret(x.type());
  case Opcode::CopySign:
    return ((bits_of(x) & magnitude_mask(x)) | (bits_of(y) & ~magnitude_mask(x))).reinterpret(x.type());
  case Opcode::Min:
  case Opcode::Max:
    if (is_plain_bound(op.code == Opcode::Min, y)) return select(op.code == Opcode::Min ? x < y : y < x, x, y);
    return select(y != y, x, pick(op.code == Opcode::Min, x, y));
  case Opcode::MinNan:
  case Opcode::MaxNan:
    if (is_plain_bound(op.code == Opcode::MinNan, y)) return select(op.code == Opcode::MinNan ? y <= x : x <= y, y, x);
    return select(x != x, x, pick(op.code == Opcode::MinNan, x, y));
  case Opcode::Clamp: return x.apply(Opcode::MinNan, z).apply(Opcode::MaxNan, y);
  case Opcode::ClampNumber: return max(min(x, z), y);
  case Opcode::ModFloor: return x - y * (x / y).apply(Opcode::Floor);
  case Opcode::Recip: return 1 / x;
  case Opcode::IsNan: return x != x;
  case Opcode::IsInf: return abs(x) == std::numeric_limits<double>::infinity();
  case Opcode::Degrees: return x * (180 / std::numbers::pi);
  case Opcode::Radians: return x * (std::numbers::pi / 180);
  default: return nullptr;
  }
}

}  // namespace cubist::passes
