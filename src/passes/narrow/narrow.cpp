// Ops on narrow floats and small integers, as ops on 32-bit types.
#include "passes/narrow/narrow.hpp"

#include "ir/evaluate.hpp"
#include "passes/math/real.hpp"
#include "passes/narrow/parts.hpp"

namespace cubist::passes {
namespace narrow {
namespace {

using namespace ir;

/// The op again, with each operand of type `type` passed through `convert`.
Expr repeat_with(Builder& builder, const Op& op, Type type, FunctionRef<Expr(Expr)> convert) {
  std::array<Value*, 3> operands{};
  for (std::size_t i = 0; i < op.operands.size(); ++i) {
    const Expr operand(builder, op.operands[i]);
    operands[i] = operand.type() == type ? convert(operand) : operand;
  }
  builder.flags = op.flags;
  Value* result = builder.emit(op.code, std::span(operands).first(op.operands.size()), op.attributes);
  builder.flags = 0;
  return {builder, result};
}

/// Widens the operands and narrows the result. For the basic float ops this rounds correctly, since f32 has over twice
/// the precision.
Value* compute_widened(Builder& builder, const Op& op, Type type) {
  const Expr result = repeat_with(builder, op, type, [&](Expr x) { return x.cast(wide_type(type)); });
  return op.info().result == 'T' ? result.cast(type.dtype()) : result;
}

/// An op that only moves values between lanes, on whole words.
Value* move_as_words(Builder& builder, const Op& op, Type type) {
  if (type.is_bool()) {
    return repeat_with(builder, op, type, [](Expr x) { return x.cast(DType::U32); }).cast(DType::Bool);
  }
  if (type.size() % 4 == 0) {
    const Type words = Type::vector(DType::U32, static_cast<unsigned>(type.size() / 4));
    return repeat_with(builder, op, type, [&](Expr x) { return x.reinterpret(words); }).reinterpret(type);
  }
  const Expr moved = repeat_with(builder, op, type, [](Expr x) { return bits_of(x).cast(DType::U32); });
  return moved.cast(type.as_unsigned().dtype()).reinterpret(type);
}

/// `fma` on f16 or bf16. An inexact sum in f32 may land on a tie of the narrow type, so it is rounded to odd.
Value* fused_multiply_add(Builder& builder, const Op& op, Type type) {
  const auto operand = [&](unsigned i) { return Expr(builder, op.operands[i]).cast(DType::F32); };
  const Expr a = operand(0);
  const Expr b = operand(1);
  const Expr c = operand(2);
  const Expr sum = fma(a, b, c);
  // The product is exact wherever a false tie can arise. Where it overflows, the error is NaN and nothing changes.
  return math::round_to_odd(sum, math::sum_error(a * b, c, sum)).cast(type.dtype());
}

/// `neg`, `abs` or `copysign` on f16 or bf16.
Value* change_sign(Builder& builder, const Op& op, Type type) {
  constexpr unsigned sign = 0x8000;
  const Expr bits = bits_of({builder, op.operands[0]});
  if (op.code == Opcode::Neg) return (bits ^ sign).reinterpret(type);
  const Expr magnitude = bits & (sign - 1);
  if (op.code == Opcode::Abs) return magnitude.reinterpret(type);
  return (magnitude | (bits_of({builder, op.operands[1]}) & sign)).reinterpret(type);
}

Value* expand_float(Builder& builder, const Op& op, Type type) {
  if (op.code == Opcode::Select) return repeat_with(builder, op, type, bits_of).reinterpret(type);
  if (type.dtype() == DType::E2M1x2) return nullptr;
  if (type.dtype() == DType::Flex32) return compute_widened(builder, op, type);
  switch (op.code) {
  case Opcode::Neg:
  case Opcode::Abs:
  case Opcode::CopySign: return change_sign(builder, op, type);
  case Opcode::Fma:
    return (op.flags & Approximate) != 0 ? compute_widened(builder, op, type) : fused_multiply_add(builder, op, type);
  // These are defined by steps in the narrow type, which a target may have and pack.
  case Opcode::Clamp:
  case Opcode::ClampNumber:
  case Opcode::ModFloor:
  case Opcode::Recip:
  case Opcode::IsNan:
  case Opcode::IsInf:
  case Opcode::PlaneSum:
  case Opcode::PlaneProd:
  case Opcode::PlaneInclusiveSum:
  case Opcode::PlaneInclusiveProd:
  case Opcode::PlaneExclusiveSum:
  case Opcode::PlaneExclusiveProd: return nullptr;
  default: return compute_widened(builder, op, type);
  }
}

Value* expand_integer(Builder& builder, const Op& op, Type type) {
  if (op.has(Derived)) return nullptr;
  const unsigned bits = type.scalar_bits();
  const auto wide = [&](unsigned i) { return Expr(builder, op.operands[i]).cast(wide_type(type)); };
  const auto zero_extended = [&] { return bits_of({builder, op.operands[0]}).cast(DType::U32); };
  const auto saturated = [&](Expr x) {
    const auto greatest = static_cast<int>(low_mask(type.is_signed() ? bits - 1 : bits));
    return max(min(bits_as(x, DType::I32), greatest), type.is_signed() ? -greatest - 1 : 0).cast(type.dtype());
  };
  switch (op.code) {
  case Opcode::ShiftLeft:
  case Opcode::ShiftRight:
    // Until its count is reduced, the shift may have been refused for that alone.
    return (op.flags & InDomain) != 0 ? compute_widened(builder, op, type) : nullptr;
  case Opcode::MulHi: return ((wide(0) * wide(1)) >> bits).cast(type.dtype());
  case Opcode::SaturatingAdd: return saturated(wide(0) + wide(1));
  case Opcode::SaturatingSub: return saturated(wide(0) - wide(1));
  case Opcode::CountOnes: return zero_extended().apply(op.code);
  case Opcode::LeadingZeros: return zero_extended().apply(op.code) - (32 - bits);
  case Opcode::TrailingZeros: return (zero_extended() | (1U << bits)).apply(op.code);
  case Opcode::ReverseBits: return (zero_extended().apply(op.code) >> (32 - bits)).cast(type.dtype());
  default: return compute_widened(builder, op, type);
  }
}

bool moves_between_lanes(Opcode code) {
  return code == Opcode::PlaneBroadcast || code == Opcode::PlaneShuffle || code == Opcode::PlaneShuffleXor ||
         code == Opcode::PlaneShuffleUp || code == Opcode::PlaneShuffleDown;
}

Value* expand(Builder& builder, const Op& op) {
  if (op.code == Opcode::Cast) return expand_cast(builder, op);
  if (op.has(Access)) return (op.effects() & Orders) != 0 ? expand_atomic(builder, op) : nullptr;
  if (!op.has(Each)) return nullptr;
  const Type type = op.type_parameter();
  const bool is_narrow = is_narrow_float(type) || is_small_integer(type);
  if (moves_between_lanes(op.code))
    return is_narrow || type.scalar().size() != 4 ? move_as_words(builder, op, type) : nullptr;
  if (!is_narrow) return nullptr;
  return type.is_integer() ? expand_integer(builder, op, type) : expand_float(builder, op, type);
}

}  // namespace
}  // namespace narrow

ir::Value* expand_narrow_op(ir::Builder& builder, const ir::Op& op) {
  // The steps of an expansion must be exact, whatever the op itself was allowed to assume.
  ir::Builder exact = builder;
  exact.flags = 0;
  return narrow::expand(exact, op);
}

}  // namespace cubist::passes
