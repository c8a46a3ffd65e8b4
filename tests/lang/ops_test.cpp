// Each op under its name in the language. What the ops compute at their edges is tested with the op table.
#include <array>
#include <cmath>
#include <limits>

#include "run.hpp"

namespace {

using namespace cubist;
using namespace cubist::test;

constexpr float nan = std::numeric_limits<float>::quiet_NaN();
constexpr float infinity = std::numeric_limits<float>::infinity();

/// A value that the optimiser cannot see through.
template <class T>
Val<T> opaque(T value) {
  return select(cube_count() == 1, value, T{});
}

template <class T, class... Rest>
Vec<T> vector(T first, Rest... rest) {
  return concat(opaque(first), rest...);
}

DEVICE_SUITE(Ops);

TEST_P(Ops, Operators) {
  expect_output<int>(queue(), {10, 4, 21, 2, 1, 3, 7, 4, 56, 0, -7, -8, 0, 1, 0, 0, 1, 1, 0, 93}, [](auto& out) {
    const I32 a = opaque(7);
    out(a + 3, a - 3, a * 3, a / 3, a % 3, a & 3, a | 3, a ^ 3, a << 3, a >> 3, -a, ~a);
    out(a == 3, a != 3, a < 7, a > 7, a <= 7, a >= 7, !(a > 3), 100 - a);
  });
  expect_output<int>(queue(), {10, 9, 45, 22, 10, 2, 11, 13, 52, 26}, [](auto& out) {
    I32 a = opaque(7);
    out(a += 3), out(a -= 1), out(a *= 5), out(a /= 2), out(a %= 12);
    out(a &= 3), out(a |= 9), out(a ^= 6), out(a <<= 2), out(a >>= U8(1));
  });
}

TEST_P(Ops, ShiftCountsAndIndicesMixWithOtherIntegers) {
  expect_output<std::uint64_t>(queue(), {1ULL << 40, 8, 24, 6, 1}, [](auto& out) {
    const U32 three = opaque(3U);
    const Index index = three;
    out(U64(1) << opaque(40U), 1 << three, three << index, three + index, max(index, three) == 3);
  });
}

TEST_P(Ops, IntegerFunctions) {
  expect_output<int>(queue(), {-7, 3, 7, -5, 2, -1, 127, 0, 30, 30, 0, 26, 26, 3, 3, 4, 0x14, 110}, [](auto& out) {
    const I32 a = opaque(-7);
    const U32 b = opaque(40U);
    out(min(a, 3), max(3, a), abs(a), clamp(a, -5, 5), mod_floor(a, 3), mul_hi(a, 2));
    out(saturating_add(cast<I8>(b), 100), saturating_sub(b, 50), count_ones(a), popcount(a), leading_zeros(a));
    out(leading_zeros(b), countl_zero(b), trailing_zeros(b), countr_zero(b), find_first_set(b));
    out(reverse_bits(cast<U8>(b)), dp4a(opaque(0x01020304), 0x01010101, 100));
  });
}

TEST_P(Ops, ExactFloatFunctions) {
  expect_output<float>(
      queue(), {-2, -3, -2, -2, 2.5, -4, -0.4F, -4, -0.5, 0.5, -2.5, 1, 1, 1, 1, 3, 0, 1, 6.25}, [](auto& out) {
        const F32 x = opaque(-2.5F);
        out(round(x), floor(x), ceil(x), trunc(x), fabs(x), copysign(4, x), recip(x), fma(x, 2, 1), fmod(x, 2),
            mod_floor(x, 1));
        out(fmin(x, nan), fmax(x, 1), isnan(min_nan(x, nan)), isnan(max_nan(nan, x)), isnan(clamp(x * nan, 0, 3)));
        out(clamp_number(x * nan, 0, 3), isinf(x), isinf(x * infinity), powi(x, 2));
      });
}

TEST_P(Ops, MathFunctions) {
#define FUNCTIONS(x, y)                                                                                               \
  sqrt(x), exp(x), exp2(x), expm1(x), log(x), log2(x), log1p(x), pow(x, y), sin(x), cos(x), tan(x), asin(x), acos(x), \
      atan(x), atan2(x, y), sinh(x), cosh(x), tanh(x), asinh(x), acosh(y), atanh(x), hypot(x, y), erf(x)
  const Values<double> expected = {FUNCTIONS(0.25, 3.0), 2, 1 / hypot(0.25, 3), 45 / M_PI, M_PI / 720};
  const Values<float> actual = results<float>(queue(), expected.size(), {1, 1}, [](const Slice<float>& slice) {
    const F32 x = opaque(0.25F);
    const F32 y = opaque(3.0F);
    Output<float>{slice}(FUNCTIONS(x, y), rsqrt(x), rhypot(x, y), degrees(x), radians(x));
  });
#undef FUNCTIONS
  for (std::size_t i = 0; i < expected.size(); ++i)
    EXPECT_NEAR(actual[i], expected[i], 1e-6 * std::abs(expected[i])) << i;
}

TEST_P(Ops, ComplexNumbers) {
  expect_output<float>(queue(), {3, 4, 5, 5, -4, -5, 10, 4, 1}, [](auto& out) {
    const C32 z = make_complex(opaque(3.0F), 4);
    const C32 product = z * c32(1, 2);
    out(real(z), imag(z), abs(z), modulus(z), imag(conj(z)), real(product), imag(product), real(z + 1), z == c32(3, 4));
  });
}

TEST_P(Ops, LiteralsKeepTheirPrecision) {
  expect_output<double>(
      queue(), {3.141592653589793, 0.10000000149011612, 0.0999755859375, -infinity, 9007199254740992.0},
      [](auto& out) { out(F64(3.141592653589793), F32(0.1), F16(0.1), F32(-infinity), F64((1LL << 53) + 1)); });
}

TEST_P(Ops, CastsAndReinterpretation) {
  expect_output<float>(queue(), {-2, 1, 0x3f800000, 1, -8.5, 0x4c, 0x21, -2, 2, 0.5, 1, 4, 3, 2, 1}, [](auto& out) {
    out(cast<int>(opaque(-2.9F)), cast<bool>(opaque(256)), reinterpret<unsigned>(opaque(1.0F)));
    out(reinterpret<f16>(cast<std::uint8_t>(vector(0x00, 0x3c, 0x40, 0xc8))));
    const Vec<e2m1x2> packed = cast<e2m1x2>(vector(-2.1F, 1.8F, 0.4F, 1.2F));
    out(reinterpret<std::uint8_t>(packed), cast<float>(packed), reinterpret<std::uint8_t>(opaque(0x01020304)));
  });
}

TEST_P(Ops, ScalarsMixWithVectorsOfAnyWidth) {
  expect_output<int>(queue(), {11, 12, 13, 9, 8, 7, 2, 2, 3, 0, 0, 3, 1, 2, 3, 2, 4, 8}, [](auto& out) {
    const Vec<int> v = vector(1, 2, 3);
    const I32 ten = opaque(10);
    out(v + ten, 10 - v, max(v, 2), select(v > 2, v, 0), select(ten > 2, v, ten), ten / 10 << v);
  });
}

TEST_P(Ops, WholeVectors) {
  expect_output<float>(
      queue(), {7, 25, 5, 0.6F, 0.8F, 3, 4, 9, 3, 4, 4, 9, 4, 3, 8, 5, 5, 5, 5, 3, 4, 3, 4}, [](auto& out) {
        const Vec<float> v = vector(3.0F, 4);
        const Vec<float> joined = concat(v, 9, v);
        out(vector_sum(v), dot(v, v), magnitude(v), normalize(v), joined, extract(joined, 1, 2), extract(v, 1));
        out(insert(v, 8, opaque(1)), splat(magnitude(v), 3), vector_sum(Vec<float>(5)), concat(std::vector{v, v}));
      });
}

TEST_P(Ops, ComponentsAreLvalues) {
  expect_output<int>(queue(), {3, 12, 1, 1, 2, 3, 0, 0, 0, 3, 12, 1}, [](auto& out) {
    const Vec<int> before = vector(1, 2, 3);
    Vec<int> v = before;
    v[opaque(1)] += 10;
    std::swap(v[0], v[opaque(2U)]);
    out(v, before, v[opaque(3)], v[opaque(-1)], v[opaque(1LL << 32)]);
    v[opaque(1LL << 32)] = 7;
    out(v);
  });
}

TEST_P(Ops, AVectorMadeFromAScalarTakesTheWidthItIsAssigned) {
  expect_output<int>(queue(), {3, 6, 9, 9, 4, 7, 10, 3}, [](auto& out) {
    Vec<int> sum = 0;
    std::vector<Vec<int>> lagging(1, 1);
    for ([[maybe_unused]] const auto& trip : range(opaque(3))) {
      lagging[0] += sum;
      sum += vector(1, 2, 3);
    }
    out(sum, sum[2], lagging[0], sum.width());
  });
}

TEST_P(Ops, PositionsInThreeDimensions) {
  const Grid grid{{2, 3, 2}, {4, 2, 5}};
  const Values<unsigned> seen = results<unsigned>(queue(), 8 * 6 * 10 * 4, grid, [](const Slice<unsigned>& all) {
    const auto digits = [](auto position) {
      return position(Axis::X, {}) + position(Axis::Y, {}) * 10 + position(Axis::Z, {}) * 100;
    };
    Output<unsigned> out(all.slice(absolute_pos() * 4));
    out(digits(unit_pos) + unit_pos() * 1000, digits(cube_pos) + cube_pos() * 1000, digits(absolute_pos));
    out(digits(cube_count) + digits(cube_dim) * 1000 + (plane_pos() * plane_size() + lane_pos() - unit_pos()));
    EXPECT_EQ(plane_count(), (40 + plane_size() - 1) / plane_size());
  });
  for (unsigned i = 0; i < 8 * 6 * 10; ++i) {
    const unsigned x = i % 8;
    const unsigned y = i / 8 % 6;
    const unsigned z = i / 48;
    ASSERT_EQ(seen[i * 4], x % 4 + y % 2 * 10 + z % 5 * 100 + (x % 4 + y % 2 * 4 + z % 5 * 8) * 1000) << i;
    ASSERT_EQ(seen[i * 4 + 1], x / 4 + y / 2 * 10 + z / 5 * 100 + (x / 4 + y / 2 * 2 + z / 5 * 6) * 1000) << i;
    ASSERT_EQ(seen[i * 4 + 2], x + y * 10 + z * 100) << i;
    ASSERT_EQ(seen[i * 4 + 3], 524232U) << i;
  }
}

TEST_P(Ops, PlaneOps) {
  const Values<int> expected = {10, 24, 1, 4, 6, 6, 3, 2, 0, 1, 0, 6, 0, 0, 0, 2, 1, 4, 2, 4, 10, 20};
  const auto actual = results<int>(queue(), expected.size() * 4, {1, 4}, [&](const Slice<int>& all) {
    Output<int> out(all.slice(unit_pos() * expected.size()));
    const I32 x = cast<int>(lane_pos()) + 1;
    out(plane_sum(x), plane_prod(x), plane_min(x), plane_max(x), plane_inclusive_sum(x), plane_inclusive_prod(x));
    out(plane_exclusive_sum(x), plane_exclusive_prod(x), plane_all(x > 1), plane_any(x > 3), plane_elect());
    sync_plane();
    out(plane_ballot(x == 2 || x == 3), plane_broadcast(x, 1), plane_shuffle(x, 0), plane_shuffle_xor(x, 1));
    out(plane_shuffle_up(x, 1), plane_shuffle_down(x, select(lane_pos() == 3, 0U, 1U)), plane_sum(concat(x, 2 * x)));
  });
  EXPECT_EQ(Values<int>(actual.begin() + 2 * expected.size(), actual.begin() + 3 * expected.size()), expected);
}

TEST_P(Ops, APlaneSumUnderADivergentGuardCountsTheActiveLanes) {
  const auto total = results<int>(queue(), 1, {1, 128}, [](const Slice<int>& out) {
    if_ (unit_pos() < 100) {
      const I32 sum = plane_sum(I32(1));
      if_ (plane_elect()) atomic_add(out, 0, sum);
    }
  });
  EXPECT_EQ(total, Values<int>{100});
}

TEST_P(Ops, RangesNeverStepOverTheEndOfTheirType) {
  const auto trips = [](const auto& values) {
    I32 count = 0;
    for ([[maybe_unused]] const auto& value : values) {
      if_ (++count == 1000) break;
    }
    return count;
  };
  constexpr unsigned top = 0xffffffff;
  expect_output<int>(queue(), {128, 256, 3, 5, 2, 2, 4, 0, 1, 3, 3, 0, 256, 2}, [&](auto& out) {
    out(trips(range(0, opaque<std::uint8_t>(255), 2)), trips(range(opaque<std::uint8_t>(255)).inclusive()));
    out(trips(range(opaque(5U), 0, -2)), trips(range(opaque(4U), 0, -1).inclusive()));
    out(trips(range(opaque(top - 5), top, 4)), trips(range(top - 1, opaque(top)).inclusive()));
    out(trips(range(opaque(2), 5).inclusive()), trips(range(opaque(5), 2)), trips(range(opaque(5), 5).inclusive()));
    out(trips(range(0, 5, opaque(2))), trips(range(5, 0, opaque(-2))), trips(range(0, 5, opaque(-2))));
    out(trips(range(opaque<std::int8_t>(127), -128, opaque<std::int8_t>(-1)).inclusive()));
    out(trips(range(opaque(std::int64_t{1} << 40), (std::int64_t{1} << 40) + 2).never_unroll()));
  });
}

TEST_P(Ops, SwitchTakesEnumeratorsAndContainers) {
  enum class Mode : std::uint8_t { Add = 1, Double = 3 };
  const auto body = [](const Slice<int>& a) {
    I32& x = a[unit_pos()];
    switch_(unit_pos(), {Mode::Add, Mode::Double}, [&](Mode mode) { x = mode == Mode::Add ? x + 1 : x * 2; });
    switch_(cast<I64>(unit_pos()) - 1, std::array{-1L, 1L << 32}, [&](long) { x = 0; });
  };
  EXPECT_EQ(run_on<int>(queue(), {5, 5, 5, 5}, {1, 4}, body), (Values<int>{0, 6, 5, 10}));
}

TEST_P(Ops, FastMathStaysClose) {
  const auto values = run_on<float>(queue(), {0.5F, 0.5F}, {1, 1}, [](const Slice<float>& a) {
    a[0] = fast_math([&] { return exp(a[0]) / 3; });
    const auto fast = fast_math();
    a[1] = sin(a[1]);
  });
  EXPECT_NEAR(values[0], std::exp(0.5) / 3, 1e-5);
  EXPECT_NEAR(values[1], std::sin(0.5), 1e-5);
}

TEST_P(Ops, Geometry) {
  expect_output<float>(queue(), {-3, 6, -3, 32, 5, 0.6F, -2, 9, 1, 2, 8, 30, -1, 2}, [](auto& out) {
    const Float3 a{opaque(1.0F), 2, 3};
    const Float3 b{4, 5, 6};
    const Float2 p{a.z, 4};
    Float4 q{2, 4, 8, 16};
    q /= q.x;
    const Float3 normal = cross(a, b);
    out(normal.x, normal.y, normal.z, dot(a, b), magnitude(p), normalize(p).x, cross(Float2{1, 2}, p));
    out((a * 2 + b).y, min(a, b).x, (6 / a).z, q.w, (max(a, b) * b.y).z, (-a).x, select(a.x > 0, a, b).y);
  });
}

TEST_P(Ops, DevicePropertiesAreComptime) {
  const DeviceProperties& host = queue().device().properties();
  expect_output<unsigned>(queue(), {host.max_units, host.plane_size, 32},
                          [](auto& out) { out(device_properties().max_units, plane_size(), index_bits()); });
}

TEST_P(Ops, PrintReachesTheHostAtTheNextWait) {
  testing::internal::CaptureStdout();
  results<int>(queue(), 1, {1, 4}, [](const Slice<int>&) {
    if_ (unit_pos() == 2) print("unit {} has {:.1f}, {} and {{{}}}\n", unit_pos(), F32(1.25) * 2, unit_pos() > 1, 7);
  });
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "unit 2 has 2.5, true and {7}\n");
}

