// Host counterparts of the device's number types. Each has the device's layout, and converts as `cast` does there.
#pragma once

#include <cstdint>
#include <limits>
#include <type_traits>

#include <cubist/detail/float_codec.hpp>
#include <cubist/dtype.hpp>

namespace cubist {

/// A float format that C++ lacks. It is made from any built-in number, in one rounding, and converts exactly to
/// `float`, through which it also compares. Arithmetic on two f16, two bf16 or two flex32 stays in that type.
template <DType Type, class Storage>
class NarrowFloat {
  template <class T>
  static constexpr bool computes_with =
      std::is_same_v<T, NarrowFloat> && (Type == DType::F16 || Type == DType::BF16 || Type == DType::Flex32);

public:
  NarrowFloat() = default;
  template <detail::BuiltInNumber T>
  constexpr NarrowFloat(T value) : bits_(static_cast<Storage>(detail::encode<Type>(value))) {}
  template <DType OtherType, class OtherStorage>
  constexpr explicit NarrowFloat(NarrowFloat<OtherType, OtherStorage> other) : NarrowFloat(static_cast<float>(other)) {}

  constexpr operator float() const { return detail::decode<Type>(bits_); }

  static constexpr NarrowFloat from_bits(Storage bits) { return std::bit_cast<NarrowFloat>(bits); }
  constexpr Storage bits() const { return bits_; }

  constexpr NarrowFloat operator-() const
    requires(Type != DType::UE8M0)
  {
    constexpr detail::FloatFormat format = detail::float_format(Type);
    return from_bits(static_cast<Storage>(bits_ ^ (1U << (format.sign_position() + format.padding_bits))));
  }

// float has over twice the precision, so rounding its result again is still correct. These are templates so that mixed
// operands do not match, and compute in float instead.
#define CUBIST_NARROW_OPERATOR(op)                                 \
  template <class T>                                               \
    requires computes_with<T>                                      \
  constexpr NarrowFloat operator op(T other) const {               \
    return static_cast<float>(*this) op static_cast<float>(other); \
  }                                                                \
  constexpr NarrowFloat& operator op## = (NarrowFloat other)       \
    requires computes_with<NarrowFloat>                            \
  {                                                                \
    return *this = *this op other;                                 \
  }
  CUBIST_NARROW_OPERATOR(+)
  CUBIST_NARROW_OPERATOR(-)
  CUBIST_NARROW_OPERATOR(*)
  CUBIST_NARROW_OPERATOR(/)
#undef CUBIST_NARROW_OPERATOR

private:
  Storage bits_;
};

using f16 = NarrowFloat<DType::F16, std::uint16_t>;
using bf16 = NarrowFloat<DType::BF16, std::uint16_t>;
/// The top 19 bits of an f32.
using tf32 = NarrowFloat<DType::TF32, std::uint32_t>;
/// Stored as f32, but a device need only compute with the range and precision of f16.
using flex32 = NarrowFloat<DType::Flex32, std::uint32_t>;
using e4m3 = NarrowFloat<DType::E4M3, std::uint8_t>;
using e5m2 = NarrowFloat<DType::E5M2, std::uint8_t>;
/// A power of two. Conversion to it rounds up.
using ue8m0 = NarrowFloat<DType::UE8M0, std::uint8_t>;
using e3m2 = NarrowFloat<DType::E3M2, std::uint8_t>;
using e2m3 = NarrowFloat<DType::E2M3, std::uint8_t>;
using e2m1 = NarrowFloat<DType::E2M1, std::uint8_t>;

/// Two e2m1 in one byte, the first in the low half.
class e2m1x2 {
public:
  e2m1x2() = default;
  constexpr e2m1x2(e2m1 first, e2m1 second)
      : bits_(static_cast<std::uint8_t>((first.bits() & 0xf) | second.bits() << 4)) {}

  constexpr e2m1 first() const { return e2m1::from_bits(bits_ & 0xf); }
  constexpr e2m1 second() const { return e2m1::from_bits(bits_ >> 4); }

  static constexpr e2m1x2 from_bits(std::uint8_t bits) { return std::bit_cast<e2m1x2>(bits); }
  constexpr std::uint8_t bits() const { return bits_; }

  friend constexpr bool operator==(e2m1x2 a, e2m1x2 b) { return a.first() == b.first() && a.second() == b.second(); }

private:
  std::uint8_t bits_;
};

/// Names a complex element type without the cost of <complex>. `std::complex` has the same layout and DType, converts
/// to and from this, and is the one to compute with on the host.
template <class Part>
class ComplexOf {
public:
  using value_type = Part;

