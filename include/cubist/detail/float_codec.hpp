// The encodings of the floats that C++ lacks. The host types and the evaluator convert through these functions, and
// the IR's software conversions read the same formats.
#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

#include <cubist/dtype.hpp>

namespace cubist::detail {

/// A code is a sign, an exponent and a mantissa, from the top bit down.
struct FloatFormat {
  int exponent_bits = 0;
  int mantissa_bits = 0;
  std::uint64_t max_code = 0;  ///< Of the largest finite value. Any code above it is infinity or NaN.
  bool has_infinity = false;
  bool saturates = false;  ///< A conversion gives the largest finite value for anything beyond it.
  int padding_bits = 0;    ///< Unused bits below the code.

  constexpr int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  constexpr int sign_position() const { return exponent_bits + mantissa_bits; }
  constexpr std::uint64_t magnitude_mask() const { return (std::uint64_t{1} << sign_position()) - 1; }
  constexpr bool has_nan() const { return max_code != magnitude_mask(); }
  /// What a value that is too large converts to.
  constexpr std::uint64_t overflow_code() const { return saturates ? max_code : max_code + 1; }
  /// The code of 2 to this power, which must be a normal number.
  constexpr std::uint64_t power_of_two(int exponent) const {
    return static_cast<std::uint64_t>(exponent + bias()) << mantissa_bits;
  }
};

/// For e2m1x2, the format of each half. ue8m0 has no sign, zero or subnormals, so it has a codec of its own.
constexpr FloatFormat float_format(DType type) {
  switch (type) {
  case DType::F64: return {11, 52, 0x7fefffffffffffff, true};
  case DType::F32:
  case DType::Flex32: return {8, 23, 0x7f7fffff, true};
  case DType::TF32: return {8, 10, 0x3fbff, true, false, 13};
  case DType::F16: return {5, 10, 0x7bff, true};
  case DType::BF16: return {8, 7, 0x7f7f, true};
  case DType::E4M3: return {4, 3, 0x7e, false, true};
  case DType::E5M2: return {5, 2, 0x7b, true, true};
  case DType::UE8M0: return {8, 0, 0xfe};
  case DType::E3M2: return {3, 2, 0x1f, false, true};
  case DType::E2M3: return {2, 3, 0x1f, false, true};
  case DType::E2M1:
  case DType::E2M1x2: return {2, 1, 0x7, false, true};
  default: return {};
  }
}

template <class Source>
using FloatBits = std::conditional_t<sizeof(Source) == 4, std::uint32_t, std::uint64_t>;

/// All ones if `a < b`, for values below the sign bit. Compilers turn a comparison here into a branch, which data with
/// scattered zeros mispredicts.
template <class Bits>
constexpr Bits mask_below(Bits a, Bits b) {
  return static_cast<Bits>(static_cast<std::make_signed_t<Bits>>(a - b) >> (8 * sizeof(Bits) - 1));
}

/// Rounds up to a power of two, and drops the sign.
template <class Source>
constexpr std::uint32_t encode_ue8m0(Source value) {
  constexpr FloatFormat from = float_format(dtype_of<Source>);
  const std::uint64_t magnitude = std::bit_cast<FloatBits<Source>>(value) & from.magnitude_mask();
  if (magnitude <= std::bit_cast<FloatBits<Source>>(Source{0x1p-127})) return 0;
  const std::uint64_t code = ((magnitude - 1) >> from.mantissa_bits) + 1 - (from.bias() - 127);
  return code < 0xff ? static_cast<std::uint32_t>(code) : 0xff;
}

/// Rounds to nearest: ties go to even, or away from zero for tf32. Free of branches, so that loops of it vectorise.
template <DType Type, class Source>
constexpr std::uint32_t encode_nearest(Source value) {
  using Bits = FloatBits<Source>;
  constexpr FloatFormat from = float_format(dtype_of<Source>);
  constexpr FloatFormat to = float_format(Type);
  constexpr int dropped = from.mantissa_bits - to.mantissa_bits;
  constexpr auto rebias = static_cast<Bits>(from.power_of_two(-to.bias()));
  constexpr auto magnitude_mask = static_cast<Bits>(from.magnitude_mask());
  constexpr auto infinity = static_cast<Bits>(from.max_code + 1);
  constexpr auto overflow = static_cast<Bits>(to.overflow_code());
  constexpr auto nan = static_cast<Bits>(to.magnitude_mask());

  const auto bits = std::bit_cast<Bits>(value);
  const Bits is_nan = mask_below(infinity, bits & magnitude_mask);
  // Setting the lowest bit moves a tie, and nothing else, past the midpoint.
  const Bits magnitude = (bits & magnitude_mask) | (Type == DType::TF32 ? 1 : 0);
  Bits code = (magnitude - rebias + ((Bits{1} << (dropped - 1)) - 1) + ((magnitude >> dropped) & 1)) >> dropped;
  if constexpr (rebias != 0) {
    // Adding a number whose last place is the least subnormal rounds to a count of those.
    constexpr auto least_normal = static_cast<Bits>(from.power_of_two(1 - to.bias()));
    constexpr auto anchor = static_cast<Bits>(from.power_of_two(1 - to.bias() + dropped));
    const Bits is_subnormal = mask_below(magnitude, least_normal);
    const Source sum = std::bit_cast<Source>(magnitude & is_subnormal) + std::bit_cast<Source>(anchor);
    code = (code & ~is_subnormal) | (std::bit_cast<Bits>(sum) - anchor);
  }
  code = (code < overflow ? code : overflow) | (bits >> from.sign_position() << to.sign_position());
  return static_cast<std::uint32_t>(((is_nan & nan) | (~is_nan & code)) << to.padding_bits);
}

/// A double that rounds as the integer does, to any format of up to 32 bits.
template <class Integer>
constexpr double round_to_odd(Integer value) {
  const bool negative = value < Integer{0};
  std::uint64_t magnitude = negative ? 0 - static_cast<std::uint64_t>(value) : static_cast<std::uint64_t>(value);
  if ((magnitude >> 53) != 0) magnitude = (magnitude | ((magnitude & 0x7ff) + 0x7ff)) & ~std::uint64_t{0x7ff};
  return negative ? -static_cast<double>(magnitude) : static_cast<double>(magnitude);
}

/// The bits of a number, rounded once to a float type of up to 32 bits.
template <DType Type, BuiltInNumber Source>
constexpr std::uint32_t encode(Source value) {
  if constexpr (Type == DType::F32 || Type == DType::Flex32) {
    return std::bit_cast<std::uint32_t>(static_cast<float>(value));
  } else if constexpr (std::is_integral_v<Source>) {
    return encode<Type>(round_to_odd(value));
  } else if constexpr (Type == DType::UE8M0) {
    return encode_ue8m0(value);
  } else {
    return encode_nearest<Type>(value);
  }
}

/// The exact value of these bits. Bits outside the code are ignored.
template <DType Type>
constexpr float decode(std::uint32_t bits) {
  constexpr FloatFormat from = float_format(Type);
  constexpr FloatFormat to = float_format(DType::F32);
  constexpr int added = to.mantissa_bits - from.mantissa_bits;
  constexpr std::uint32_t infinity = 0x7f800000;
  constexpr std::uint32_t nan = 0x7fc00000;
  if constexpr (Type == DType::UE8M0) {
    const std::uint32_t code = bits & 0xff;
    if (code == 0) return 0x1p-127F;
    return std::bit_cast<float>(code == 0xff ? nan : code << added);
  } else if constexpr (from.bias() == to.bias()) {
    return std::bit_cast<float>(bits >> from.padding_bits << added);
  } else {
    constexpr auto rebias = static_cast<std::uint32_t>(to.power_of_two(-from.bias()));
    constexpr auto least_normal = static_cast<std::uint32_t>(to.power_of_two(1 - from.bias()));
    constexpr auto max_code = static_cast<std::uint32_t>(from.max_code);
    const std::uint32_t code = bits & static_cast<std::uint32_t>(from.magnitude_mask());
    // A subnormal is read with a leading 1, which is then subtracted.
    const std::uint32_t is_subnormal = mask_below(code, 1U << from.mantissa_bits);
    const std::uint32_t widened = (code << added) + rebias + (is_subnormal & (1U << to.mantissa_bits));
    const float finite = std::bit_cast<float>(widened) - std::bit_cast<float>(is_subnormal & least_normal);
    const std::uint32_t special = mask_below(max_code, code) & infinity;
    const std::uint32_t quiet = mask_below(max_code + (from.has_infinity ? 1 : 0), code) & nan;
    const std::uint32_t sign = bits >> from.sign_position() << to.sign_position();
    return std::bit_cast<float>(std::bit_cast<std::uint32_t>(finite) | special | quiet | sign);
  }
}

}  // namespace cubist::detail