TEST_P(Ops, AFailedAssertionThrowsWithItsLineAndLeavesTheQueueUsable) {
  const unsigned line = __LINE__ + 1;
  const auto body = [](const Slice<int>& a) { assert_(a[0] > 0, "needs a positive number"); };
  const std::string message = error_of([&] { run_on<int>(queue(), {0}, {1, 1}, body); });
  EXPECT_TRUE(contains(message, "needs a positive number"));
  EXPECT_TRUE(contains(message, "ops_test.cpp:" + std::to_string(line)));
  EXPECT_EQ(run_on<int>(queue(), {1}, {1, 1}, body), Values<int>{1});
}

TEST_P(Ops, InlinePtxRunsOnCudaAndIsRefusedElsewhere) {
  const auto body = [](const Slice<unsigned>& a) {
    const auto [low, high] =
        inline_ptx<std::array<U32, 2>>({"mov.b64 {%0, %1}, %2;", PtxEffects::Pure}, cast<U64>(a[0]) << 31);
    a[0] = inline_ptx<U32>("popc.b32 %0, %1;", low) + high;
    inline_ptx("membar.gl;");
  };
  if (queue().device().properties().target.starts_with("ptx")) {
    EXPECT_EQ(run_on<unsigned>(queue(), {7}, {1, 1}, body), Values<unsigned>{4});
  } else {
    EXPECT_ERROR("ops_test.cpp:", run_on<unsigned>(queue(), {7}, {1, 1}, body));
  }
}

}  // namespace