  ComplexOf() = default;
  constexpr ComplexOf(Part real_part, Part imaginary_part = 0) : real_(real_part), imag_(imaginary_part) {}
  template <detail::ComplexNumber T>
  constexpr explicit(sizeof(T) > 2 * sizeof(Part)) ComplexOf(const T& other)
      : real_(static_cast<Part>(other.real())), imag_(static_cast<Part>(other.imag())) {}

  template <detail::ComplexNumber T>
    requires std::is_same_v<typename T::value_type, Part>
  constexpr operator T() const {
    return T(real_, imag_);
  }

  constexpr Part real() const { return real_; }
  constexpr Part imag() const { return imag_; }

  friend constexpr bool operator==(ComplexOf, ComplexOf) = default;

private:
  Part real_;
  Part imag_;
};

using c32 = ComplexOf<float>;
using c64 = ComplexOf<double>;

namespace detail {

template <DType Type, class Storage>
struct DTypeOf<NarrowFloat<Type, Storage>> {
  static constexpr DType value = Type;
};

template <>
struct DTypeOf<e2m1x2> {
  static constexpr DType value = DType::E2M1x2;
};

}  // namespace detail
}  // namespace cubist

/// flex32 reports the range and precision that it promises, which are those of f16.
template <cubist::DType Type, class Storage>
// NOLINTNEXTLINE(bugprone-std-namespace-modification): a program may specialise this for its own types
class std::numeric_limits<cubist::NarrowFloat<Type, Storage>> {
  using T = cubist::NarrowFloat<Type, Storage>;
  static constexpr cubist::DType promised = Type == cubist::DType::Flex32 ? cubist::DType::F16 : Type;
  static constexpr cubist::detail::FloatFormat format = cubist::detail::float_format(promised);
  static constexpr bool is_scale = Type == cubist::DType::UE8M0;

  static constexpr T of_code(std::uint64_t code) {
    const auto bits = static_cast<Storage>(code << format.padding_bits);
    return Type == promised ? T::from_bits(bits) : T(cubist::detail::decode<promised>(bits));
  }
  static constexpr int to_decimal(int binary_digits) { return binary_digits * 30103 / 100000; }

public:
  static constexpr bool is_specialized = true;
  static constexpr bool is_signed = !is_scale;
  static constexpr bool is_integer = false;
  static constexpr bool is_exact = false;
  static constexpr bool is_bounded = true;
  static constexpr bool is_modulo = false;
  static constexpr bool is_iec559 = Type == cubist::DType::F16;
  static constexpr bool has_infinity = format.has_infinity;
  static constexpr bool has_quiet_NaN = format.has_nan();
  static constexpr bool has_signaling_NaN = format.has_infinity;
  static constexpr bool has_denorm_loss = false;
  static constexpr bool traps = false;
  static constexpr bool tinyness_before = false;
  static constexpr float_round_style round_style = is_scale ? round_toward_infinity : round_to_nearest;

  static constexpr int radix = 2;
  static constexpr int digits = format.mantissa_bits + 1;
  static constexpr int digits10 = to_decimal(digits - 1);
  static constexpr int max_digits10 = to_decimal(digits) + 2;
  static constexpr int min_exponent = (is_scale ? 1 : 2) - format.bias();
  static constexpr int max_exponent = static_cast<int>(format.max_code >> format.mantissa_bits) - format.bias() + 1;
  static constexpr int min_exponent10 = to_decimal(min_exponent - 1);
  static constexpr int max_exponent10 = to_decimal(max_exponent);

  static constexpr T min() noexcept { return of_code(format.power_of_two(min_exponent - 1)); }
  static constexpr T max() noexcept { return of_code(format.max_code); }
  static constexpr T lowest() noexcept { return is_scale ? min() : T(-static_cast<float>(max())); }
  static constexpr T denorm_min() noexcept { return is_scale ? min() : of_code(1); }
  static constexpr T epsilon() noexcept { return T(1.0F / (1 << format.mantissa_bits)); }
  static constexpr T round_error() noexcept { return T(is_scale ? 1.0F : 0.5F); }
  static constexpr T infinity() noexcept { return of_code(has_infinity ? format.max_code + 1 : 0); }
  static constexpr T quiet_NaN() noexcept { return of_code(has_quiet_NaN ? format.magnitude_mask() : 0); }
  static constexpr T signaling_NaN() noexcept { return of_code(has_signaling_NaN ? format.max_code + 2 : 0); }
};
