// Known inputs with their right answers, through the public API.
#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <complex>
#include <numbers>

#include <cubist/cubist.hpp>

#include "support/devices.hpp"

namespace cubist::test {
namespace {

using Reals = std::vector<double>;
using Integers = std::vector<std::int64_t>;
template <class Wide>
using Formula = Vec<Wide> (*)(const Vec<Wide>&, const Vec<Wide>&);

constexpr double inf = std::numeric_limits<double>::infinity();
constexpr double nan = std::numeric_limits<double>::quiet_NaN();

template <class... Types, class Body>
void for_each_type(Body body) {
  const auto run = [&]<class T>() {
    SCOPED_TRACE(name(dtype_of<T>));
    body.template operator()<T>();
  };
  (run.template operator()<Types>(), ...);
}
void for_each_float(auto body) { for_each_type<f16, bf16, flex32, float, double>(body); }
void for_each_signed(auto body) { for_each_type<std::int8_t, std::int16_t, std::int32_t, std::int64_t>(body); }
void for_each_unsigned(auto body) { for_each_type<std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t>(body); }

/// Equal, with the sign of zero, or within a relative tolerance. Any NaN matches any other.
testing::AssertionResult near(const Reals& actual, const Reals& expected, double tolerance = 0) {
  const auto matches = [&](double a, double b) {
    if (std::isnan(b)) return std::isnan(a);
    return std::signbit(a) == std::signbit(b) &&
           (a == b || (std::isfinite(b) && std::abs(a - b) <= tolerance * std::abs(b)));
  };
  if (std::equal(actual.begin(), actual.end(), expected.begin(), expected.end(), matches))
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << testing::PrintToString(actual) << " is not "
                                     << testing::PrintToString(expected);
}

template <class T>
constexpr double few_ulps = 4 * static_cast<double>(std::numeric_limits<T>::epsilon());

/// Operands and results travel as the widest type of their kind, and each case casts to the type that it is about.
template <class Wide>
std::vector<Wide> map(const Queue& queue, Formula<Wide> op, const std::vector<Wide>& a, const std::vector<Wide>& b,
                      unsigned width) {
  const Buffer<Wide> out = queue.zeros<Wide>(a.size());
  const auto body = [op](Slice<const Vec<Wide>> x, Slice<const Vec<Wide>> y, Slice<Vec<Wide>> results) {
    results[unit_pos()] = op(x[unit_pos()], y[unit_pos()]);
  };
  kernel("map", body)(queue, {1, a.size() / width}, vectorized(queue.upload(a), width),
                      vectorized(queue.upload(b.empty() ? a : b), width), vectorized(out, width));
  return queue.read(out);
}

class Known : public OnDevice {
protected:
  Reals reals(Formula<double> op, const Reals& a, const Reals& b = {}, unsigned width = 1) const {
    return map(queue(), op, a, b, width);
  }
  Integers integers(Formula<std::int64_t> op, const Integers& a, const Integers& b = {}, unsigned width = 1) const {
    return map(queue(), op, a, b, width);
  }
};

INSTANTIATE_TEST_SUITE_P(, Known, testing::ValuesIn(backend_names()), [](const auto& test) { return test.param; });

// The value of a formula in `x` and `y`, which are the operands cast to `T`.
#define FORMULA(Wide, T, ...)                               \
  [](const Vec<Wide>& a, const Vec<Wide>& b) -> Vec<Wide> { \
    [[maybe_unused]] const auto x = cast<T>(a);             \
    [[maybe_unused]] const auto y = cast<T>(b);             \
    return cast<Wide>(__VA_ARGS__);                         \
  }
#define REAL(T, ...) FORMULA(double, T, __VA_ARGS__)
#define INTEGER(T, ...) FORMULA(std::int64_t, T, __VA_ARGS__)

template <class Mini, class V>
auto code_of(const V& x) {
  return reinterpret<std::uint8_t>(cast<Mini>(x));
}

// Conversions

TEST_P(Known, EveryFloatCastsToMinifloats) {
  const Reals in{-2.1, 1.8, 0.4, 1.2};
  for_each_float([&]<class F>() {
    EXPECT_EQ(reals(REAL(F, code_of<e4m3>(x)), in), (Reals{0xc0, 0x3e, 0x2d, 0x3a}));
    EXPECT_EQ(reals(REAL(F, code_of<e5m2>(x)), in), (Reals{0xc0, 0x3f, 0x36, 0x3d}));
    EXPECT_EQ(reals(REAL(F, code_of<e2m3>(x)), in), (Reals{0x30, 0x0e, 0x03, 0x0a}));
    EXPECT_EQ(reals(REAL(F, code_of<e3m2>(x)), in), (Reals{0x30, 0x0f, 0x06, 0x0d}));
    EXPECT_EQ(reals(REAL(F, cast<F>(cast<e4m3>(x))), in), (Reals{-2, 1.75, 0.40625, 1.25}));
    EXPECT_EQ(reals(REAL(F, cast<F>(cast<e2m3>(x))), in), (Reals{-2, 1.75, 0.375, 1.25}));
  });
}

TEST_P(Known, FourFloatsPackIntoTwoBytes) {
  const Reals in{-2.1, 1.8, 0.4, 1.2};
  for_each_float([&]<class F>() {
    EXPECT_EQ(reals(REAL(F, concat(code_of<e2m1x2>(x), code_of<e2m1x2>(y))), in, {}, 4),
              (Reals{0x4c, 0x21, 0x4c, 0x21}));
    EXPECT_EQ(reals(REAL(F, cast<F>(cast<e2m1x2>(x))), in, {}, 4), (Reals{-2, 2, 0.5, 1}));
  });
}

TEST_P(Known, ScalesRoundUp) {
  EXPECT_EQ(reals(REAL(float, code_of<ue8m0>(x)), {2, 1024, 57312, 0x1p127, 1.001}),
            (Reals{0x80, 0x89, 0x8f, 0xfe, 0x80}));
}

TEST_P(Known, Fp8Saturates) {
  EXPECT_EQ(reals(REAL(float, code_of<e4m3>(x)), {448, 464, 480, inf, -inf}), (Reals{0x7e, 0x7e, 0x7e, 0x7e, 0xfe}));
  EXPECT_EQ(reals(REAL(float, code_of<e5m2>(x)), {57344, 61440, 65536, inf, -inf}),
            (Reals{0x7b, 0x7b, 0x7b, 0x7b, 0xfb}));
}

TEST_P(Known, Fp8KeepsSubnormalsAndRoundsTiesToEven) {
  EXPECT_EQ(
      reals(REAL(float, code_of<e4m3>(x)), {0x1p-10, 0x1.8p-10, 0x3p-10, 0x5p-10, -0.0, 1.0625, 0x1.100002p0, 1.1875}),
      (Reals{0, 1, 2, 2, 0x80, 0x38, 0x39, 0x3a}));
  EXPECT_EQ(reals(REAL(float, code_of<e5m2>(x)), {0x1p-17, 0x3p-17, 1.125, 1.375}), (Reals{0, 2, 0x3c, 0x3e}));
}

TEST_P(Known, Fp8DecodesItsHighestCodes) {
  EXPECT_TRUE(near(reals(REAL(std::uint8_t, cast<float>(reinterpret<e4m3>(x))), {0x78, 0x7f}), {256, nan}));
  EXPECT_TRUE(near(reals(REAL(std::uint8_t, cast<float>(reinterpret<e5m2>(x))), {0x7c, 0x7d}), {inf, nan}));
}

TEST_P(Known, Fp8CastsToAndFromBool) {
  EXPECT_EQ(reals(REAL(bool, code_of<e4m3>(x)), {1}), Reals{0x38});
  EXPECT_EQ(reals(REAL(bool, code_of<e5m2>(x)), {1}), Reals{0x3c});
  for_each_type<e4m3, e5m2>([&]<class F>() {
    EXPECT_EQ(reals(REAL(std::uint8_t, cast<bool>(reinterpret<F>(x))), {0x80, 0x01}), (Reals{0, 1}));
  });
}

TEST_P(Known, ReinterpretIsLittleEndian) {
  EXPECT_EQ(
      reals(REAL(std::int8_t, concat(reinterpret<f16>(x), reinterpret<f16>(y))), {0, 0x3c, 0x40, 0xc8 - 256}, {}, 4),
      (Reals{1, -8.5, 1, -8.5}));
}

void scale_and_narrow(Slice<const c32> z, Slice<const f16> scale, C64 shift, Slice<c64> sum, Slice<e4m3> small) {
  const auto i = unit_pos();
  sum[i] = cast<c64>(z[i] * cast<c32>(scale[i])) + shift;
  small[i] = cast<e4m3>(abs(z[i]));
}

TEST_P(Known, HostTypesTravelInBuffersAndArguments) {
  const Queue& q = queue();
  const auto sum = q.zeros<std::complex<double>>(2);
  const auto small = q.zeros<e4m3>(2);
  launch<scale_and_narrow>(q, {1, 2}, q.upload(std::vector<std::complex<float>>{{3, 4}, {0, -1}}),
                           q.upload(std::vector<f16>{0.5, 3}), std::complex<double>(10, 0.25), sum, small);
  EXPECT_EQ(q.read(sum), (std::vector<std::complex<double>>{{11.5, 2.25}, {10, -2.75}}));
  EXPECT_EQ(q.read(small), (std::vector<e4m3>{5, 1}));
}

// Integers

TEST_P(Known, BitCountsAreWithinTheTypesWidth) {
  for_each_signed([&]<class I>() {
    constexpr std::int64_t bits = 8 * sizeof(I);
    EXPECT_EQ(integers(INTEGER(I, find_first_set(x)), {0xe2, 0, 0xff, 0x80}), (Integers{2, 0, 1, 8}));
    EXPECT_EQ(integers(INTEGER(I, trailing_zeros(x)), {0xe2, 0, 0x28, 0xff}), (Integers{1, bits, 3, 0}));
    EXPECT_EQ(integers(INTEGER(I, leading_zeros(x)), {0xe2, 0, 0x2f, 0xff}),
              (Integers{bits - 8, bits, bits - 6, bits - 8}));
    EXPECT_EQ(integers(INTEGER(I, count_ones(x)), {0xe2, 0x80, 0xff, 0xc1}), (Integers{4, 1, 8, 3}));
  });
}

TEST_P(Known, MulHiGivesTheUpperHalf) {
  EXPECT_EQ(
      integers(INTEGER(unsigned, mul_hi(x, y)), {0xffffffff, 0xffffffff, 0x80000000}, {0xffffffff, 2, 0x80000000}),
      (Integers{0xfffffffe, 1, 0x40000000}));
}

TEST_P(Known, SaturatingOpsStopAtTheEndsOfTheRange) {
  for_each_unsigned([&]<class U>() {
    constexpr auto top = static_cast<std::int64_t>(std::numeric_limits<U>::max());
    EXPECT_EQ(integers(INTEGER(U, saturating_add(x, y)), {top, top - 10, 20}, {1, 9, top}),
              (Integers{top, top - 1, top}));
    EXPECT_EQ(integers(INTEGER(U, saturating_sub(x, y)), {4, top - 10}, {6, top}), (Integers{0, 0}));
  });
  for_each_signed([&]<class I>() {
    constexpr std::int64_t top = std::numeric_limits<I>::max();
    constexpr std::int64_t bottom = -top - 1;
    EXPECT_EQ(integers(INTEGER(I, saturating_add(x, y)), {top, -1, bottom + 1}, {1, bottom, -1}),
              (Integers{top, bottom, bottom}));
  });
}

TEST_P(Known, AValueDividedByItselfIsOne) {
  EXPECT_EQ(integers(INTEGER(unsigned, x / x), {7, 1, 255, 42}), Integers(4, 1));
}

TEST_P(Known, RemaindersTakeTheRightSign) {
  EXPECT_EQ(integers(INTEGER(int, x % y), {-1, -5, -768, -769, -1000}, Integers(5, 768)),
            (Integers{-1, -5, 0, -1, -232}));
  EXPECT_EQ(integers(INTEGER(int, mod_floor(x, y)), {-2, 7, 0x7fffffff}, {3, -3, 10}), (Integers{1, -2, 7}));
  for_each_type<int, unsigned>([&]<class I>() {
    const Integers in{1, 2, 3, 4, 5, 6, 7, 8, 9, 10};
    const Integers expected{1, 2, 0, 1, 2, 0, 1, 2, 0, 1};
    EXPECT_EQ(integers(INTEGER(I, x % 3), in), expected);
    EXPECT_EQ(integers(INTEGER(I, mod_floor(x, y)), in, Integers(10, 3)), expected);
  });
}

TEST_P(Known, AFoldedComparisonIsStillAVector) {
  EXPECT_EQ(integers(INTEGER(unsigned, cast<unsigned>(x == x) + 2 * cast<unsigned>(x < 0)), {7, 0, 3, 0}, {}, 4),
            Integers(4, 1));
}

// Floats

TEST_P(Known, ComparisonsWithNanAreFalse) {
  const Reals a{1, nan, nan};
  const Reals b{nan, 1, nan};
  EXPECT_EQ(reals(REAL(float, (x < y) | (x <= y) | (x > y) | (x >= y) | (x == y)), a, b), Reals(3, 0));
  EXPECT_EQ(reals(REAL(float, x != y), a, b), Reals(3, 1));
}

TEST_P(Known, MathFunctionsTakeEveryFloat) {
  constexpr double pi = std::numbers::pi;
  for_each_float([&]<class F>() {
    EXPECT_TRUE(near(reals(REAL(F, atan2(x, y)), {1, -1, -1}, {0, 0, -1}), {pi / 2, -pi / 2, -0.75 * pi}, few_ulps<F>));
    EXPECT_TRUE(near(reals(REAL(F, hypot(x, y)), {0, -3, -8}, {0, -4, 15}), {0, 5, 17}, few_ulps<F>));
    EXPECT_TRUE(near(reals(REAL(F, rsqrt(x)), {0, 0.01, 64}), {inf, 10, 0.125}, few_ulps<F>));
    EXPECT_TRUE(near(reals(REAL(F, trunc(x)), {-1.2, -0.9, 1.99, nan}), {-1, -0.0, 1, nan}));
    EXPECT_EQ(reals(REAL(F, isinf(x)), {0, nan, inf, -inf}), (Reals{0, 0, 1, 1}));
    EXPECT_EQ(reals(REAL(F, isnan(x)), {0, nan, inf, -inf}), (Reals{0, 1, 0, 0}));
  });
}

TEST_P(Known, Expm1IsAccurateNearZero) {
  EXPECT_TRUE(near(reals(REAL(float, expm1(x)), {0, 1e-7, -1e-7, 10}), {0, 1.00000005e-7, -0.99999995e-7, 22025.465},
                   0x1.8p-23));
}

TEST_P(Known, ClampKeepsNan) {
  EXPECT_TRUE(near(reals(REAL(float, clamp(x, 0, 1)), {nan, -1, 2}), {nan, 0, 1}));
  EXPECT_TRUE(near(reals(REAL(float, clamp_number(x, 0, 1)), {nan, -1, 2}), {1, 0, 1}));
}

void store_constants(Slice<float> singles, Slice<double> doubles) {
  singles[0] = -std::numeric_limits<float>::infinity();
  singles[1] = std::numeric_limits<float>::infinity();
  singles[2] = std::numeric_limits<float>::quiet_NaN();
  singles[3] = -0.0F;
  doubles[0] = std::numbers::pi;
}

TEST_P(Known, ConstantsKeepEveryBit) {
  const auto singles = queue().zeros<float>(4);
  const auto doubles = queue().zeros<double>(1);
  launch<store_constants>(queue(), {1, 1}, singles, doubles);
  const std::vector<float> stored = queue().read(singles);
  EXPECT_TRUE(near({stored.begin(), stored.end()}, {-inf, inf, nan, -0.0}));
  EXPECT_EQ(queue().read(doubles), Reals{3.141592653589793});
}

// Whole vectors. A scalar result is repeated in each component.

TEST_P(Known, NormalizeAndMagnitudeWorkAtAnyWidth) {
  const double root = std::sqrt(26);
  for_each_float([&]<class F>() {
    EXPECT_TRUE(near(reals(REAL(F, normalize(x)), {-1, 0, 1, 5}), {-1, nan, 1, 1}));
    EXPECT_TRUE(near(reals(REAL(F, normalize(x)), {0, 0, 1, 0, 1, 5}, {}, 2), {nan, nan, 1, 0, 1 / root, 5 / root},
                     few_ulps<F>));
    const auto length = REAL(F, magnitude(x));
    EXPECT_TRUE(near(reals(length, {-1, 0, 1, 5}, {}, 2), {1, 1, root, root}, few_ulps<F>));
    EXPECT_TRUE(near(reals(length, {-1, 0, 1, 5}, {}, 4), Reals(4, std::sqrt(27)), few_ulps<F>));
  });
}

TEST_P(Known, DotSumsTheProducts) {
  const Reals a{1, -3.1, -2.4, 15.1};
  const Reals b{-1, 23.1, -1.4, 5.1};
  for_each_float([&]<class F>() {
    const auto product = REAL(F, dot(x, y));
    EXPECT_TRUE(near(reals(product, a, b, 2), {-72.61, -72.61, 80.37, 80.37}, few_ulps<F>));
    // The terms are ten times the size of their sum.
    EXPECT_TRUE(near(reals(product, a, b, 4), Reals(4, 7.76), 10 * few_ulps<F>));
  });
}

TEST_P(Known, ComponentsTakeARunTimeIndex) {
  Reals counting;
  Reals extracted;
  Reals inserted;
  for (int i = 0; i < 64; ++i) {
    const int unit = i / 8;
    counting.push_back(i % 8 + 1);
    extracted.push_back(unit + 1);
    inserted.push_back(i % 8 == unit ? 5 : 0);
  }
  for_each_float([&]<class F>() {
    EXPECT_EQ(reals(REAL(F, extract(x, unit_pos())), counting, {}, 8), extracted);
    EXPECT_EQ(reals(REAL(F, insert(x, 5, unit_pos())), Reals(64, 0), {}, 8), inserted);
  });
}

// Planes

TEST_P(Known, BallotSetsABitForEachLane) {
  const Integers votes = integers(INTEGER(unsigned, plane_ballot(lane_pos() < 8)), Integers(128), {}, 4);
  for (std::size_t i = 0; i < votes.size(); ++i) EXPECT_EQ(votes[i], i % 4 == 0 ? 0xff : 0) << i;
}

TEST_P(Known, TheLastLaneKeepsItsValueInAShuffleDown) {
  Reals lanes;
  Reals shifted;
  for (unsigned lane = 0; lane < properties().plane_size; ++lane) {
    lanes.push_back(lane);
    shifted.push_back(std::min(lane + 1, properties().plane_size - 1));
  }
  for_each_float([&]<class F>() { EXPECT_EQ(reals(REAL(F, plane_shuffle_down(x, 1)), lanes), shifted); });
}

TEST_P(Known, ASmallCubeReducesOverTheUnitsItHas) {
  for_each_float([&]<class F>() { EXPECT_EQ(reals(REAL(F, plane_min(x)), {1, 2, 3, 4}), Reals(4, 1)); });
}

void count_elected(Slice<unsigned> count) {
  if_ (plane_elect()) count[0] += 1;
}

TEST_P(Known, OneLaneIsElected) {
  const auto count = queue().zeros<unsigned>(1);
  launch<count_elected>(queue(), {1, properties().plane_size}, count);
  EXPECT_EQ(queue().read(count)[0], 1);
}

// Atomics

template <class T>
void update_cells(Slice<T> cells, Slice<T> old) {
  old[0] = atomic_add(cells, 0, 5);
  old[1] = atomic_sub(cells, 1, 5);
  old[2] = atomic_min(cells, 2, 5);
  old[3] = atomic_max(cells, 3, 5);
  old[4] = atomic_exchange(cells, 4, 5);
  old[5] = atomic_compare_exchange(cells, 5, 12, 5);
  if constexpr (std::is_integral_v<T>) {
    old[6] = atomic_and(cells, 6, 6);
    old[7] = atomic_or(cells, 7, 6);
    old[8] = atomic_xor(cells, 8, 6);
  }
}

TEST_P(Known, AtomicsUpdateAndGiveTheOldValue) {
  for_each_type<std::uint8_t, int, std::uint64_t, f16, float>([&]<class T>() {
    if (sizeof(T) == 8 && !features().atomics64) return;
    // The cells start at an odd element, so that those of one byte do not start their word.
    std::vector<T> before{99, 12, 12, 12, 12, 12, 10, 10, 10, 10};
    std::vector<T> after{99, 17, 7, 5, 12, 5, 10, 2, 14, 12};
    const std::size_t count = std::is_integral_v<T> ? 9 : 6;
    before.resize(count + 1);
    after.resize(count + 1);
    const auto cells = queue().upload(before);
    const auto old = queue().upload(before);
    queue().fill(old.slice(1, count), 0);
    launch<update_cells<T>>(queue(), {1, 1}, cells.slice(1, count), old.slice(1, count));
    EXPECT_EQ(queue().read(cells), after);
    EXPECT_EQ(queue().read(old), before);
  });
}

void keep_greatest_position(Slice<unsigned> cell) { atomic_max(cell, 0, cast<unsigned>(absolute_pos())); }

TEST_P(Known, AtomicsHoldAcrossCubes) {
  const auto cell = queue().zeros<unsigned>(1);
  launch<keep_greatest_position>(queue(), {4, 32}, cell);
  EXPECT_EQ(queue().read(cell)[0], 127);
}

// Shared memory, grids and transfers

void read_neighbours_cube(Slice<unsigned> out) {
  const auto cells = shared<unsigned>(2);
  cells[unit_pos()] = cast<unsigned>(cube_pos());
  sync_cube();
  out[absolute_pos()] = cells[(unit_pos() + 1) % 2];
}

TEST_P(Known, EachCubeHasItsOwnSharedMemory) {
  const auto out = queue().zeros<unsigned>(128);
  launch<read_neighbours_cube>(queue(), {64, 2}, out);
  const std::vector<unsigned> cubes = queue().read(out);
  for (std::size_t i = 0; i < cubes.size(); ++i) EXPECT_EQ(cubes[i], i / 2);
}

void store_one(Slice<int> out) { out[0] = 1; }

TEST_P(Known, EmptyGridsAndBuffersDoNothing) {
  const auto empty = queue().empty<int>(0);
  const auto out = queue().upload(std::array{7});
  queue().fill(empty, 3);
  for (const Dim3 cubes : {Dim3{0, 0, 0}, Dim3{0}, Dim3{4, 0, 2}}) launch<store_one>(queue(), {cubes, 1}, out);
  EXPECT_TRUE(queue().read(empty).empty());
  EXPECT_EQ(queue().read(out)[0], 7);
}

TEST_P(Known, OddTransfersLeaveTheirNeighboursAlone) {
  using Bytes = std::vector<std::uint8_t>;
  const Bytes canary(64, 0xca);
  for (const std::size_t size : {1, 3, 5, 33}) {
    const Bytes data(size, 0x11);
    const auto before = queue().upload(canary);
    const auto own = queue().upload(data);
    const auto around = queue().upload(canary);
    queue().write(around.slice(7, size), data);
    Bytes expected = canary;
    std::fill_n(expected.begin() + 7, size, 0x11);
    EXPECT_EQ(queue().read(before), canary);
    EXPECT_EQ(queue().read(own), data);
    EXPECT_EQ(queue().read(around), expected);
  }
}

}  // namespace
}  // namespace cubist::test
