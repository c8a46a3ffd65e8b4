// The host number types and the codecs, against tables that are built from each format's definition.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <complex>

#include <cubist/numbers.hpp>

#include "conformance/samples.hpp"
#include "ir/evaluate.hpp"

namespace cubist::test {
namespace {

struct Definition {
  DType type;
  int exponent_bits;
  int mantissa_bits;
  double largest;
  bool has_infinity;
  bool overflows_to_infinity;
  bool has_nan;
  double (*host_decode)(std::uint32_t);
  std::uint32_t (*host_encode)(float);

  std::uint32_t sign() const { return 1U << (exponent_bits + mantissa_bits); }
  int padding() const { return type == DType::TF32 ? 13 : 0; }

  /// What a code with no sign would mean if none were reserved.
  double value(std::uint32_t code) const {
    const int exponent = static_cast<int>(code >> mantissa_bits);
    const double fraction = std::ldexp(code % (1U << mantissa_bits), -mantissa_bits);
    const int bias = (1 << exponent_bits) / 2 - 1;
    return exponent == 0 ? std::ldexp(fraction, 1 - bias) : std::ldexp(1 + fraction, exponent - bias);
  }
};

template <class T>
Definition define(int exponent_bits, int mantissa_bits, double largest, bool has_infinity, bool has_nan) {
  return {dtype_of<T>,
          exponent_bits,
          mantissa_bits,
          largest,
          has_infinity,
          has_infinity && sizeof(T) > 1,
          has_nan,
          [](std::uint32_t bits) -> double { return T::from_bits(static_cast<decltype(T().bits())>(bits)); },
          [](float value) -> std::uint32_t { return T(value).bits(); }};
}

class Codec : public testing::TestWithParam<Definition> {
protected:
  /// Returns whether the value and its negation encode as `code`, from a double and, if it is one, from a float.
  static bool encodes(double value, std::uint32_t code) {
    const Definition& format = GetParam();
    for (const bool negative : {false, true}) {
      const double x = negative ? -value : value;
      const std::uint32_t bits = (code | (negative ? format.sign() : 0)) << format.padding();
      if (ir::encode_float(format.type, x) != bits) return false;
      if (static_cast<float>(x) == x && format.host_encode(static_cast<float>(x)) != bits) return false;
    }
    return true;
  }
};

INSTANTIATE_TEST_SUITE_P(, Codec,
                         testing::Values(define<f16>(5, 10, 65504, true, true),
                                         define<bf16>(8, 7, 0x1.fep127, true, true),
                                         define<tf32>(8, 10, 0x1.ffcp127, true, true),
                                         define<e4m3>(4, 3, 448, false, true), define<e5m2>(5, 2, 57344, true, true),
                                         define<e3m2>(3, 2, 28, false, false), define<e2m3>(2, 3, 7.5, false, false),
                                         define<e2m1>(2, 1, 6, false, false)),
                         [](const auto& test) { return name(test.param.type); });

bool same(double a, double b) { return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b); }

TEST_P(Codec, DecodesEveryCode) {
  const Definition& format = GetParam();
  for (std::uint32_t code = 0; code < 2 * format.sign(); ++code) {
    const std::uint32_t magnitude = code % format.sign();
    double expected = format.value(magnitude);
    if (expected > format.largest)
      expected = format.has_infinity && format.value(magnitude - 1) == format.largest ? INFINITY : NAN;
    if (code >= format.sign()) expected = -expected;
    // The bits around the code are set, and must be ignored.
    const std::uint32_t bits = ((code + 1) << format.padding()) - 1;
    const std::uint32_t above = format.sign() < 0x80 ? 0x100 - 2 * format.sign() : 0;
    ASSERT_TRUE(same(ir::decode_float(format.type, bits | above), expected)) << code;
    ASSERT_TRUE(same(format.host_decode(bits | above), expected)) << code;
  }
}

TEST_P(Codec, RoundsOnceOnEachSideOfEveryMidpoint) {
  const Definition& format = GetParam();
  for (std::uint32_t code = 0; format.value(code) <= format.largest; ++code) {
    const bool saturates = format.value(code) == format.largest && !format.overflows_to_infinity;
    const std::uint32_t next = saturates ? code : code + 1;
    const double midpoint = (format.value(code) + format.value(code + 1)) / 2;
    const auto as_float = static_cast<float>(midpoint);
    const bool tie_goes_up = format.type == DType::TF32 || code % 2 == 1;
    ASSERT_TRUE(encodes(format.value(code), code) && encodes(midpoint, tie_goes_up ? next : code)) << code;
    ASSERT_TRUE(encodes(std::nextafter(midpoint, 0), code) && encodes(std::nextafter(midpoint, INFINITY), next))
        << code;
    ASSERT_TRUE(encodes(std::nextafter(as_float, 0.0F), code) && encodes(std::nextafter(as_float, INFINITY), next))
        << code;
  }
}

TEST_P(Codec, HandlesValuesOutOfRange) {
  const Definition& format = GetParam();
  std::uint32_t largest = format.sign() - 1;
  while (format.value(largest) != format.largest) --largest;
  for (const double value : {2 * format.largest, 0x1.fffffep127, 1e300, double{INFINITY}}) {
    EXPECT_TRUE(encodes(value, format.overflows_to_infinity ? largest + 1 : largest)) << value;
  }
  for (const double value : {0x1p-149, 0x1p-1074}) EXPECT_TRUE(encodes(value, 0)) << value;
  for (const std::uint32_t nan : {0x7fc00000U, 0xffffffffU, 0x7f800001U}) {
    const double expected = format.has_nan ? NAN : format.largest;
    EXPECT_TRUE(same(format.host_decode(format.host_encode(std::bit_cast<float>(nan))), expected));
    EXPECT_TRUE(same(format.host_decode(ir::encode_float(format.type, std::bit_cast<float>(nan))), expected));
  }
}

TEST(Numbers, ScaleRoundsUpToAPowerOfTwo) {
  for (int code = 0; code < 255; ++code) {
    const double power = std::ldexp(1, code - 127);
    const auto as_float = static_cast<float>(power);
    EXPECT_EQ(static_cast<float>(ue8m0::from_bits(code)), power);
    for (const ue8m0 x : {ue8m0(power), ue8m0(-as_float), ue8m0(power * 0.51), ue8m0(std::nextafter(as_float, 0.0F))}) {
      EXPECT_EQ(x.bits(), code);
    }
    EXPECT_EQ(ue8m0(std::nextafter(power, INFINITY)).bits(), code + 1);
    EXPECT_EQ(ue8m0(std::nextafter(as_float, INFINITY)).bits(), code + 1);
  }
  EXPECT_EQ(ue8m0(0).bits(), 0);
  for (const double beyond : {1e300, double{INFINITY}, double{NAN}}) EXPECT_EQ(ue8m0(beyond).bits(), 0xff);
  EXPECT_TRUE(std::isnan(static_cast<float>(ue8m0::from_bits(0xff))));
}

TEST(Numbers, IntegersRoundOnce) {
  constexpr std::int64_t tie = 0x101LL << 54;
  EXPECT_EQ(bf16(tie), 0x1p62F);
  EXPECT_EQ(bf16(tie + 1), 0x1.02p62F);
  EXPECT_EQ(bf16(-tie - 1), -0x1.02p62F);
  EXPECT_EQ(bf16(0x1010001), 0x1.02p24F);
  EXPECT_EQ(bf16(~0ULL), 0x1p64F);
  EXPECT_EQ(bf16(std::numeric_limits<std::int64_t>::min()), -0x1p63F);
  EXPECT_EQ(ue8m0((1ULL << 63) + 1), 0x1p64F);
  EXPECT_EQ(e4m3(true).bits(), 0x38);
}

template <class T>
void expect_arithmetic_as_on_devices() {
  using ir::Opcode;
  const Words left = samples(dtype_of<T>, 0, 5000);
  const Words right = samples(dtype_of<T>, 1, left.size());
  for (std::size_t i = 0; i < left.size(); ++i) {
    const T a = T::from_bits(left[i]);
    const T b = T::from_bits(right[i]);
    const auto device = [&](Opcode code) {
      return T::from_bits(ir::evaluate(code, dtype_of<T>, dtype_of<T>, {left[i], right[i]}));
    };
    ASSERT_TRUE(same(a + b, device(Opcode::Add)) && same(a - b, device(Opcode::Sub)) &&
                same(a * b, device(Opcode::Mul)) && same(a / b, device(Opcode::Div)) && same(-a, device(Opcode::Neg)))
        << i;
  }
}

TEST(Numbers, ArithmeticIsThatOfDevices) {
  expect_arithmetic_as_on_devices<f16>();
  expect_arithmetic_as_on_devices<bf16>();
  expect_arithmetic_as_on_devices<flex32>();
  f16 total = 2048;
  total += 1;
  EXPECT_EQ(total, 2048);
  EXPECT_EQ(total + 1.0F, 2049);
}

TEST(Numbers, ComparisonsAreOfValues) {
  EXPECT_TRUE(e4m3::from_bits(0x80) == e4m3::from_bits(0));
  EXPECT_FALSE(e4m3::from_bits(0x7f) == e4m3::from_bits(0x7f));
  EXPECT_TRUE(f16(-2) < f16(1) && bf16(1) >= 1);
  EXPECT_TRUE(e2m1x2(-0.0, 3) == e2m1x2(0, 3) && e2m1x2(1, 3) != e2m1x2(1, 4));
}

TEST(Numbers, PairsHoldTheFirstValueInTheLowHalf) {
  const e2m1x2 pair(-2.1, 1.8);
  EXPECT_EQ(pair.bits(), 0x4c);
  EXPECT_EQ(pair.first(), -2);
  EXPECT_EQ(pair.second(), 2);
}

TEST(Numbers, ComplexNumbersConvertToAndFromTheStandardOnes) {
  const c32 z = std::complex<float>(1, 2);
  const std::complex<float> back = z;
  EXPECT_EQ(back, std::complex<float>(1, 2));
  EXPECT_TRUE(c64(z) == c64(1, 2));
}

template <class T>
constexpr bool has_limits(double least, double least_normal, double largest, double epsilon) {
  using Limits = std::numeric_limits<T>;
  return Limits::denorm_min() == least && Limits::min() == least_normal && Limits::max() == largest &&
         Limits::epsilon() == epsilon && std::is_trivial_v<T>;
}
static_assert(has_limits<f16>(0x1p-24, 0x1p-14, 65504, 0x1p-10));
static_assert(has_limits<flex32>(0x1p-24, 0x1p-14, 65504, 0x1p-10));
static_assert(has_limits<bf16>(0x1p-133, 0x1p-126, 0x1.fep127, 0x1p-7));
static_assert(has_limits<tf32>(0x1p-136, 0x1p-126, 0x1.ffcp127, 0x1p-10));
static_assert(has_limits<e4m3>(0x1p-9, 0x1p-6, 448, 0.125));
static_assert(has_limits<e5m2>(0x1p-16, 0x1p-14, 57344, 0.25));
static_assert(has_limits<ue8m0>(0x1p-127, 0x1p-127, 0x1p127, 1));
static_assert(has_limits<e3m2>(0.0625, 0.25, 28, 0.25));
static_assert(has_limits<e2m3>(0.125, 1, 7.5, 0.125));
static_assert(has_limits<e2m1>(0.5, 1, 6, 0.5));
static_assert(std::numeric_limits<f16>::infinity().bits() == 0x7c00 && std::numeric_limits<f16>::lowest() == -65504);
static_assert(!std::numeric_limits<e4m3>::has_infinity && !std::numeric_limits<e2m1>::has_quiet_NaN);

static_assert(dtype_of<bool> == DType::Bool && dtype_of<signed char> == DType::I8 && dtype_of<char16_t> == DType::U16);
static_assert(dtype_of<long long> == DType::I64 && dtype_of<const double> == DType::F64);
static_assert(dtype_of<std::complex<float>> == DType::C32 && dtype_of<c64> == DType::C64);
static_assert(!ElementType<long double> && !ElementType<int*> && !ElementType<std::complex<long double>>);

}  // namespace
}  // namespace cubist::test
