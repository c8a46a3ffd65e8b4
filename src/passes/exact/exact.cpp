#include "passes/exact/exact.hpp"

#include <cmath>

#include "ir/evaluate.hpp"
#include "passes/math/real.hpp"

namespace cubist::passes {

using namespace ir;
using namespace math;

namespace {

using Parameters = std::span<const Expr>;

Expr flagged(Expr result, Flag flag) {
  result.value()->op->flags = flag;
  return result;
}

std::uint64_t infinity_bits(const Format& format) { return format.sign_mask - format.exponent_unit; }
Expr magnitude_bits(Expr x) { return to_bits(x) & (Format(x).sign_mask - 1); }
Expr sign_bit(Expr x) { return to_bits(x) & Format(x).sign_mask; }
Expr as_signed(Expr bits) { return bits.reinterpret(bits.type().as_signed()); }
Expr exponent_field(Expr x) { return as_signed(magnitude_bits(x) >> Format(x).fraction_width); }

/// Neither zero, infinite nor NaN. It reads the bits, so a subnormal counts on any hardware.
Expr is_ordinary(Expr x) { return magnitude_bits(x) - 1 < infinity_bits(Format(x)) - 1; }

/// False for a negative number.
Expr is_moderate(Expr x) {
  const std::uint64_t least = encode_float(x.type().dtype(), 1 / moderate_magnitude);
  return to_bits(x) - least <= encode_float(x.type().dtype(), moderate_magnitude) - least;
}

/// The magnitude of an ordinary number, as a significand in [1, 2) and a biased exponent.
struct Unpacked {
  Expr significand;
  Expr exponent;
};

Unpacked unpack(Expr x) {
  const Format format(x);
  const Expr bits = magnitude_bits(x);
  const unsigned exponent_width = format.width - 1 - format.fraction_width;
  const Expr shift = (max(bits.apply(Opcode::LeadingZeros), exponent_width) - exponent_width).cast(bits.type().dtype());
  return {from_bits(((bits << shift) & format.fraction_mask) | format.one),
          max(exponent_field(x), 1) - as_signed(shift)};
}

/// The magnitude of (x + error) * 2^power, rounded once, where `x` is a normal number and the nearest to that sum. Only
/// the sign of `error` counts: it breaks the ties that a subnormal result's second rounding would meet.
Expr scale_magnitude(Expr x, Expr error, Expr power) {
  const Format format(x);
  const Expr bits = to_bits(x);
  const Expr nudge = select(error == 0.0, 0, to_bits(as_signed(bits ^ to_bits(error)) >> (format.width - 1)) | 1);
  const Expr wide = (((bits & format.fraction_mask) | format.exponent_unit) << 2) + nudge;
  const Expr exponent = min(exponent_field(x) + power, 2 * format.bias + 1);
  const Expr field = max(exponent, 1);
  const Expr dropped = to_bits(min(field - exponent, format.fraction_width + 2)) + 2;
  const Expr below_half = (1 << (dropped - 1)) - 1;
  const Expr rounded = (wide + below_half + ((wide >> dropped) & 1)) >> dropped;
  return from_bits(min(rounded + (to_bits(field - 1) << format.fraction_width), infinity_bits(format)));
}

/// The next float after a positive one: the greater where `up` holds, else the lesser.
Expr neighbour(Expr x, Expr up) { return from_bits(to_bits(x) + select(up, 1, to_bits(x).like(-1))); }

/// Of positive moderate numbers; `a` may be 0. Newton's method gets within one step, and exact remainders decide it.
Expr divide_moderate(Expr a, Expr b) {
  Expr inverse = flagged(1.0 / b.cast(DType::F32), Approximate).cast(b.type().dtype());
  for (int step = 0; step < (is_f32(a) ? 0 : 2); ++step) inverse = fma(fma(-b, inverse, 1.0), inverse, inverse);
  const Expr guess = a * inverse;
  const Expr near = fma(fma(-b, guess, a), inverse, guess);
  const Expr remainder = fma(-b, near, a);
  const Expr other = neighbour(near, remainder >= 0.0);
  return select(abs(fma(-b, other, a)) < abs(remainder), other, near);
}

std::vector<Expr> divide_magnitudes(Parameters operands) {
  const Expr a = operands[0];
  const Expr b = operands[1];
  const Unpacked top = unpack(a);
  const Unpacked bottom = unpack(b);
  const Expr quotient = divide_moderate(top.significand, bottom.significand);
  const Expr remainder = fma(-bottom.significand, quotient, top.significand);
  const Expr scaled = scale_magnitude(quotient, remainder, top.exponent - bottom.exponent);
  // Zero and infinity are each other's inverses, and beside them an ordinary number acts as 1 does.
  const Expr inverse = select(b != b, b, from_bits(magnitude_bits(b) ^ infinity_bits(Format(b))));
  const Expr special = select(is_ordinary(a), 1.0, abs(a)) * select(is_ordinary(b), 1.0, inverse);
  return {select(is_ordinary(a) & is_ordinary(b), scaled, special)};
}

Expr divide(Expr a, Expr b, bool in_domain) {
  const double constant = b.value()->is_constant() ? std::abs(decode_float(b.type().dtype(), b.value()->bits)) : 0;
  const bool by_constant = constant >= 1 / moderate_magnitude && constant <= moderate_magnitude;
  const Expr top = abs(a);
  Expr quotient = by_constant ? divide_by_constant(top, constant) : divide_moderate(top, abs(b));
  if (!in_domain) {
    Expr usual = is_moderate(from_bits(magnitude_bits(a))) | (magnitude_bits(a) == 0);
    if (!by_constant) usual = usual & is_moderate(from_bits(magnitude_bits(b)));
    quotient =
        unless_rare(usual, quotient, [&] { return call({"divide_f32", "divide_f64", divide_magnitudes}, {a, b})[0]; });
  }
  return flip_sign(quotient, sign_bit(a) ^ sign_bit(b));
}

/// Of a positive moderate number. A root r is the nearest if x is above r times its lower neighbour, and not above r
/// times its upper one (Tuckerman's test).
Expr sqrt_moderate(Expr x) {
  Expr inverse = x;
  if (is_f32(x)) {
    inverse = flagged(x.apply(Opcode::Rsqrt), Approximate);
  } else {
    const Expr rough = flagged(x.cast(DType::F32).apply(Opcode::Rsqrt), Approximate).cast(DType::F64);
    inverse = fma(fma(-(x * rough), rough, 1.0), rough * 0.5, rough);
  }
  const Expr guess = x * inverse;
  const Expr near = fma(fma(-guess, guess, x), inverse * 0.5, guess);
  const Expr upper = from_bits(to_bits(near) + 1);
  const Expr lower = from_bits(to_bits(near) - 1);
  return select(fma(-near, upper, x) > 0.0, upper, select(fma(-near, lower, x) > 0.0, near, lower));
}

std::vector<Expr> sqrt_any(Parameters operands) {
  const Expr x = operands[0];
  const Format format(x);
  const auto [significand, exponent] = unpack(x);
  const Expr power = exponent - format.bias;
  const Expr root = sqrt_moderate(select((power & 1) != 0, significand * 2.0, significand));
  const Expr scaled = from_bits(to_bits(root) + (to_bits(power >> 1) << format.fraction_width));
  return {select(to_bits(x) > format.sign_mask, not_a_number, select(is_ordinary(x), scaled, x))};
}

Expr sqrt(Expr x) {
  return unless_rare(is_moderate(x), sqrt_moderate(x),
                     [&] { return call({"sqrt_f32", "sqrt_f64", sqrt_any}, {x})[0]; });
}

Expr sum_to_odd(Expr x, Expr y) {
  const Expr sum = x + y;
  return round_to_odd(sum, sum_error(x, y, sum));
}

/// The product is exact in f64, and a sum rounded to odd there rounds to f32 as the exact one would.
Expr fma_f32(Expr a, Expr b, Expr c) {
  const Expr product = a.cast(DType::F64) * b.cast(DType::F64);
  return sum_to_odd(product, c.cast(DType::F64)).cast(DType::F32);
}

/// What rounding `a * b` to `product` lost, from the products of the factors' halves (Dekker).
Expr product_error(Expr a, Expr b, Expr product) {
  const auto upper_half = [](Expr x) {
    const Expr spread = x * (0x1p27 + 1);
    return spread - (spread - x);
  };
  const Expr a_high = upper_half(a);
  const Expr b_high = upper_half(b);
  const Expr a_low = a - a_high;
  const Expr b_low = b - b_high;
  return a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low;
}

/// Boldo and Melquiond, "Emulation of a FMA and correctly rounded sums", 2008, on operands that are scaled to lie
/// from 2^-51 to 4, so that no step overflows or underflows.
std::vector<Expr> fma_f64(Parameters operands) {
  const auto shrink = [](Expr x) -> Unpacked {
    const Expr field = max(exponent_field(x), 1);
    return {x * from_bits(to_bits(2047 - field) << 52), field - 1024};
  };
  const Expr a = operands[0];
  const Expr b = operands[1];
  const Expr c = operands[2];
  const Unpacked x = shrink(a);
  const Unpacked y = shrink(b);
  const Unpacked z = shrink(c);
  const Expr power = x.exponent + y.exponent;
  // Further apart than this, the lesser term cannot change the sum, or can only break a tie.
  constexpr int far = 300;
  const Expr distance = z.exponent - power;
  const Expr addend = z.significand * from_bits(to_bits(max(min(distance, far), -far) + 1023) << 52);

  const Expr product = x.significand * y.significand;
  const Expr high = product + addend;
  const Expr low = sum_to_odd(sum_error(product, addend, high), product_error(x.significand, y.significand, product));
  const Expr sum = high + low;
  const Expr scaled = flip_sign(scale_magnitude(sum, (high - sum) + low, power), sign_bit(sum));
  const Expr has_product = abs(product) > 0.0;
  const Expr addend_rules = ((distance > far) & (c != 0.0)) | (addend != addend);
  return {select(has_product, select(addend_rules, c, select(sum == 0.0, 0.0, scaled)), a * b + c)};
}

/// From 2^52 on, f64s are whole, so a sum there rounds to even.
Expr round_f64(Expr x) {
  const Expr magnitude = abs(x);
  return copysign(select(magnitude < 0x1p52, magnitude + 0x1p52 - 0x1p52, magnitude), x);
}

/// Each step takes away an estimate of the quotient that is short by under 2^-18 of it, so four leave less than 2.
std::vector<Expr> divide_u64(Parameters operands) {
  const Expr divisor = operands[1];
  const Expr inverse = flagged((1 - 0x1p-19) / divisor.cast(DType::F32), Approximate);
  Expr rest = operands[0];
  Expr quotient = rest.like(0);
  for (int step = 0; step < 4; ++step) {
    const Expr part = flagged((rest.cast(DType::F32) * inverse).cast(DType::U64), InDomain);
    quotient = quotient + part;
    rest = rest - part * divisor;
  }
  return {quotient + (rest >= divisor).cast(DType::U64)};
}

/// Of 64-bit integers, where the quotient is defined.
Expr divide_long(Expr a, Expr b) {
  if (a.type().is_signed()) {
    const Expr quotient = divide_long(abs(a).cast(DType::U64), abs(b).cast(DType::U64)).cast(DType::I64);
    return select((a ^ b) < 0, -quotient, quotient);
  }
  const Expr of_words = flagged(a.cast(DType::U32) / max(b.cast(DType::U32), 1), InDomain).cast(DType::U64);
  return unless_rare((a | b) <= low_mask(32), of_words,
                     [&] { return call({"", "divide_u64", divide_u64}, {a, b})[0]; });
}

Expr cast_saturating(Expr x, Type to) {
  const unsigned value_bits = to.scalar_bits() - (to.is_signed() ? 1 : 0);
  const double limit = std::ldexp(1.0, static_cast<int>(value_bits));
  const Expr fits = to.is_signed() ? abs(x) < limit : (x > 0.0) & (x < limit);
  Expr result = flagged(select(fits, x, 0.0).cast(to.dtype()), InDomain);
  if (to.is_signed()) result = select(x <= -limit, ~low_mask(value_bits), result);
  return select(x >= limit, low_mask(value_bits), result);
}

}  // namespace

const FloatUnit& Arithmetic::of(Type type) const {
  return type.dtype() == DType::F64 ? f64 : type.dtype() == DType::F16 ? f16 : f32;
}

bool is_exact(const Op& op, const Arithmetic& arithmetic) {
  if (!op.has(Each)) return true;
  const Type type = op.operands[0]->type;
  // NVIDIA's driver makes these subroutines, and has given wrong results in kernels that call one.
  const bool is_long = op.code == Opcode::Div || op.code == Opcode::Rem || op.code == Opcode::Sqrt;
  if (is_long && type.scalar_bits() == 64) return false;
  if (!type.is_float()) return op.code != Opcode::Rem || !type.is_signed();
  const bool may_estimate = (op.flags & Approximate) != 0;
  switch (op.code) {
  case Opcode::Fma: return arithmetic.of(type).fma;
  case Opcode::Div: return arithmetic.of(type).division || may_estimate;
  case Opcode::Sqrt: return arithmetic.of(type).sqrt || may_estimate;
  // Lavapipe on AVX2 gets these two wrong on f64.
  case Opcode::Round:
  case Opcode::Trunc: return type.dtype() != DType::F64;
  case Opcode::Cast: return !op.result()->type.is_integer() || (op.flags & InDomain) != 0;
  default: return true;
  }
}

Value* expand_exact_op(Builder& builder, const Op& op) {
  if (!op.has(Each)) return nullptr;
  Builder strict = builder;
  strict.flags = 0;
  const auto operand = [&](unsigned i) { return Expr(strict, op.operands[i]); };
  const Expr x = operand(0);
  const bool in_domain = (op.flags & InDomain) != 0;
  if (op.code == Opcode::Rem) return x - flagged(x / operand(1), InDomain) * operand(1);
  if (op.code == Opcode::Div && x.type().is_integer()) return divide_long(x, operand(1));
  if (!is_f32(x) && x.type().dtype() != DType::F64) return nullptr;
  switch (op.code) {
  case Opcode::Div: return divide(x, operand(1), in_domain && is_f32(x));  // An f64's domain is too wide for the seed.
  case Opcode::Sqrt: return sqrt(x);
  case Opcode::Round: return round_f64(x);
  case Opcode::Trunc: return copysign(abs(x).apply(Opcode::Floor), x);
  case Opcode::Fma:
    return is_f32(x) ? fma_f32(x, operand(1), operand(2))
                     : call({"", "fma_f64", fma_f64}, {x, operand(1), operand(2)})[0];
  case Opcode::Cast:
    return op.result()->type.is_integer() && !in_domain ? cast_saturating(x, op.result()->type).value() : nullptr;
  default: return nullptr;
  }
}

// x times the rounded reciprocal, corrected once by the exact remainder.
Expr divide_by_constant(Expr x, double divisor) {
  const double inverse = is_f32(x) || x.type().dtype() == DType::Flex32 ? 1 / static_cast<float>(divisor) : 1 / divisor;
  const Expr guess = x * inverse;
  return fma(fma(guess, -divisor, x), inverse, guess);
}

}  // namespace cubist::passes
