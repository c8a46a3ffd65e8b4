// Casts to and from narrow floats and small integers. Each goes through a 32-bit type, and the cast between that and
// the narrow type is a step of its own, so a target's instruction for it is still used.
#include <cubist/detail/float_codec.hpp>

#include "ir/evaluate.hpp"
#include "passes/narrow/parts.hpp"

namespace cubist::passes::narrow {
namespace {

using namespace ir;
using detail::float_format;
using detail::FloatFormat;

constexpr FloatFormat single = float_format(DType::F32);
constexpr FloatFormat half = float_format(DType::F16);
constexpr std::uint64_t infinity_bits = single.max_code + 1;
/// The highest mantissa bit of an f32: alone it is 2^-127, and with infinity's bits it is NaN.
constexpr std::uint64_t top_mantissa_bit = 0x400000;

double power_of_two(int exponent) { return decode_float(DType::F32, single.power_of_two(exponent)); }

Expr decode_f16(Expr x) {
  const Expr bits = bits_of(x).cast(DType::U32);
  const Expr code = bits & half.magnitude_mask();
  const Expr normal = (code << (single.mantissa_bits - half.mantissa_bits)) + single.power_of_two(-half.bias());
  const Expr count = bits_as(code, DType::I32).cast(DType::F32);
  const Expr subnormal = bits_of(count * power_of_two(1 - half.bias() - half.mantissa_bits));
  const Expr finite = select(code < (1 << half.mantissa_bits), subnormal, normal);
  const Expr magnitude = select(code > half.max_code, normal | infinity_bits, finite);
  return bits_as(magnitude | ((bits ^ code) << 16), DType::F32);
}

/// An fp8, fp6 or fp4 code, moved into the fields of an f16, is its value times a power of two, subnormal or not.
Expr decode_through_f16(Expr x) {
  const FloatFormat format = float_format(x.type().dtype());
  const Expr top_aligned = bits_of(x).cast(DType::U16) << (half.sign_position() - format.sign_position());
  if (format.exponent_bits == half.exponent_bits) return bits_as(top_aligned, DType::F16).cast(DType::F32);

  const std::uint64_t magnitude_mask = format.magnitude_mask() << (half.mantissa_bits - format.mantissa_bits);
  const Expr spread = bits_of(bits_as(top_aligned, DType::I16) >> (half.exponent_bits - format.exponent_bits));
  Expr bits = spread & (magnitude_mask | 1U << half.sign_position());
  if (format.has_nan()) bits = select((spread & magnitude_mask) == magnitude_mask, half.magnitude_mask(), bits);
  return bits_as(bits, DType::F16).cast(DType::F32) * power_of_two(half.bias() - format.bias());
}

Expr decode_ue8m0(Expr x) {
  const Expr code = bits_of(x).cast(DType::U32);
  const Expr bits = code << single.mantissa_bits;
  const Expr is_first_or_last = code - 1 >= 0xfe;
  return bits_as(select(is_first_or_last, bits | top_mantissa_bit, bits), DType::F32);
}

Expr decode(Expr x) {
  switch (x.type().dtype()) {
  case DType::Flex32: return bits_as(x, DType::F32);
  case DType::TF32: return bits_as(bits_of(x) & ~low_mask(float_format(DType::TF32).padding_bits), DType::F32);
  case DType::BF16: return bits_as(bits_of(x).cast(DType::U32) << 16, DType::F32);
  case DType::F16: return decode_f16(x);
  case DType::UE8M0: return decode_ue8m0(x);
  default: return decode_through_f16(x);
  }
}

// These turn an f32 into a u32 whose low bits are the result's.

Expr encode_bf16(Expr x) {
  const Expr bits = bits_of(x);
  return select(x != x, 0x7fff, (bits + ((bits >> 16) & 1) + 0x7fff) >> 16);
}

Expr encode_tf32(Expr x) {
  const std::uint64_t padding = low_mask(float_format(DType::TF32).padding_bits);
  return select(x != x, single.magnitude_mask(), bits_of(x) + (padding + 1) / 2) & ~padding;
}

Expr encode_ue8m0(Expr x) {
  const Expr magnitude = bits_of(x) & single.magnitude_mask();
  const Expr code = min((magnitude + low_mask(single.mantissa_bits)) >> single.mantissa_bits, 0xff);
  return select(magnitude <= top_mantissa_bit, 0, code);
}

/// For a format with fewer exponents than f32. Adding an anchor whose last place is the result's rounds the value to a
/// count of such places, in the sum's low bits.
Expr encode_by_adding(Expr x, DType to) {
  const FloatFormat format = float_format(to);
  const int dropped = single.mantissa_bits - format.mantissa_bits;
  const std::uint64_t least_normal = single.power_of_two(1 - format.bias());
  const std::uint64_t limit = (format.overflow_code() << dropped) + single.power_of_two(-format.bias());
  // An even count in the anchor itself, which takes the place of a subtraction that rebiases the exponent.
  const std::uint64_t rebias = (0 - (least_normal >> dropped)) & 0xffff;

  const Expr bits = bits_of(x);
  const Expr magnitude = min(bits & single.magnitude_mask(), limit);
  const Expr exponent = max(magnitude & infinity_bits, least_normal);
  const Expr anchor = exponent + ((static_cast<std::uint64_t>(dropped) << single.mantissa_bits) + rebias);
  const Expr code = bits_of(bits_as(magnitude, DType::F32) + bits_as(anchor, DType::F32)) + (exponent >> dropped);
  const Expr sign = (bits >> (single.sign_position() - format.sign_position())) & (1U << format.sign_position());
  return select(x != x, format.magnitude_mask(), code | sign);
}

/// The code of a magnitude m up to 6 is the least of 2 m, m + 2 and m / 2 + 4, rounded. Each is added to a number whose
/// last place is 1. That is half the integer work of `encode_by_adding`, which a GPU is slower at.
Expr encode_e2m1(Expr x) {
  constexpr double anchor = 0x1p23;
  const Expr magnitude = min(abs(x), 6.0);
  const Expr steep = bits_of(magnitude + magnitude + anchor);
  const Expr middle = bits_of(magnitude + (anchor + 2));
  const Expr code = min(min(steep, middle), bits_of(magnitude * 0.5 + (anchor + 4)));
  // As signed integers, the negative numbers come before all others, and before every NaN.
  return select(bits_as(x, DType::I32) <= -0x800000, code | 8, code);
}

Expr encode(Expr x, DType to) {
  const auto finish = [&](Expr word) { return bits_as(word.cast(Type(to).as_unsigned().dtype()), to); };
  switch (to) {
  case DType::Flex32: return bits_as(x, to);
  case DType::TF32: return finish(encode_tf32(x));
  case DType::BF16: return finish(encode_bf16(x));
  case DType::UE8M0: return finish(encode_ue8m0(x));
  case DType::E2M1: return finish(encode_e2m1(x));
  default: return finish(encode_by_adding(x, to));
  }
}

/// An f64 as an f32, rounded to odd: toward zero, with the last bit set if that lost anything. Rounding this to a
/// narrower format gives what rounding the f64 would.
Expr round_to_odd_f32(Expr x) {
  const Expr nearest = x.cast(DType::F32);
  const Expr back = nearest.cast(DType::F64);
  const Expr toward_zero = bits_of(nearest) - (abs(back) > abs(x)).cast(DType::U32);
  return bits_as(toward_zero | (back != x).cast(DType::U32), DType::F32);
}

/// An integer as a float of the same size, rounded to odd.
Expr round_integer_to_odd(Expr x) {
  const DType to = x.type().scalar_bits() == 64 ? DType::F64 : DType::F32;
  const auto precision = static_cast<unsigned>(float_format(to).mantissa_bits + 1);
  const std::uint64_t lost = low_mask(x.type().scalar_bits() - precision);
  const Expr magnitude = bits_of(x.type().is_signed() ? abs(x) : x);
  return select(magnitude > low_mask(precision), (x | ((x & lost) + lost)) & ~lost, x).cast(to);
}

/// An f32 that rounds to the narrow float type `to` as `x` does.
Expr stand_in(Expr x, DType to) {
  if (to == DType::Flex32) return x.cast(DType::F32);
  if (x.type().dtype() == DType::F64) return round_to_odd_f32(x);
  // An integer that f32 cannot hold is past the end of any format with fewer exponents.
  const bool may_round_twice =
      x.type().is_integer() && x.type().scalar_bits() >= 32 && float_format(to).bias() == single.bias();
  return may_round_twice ? stand_in(round_integer_to_odd(x), to) : x.cast(DType::F32);
}

Expr pack_pairs(Expr x, Type to) {
  const Expr pairs = x.cast(DType::E2M1).reinterpret(to.with(DType::U16)) & 0x0f0f;
  return (pairs | (pairs >> 4)).cast(DType::U8).reinterpret(to);
}

Expr unpack_pairs(Expr x, Type to) {
  const Expr pairs = bits_of(x).cast(DType::U16);
  return ((pairs | (pairs << 4)) & 0x0f0f).reinterpret(to.with(DType::E2M1)).cast(to.dtype());
}

Expr saturate_to_small_integer(Expr x, Type to) {
  const auto greatest = static_cast<int>(low_mask(to.scalar_bits() - (to.is_signed() ? 1 : 0)));
  return max(min(x.cast(DType::I32), greatest), to.is_signed() ? -greatest - 1 : 0).cast(to.dtype());
}

}  // namespace

Value* expand_cast(Builder& builder, const Op& op) {
  const Expr x(builder, op.operands[0]);
  const Type from = x.type();
  const Type to = op.result()->type;
  if (from == to) return x;
  if (to.dtype() == DType::E2M1x2) return pack_pairs(x, to);
  if (from.dtype() == DType::E2M1x2) return unpack_pairs(x, to);

  // This format has no zero, and its least value is one that f32 hardware may flush.
  if (from.dtype() == DType::UE8M0 && to.is_bool()) return builder.constant(to, 1);
  if (is_narrow_float(from)) return to.dtype() == DType::F32 ? decode(x) : x.cast(DType::F32).cast(to.dtype());
  if (is_narrow_float(to)) {
    return from.dtype() == DType::F32 ? encode(x, to.dtype()) : stand_in(x, to.dtype()).cast(to.dtype());
  }

  // What is left for the target: casts between a small integer and a 32-bit one.
  const auto is_word = [](Type type) { return type.is_integer() && type.scalar_bits() == 32; };
  if (is_word(from) || is_word(to)) return nullptr;
  if (is_small_integer(from)) return x.cast(wide_type(from)).cast(to.dtype());
  if (is_small_integer(to))
    return from.is_float() ? saturate_to_small_integer(x, to) : x.cast(DType::U32).cast(to.dtype());
  return nullptr;
}

}  // namespace cubist::passes::narrow
