// Expressions, maps, and the kernels that evaluate them.
#include "map_examples.inc"
#include "ops/common.hpp"
#include "ops/support.hpp"

namespace {

using namespace cubist::test;
using Floats = std::vector<float>;
using Ints = std::vector<int>;
using Bools = std::vector<bool>;

class Maps : public OnDevice {
protected:
  template <class T>
  Tensor<T> row(std::initializer_list<T> values) const {
    return ops::upload(queue(), values, {values.size()});
  }
  template <class X>
  auto values(const X& input) const {
    return ops::read(queue(), input);
  }
  /// Runs `body(cases)` on a seed for each, with the host's devices taking both shapes of kernel in turn.
  template <class Body>
  void sweep(unsigned count, Body body) const {
    for (unsigned seed = 0; seed < (takes_a_sample() ? count / 12
                                    : on_check()     ? count
                                                     : count / 2) &&
                            !HasFailure();
         ++seed) {
      SCOPED_TRACE(seed);
      const ops::ForceShape shape(on_check() && seed % 3 != 0);
      Cases cases(1000 * (test::seed() - 1) + seed);
      body(cases);
    }
  }
};
INSTANTIATE_TEST_SUITE_P(, Maps, testing::ValuesIn(backend_names()), [](const auto& test) { return test.param; });

TEST_P(Maps, TheGuidesExamples) {
  const Tensor<float> x = row<float>({-1, 3}), y = row<float>({0, -4});
  const auto narrow = [&]<class T>(T, const Tensor<float>& of) { return ops::evaluate(queue(), cast<T>(of)); };
  EXPECT_EQ(values(cast<float>(gate(queue(), narrow(bf16(), x), narrow(bf16(), x), narrow(bf16(), y)))),
            (Floats{0, 9}));
  EXPECT_EQ(values(losses(queue(), narrow(bf16(), x), y)), (Floats{0.5, 9.375}));
  EXPECT_EQ(values(blend(queue(), x, y, 0.25).as<float>()), (Floats{-0.75, 1.25}));
  const auto [length, is_below] = polar(queue(), x, y);
  EXPECT_EQ(values(length), (Floats{1, 5}));
  EXPECT_EQ(values(is_below), (Bools{false, true}));
  decay(queue(), x, narrow(f16(), y), 0.5);
  EXPECT_EQ(values(x), (Floats{-0.5, -0.5}));
}

TEST_P(Maps, AgreeWithTheHostOnAnyLayout) {
  sweep(48, [&](Cases& c) {
    const Dims shape = c.shape(c.integer(0, 5), c.pick({60, 3000, 12000}));
    Dims repeated = shape;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) repeated[axis] = c.one_in(3) ? 1 : shape[axis];
    const auto type = [&] { return c.pick({DType::F32, DType::BF16, DType::I8, DType::I32}); };
    const Placed a = c.input(queue(), c.integers(shape, -9, 9), type());
    const Placed b = c.input(queue(), c.integers(repeated, -9, 9), type());
    const Placed out = c.output(queue(), shape, type());
    SCOPED_TRACE(a.text() + " and " + b.text() + " to " + out.text());
    ops::evaluate(queue(), a.tensor * b.tensor + 3 - a.tensor, out);
    HostTensor expected = b.values.broadcast(shape);
    for (std::size_t i = 0; i < expected.size(); ++i) {
      expected.values[i] = a.values.values[i] * expected.values[i] + 3 - a.values.values[i];
    }
    EXPECT_TRUE(matches(queue(), out, expected));
  });
}

TEST_P(Maps, TurnAnyPermutationRound) {
  sweep(54, [&](Cases& c) {
    Dims shape;
    while (shape.size() < 2 || (ops::element_count(shape) < 4096 && shape.size() < 6)) {
      const std::int64_t most = 20000 / ops::element_count(shape);
      shape.push_back(std::min(most, c.pick<std::int64_t>({2, 3, 3, 4, 7, 16, 17, 24, 64, 72, 130, 1024})));
    }
    const DType type = c.pick({DType::U8, DType::BF16, DType::BF16, DType::F32});
    const Placed in =
        c.input(queue(), c.integers(shape, 0, 127), type, c.one_in(4) ? Arrangement::Mixed : Arrangement::Permuted);
    const Placed out = c.output(queue(), shape, type, c.one_in(4) ? Arrangement::Padded : Arrangement::Contiguous);
    SCOPED_TRACE(in.text() + " to " + out.text());
    ops::evaluate(queue(), in.tensor, out);
    EXPECT_TRUE(matches(queue(), out, in.values));
    if (!c.one_in(3)) return;
    ops::evaluate(queue(), in.tensor + out.tensor, out);
    HostTensor doubled = in.values;
    for (double& value : doubled.values) value *= 2;
    EXPECT_TRUE(matches(queue(), out, doubled));
  });
}

TEST_P(Maps, CopyTheBitsOfTypesThatTheyCannotCompute) {
  for (const DType type : {DType::Bool, DType::E2M1x2, DType::E4M3, DType::C64}) {
    if (type == DType::C64 && !features().float64) continue;
    const std::size_t size = element_bytes(type);
    std::vector<std::byte> given(66 * 64 * size), expected(given.size());
    for (std::size_t i = 0; i < given.size(); ++i) {
      given[i] = static_cast<std::byte>(i % 251 % (type == DType::Bool ? 2 : size == 1 ? 256 : 64));
      expected[(i / size % 64 * 66 + i / size / 64) * size + i % size] = given[i];
    }
    const AnyTensor x(AnyBuffer(queue().upload(given), type), {66, 64});
    in_each_shape(queue(), [&] {
      EXPECT_TRUE(queue().read(ops::evaluate(queue(), x.permuted({1, 0})).buffer().bytes()) == expected) << name(type);
    });
  }
}

TEST_P(Maps, MoveAFewChannelsInAndOut) {
  for (const bool gpu_shaped : {false, true}) {
    const ops::ForceShape shape(gpu_shaped);
    const Tensor<std::uint16_t> planes = ops::arange<std::uint16_t>(queue(), 2 * 3 * 1048).reshaped({2, 3, 1048});
    const Tensor<std::uint16_t> pixels = ops::evaluate(queue(), planes.permuted({0, 2, 1}));
    const std::vector<std::uint16_t> got = values(pixels);
    for (unsigned i = 0; i < got.size(); ++i) ASSERT_EQ(got[i], i / 3144 * 3144 + i % 3 * 1048 + i % 3144 / 3);
    EXPECT_EQ(values(pixels.permuted({0, 2, 1})), values(planes));
  }
}

TEST_P(Maps, TakeShortAndOddRowsInPlace) {
  for (const int length : {3, 7, 37}) {
    const Tensor<int> x = ops::arange<int>(queue(), 1400 * length).reshaped({1400, length});
    const Tensor<int> bias = ops::arange<int>(queue(), length),
                      scale = ops::arange<int>(queue(), 1400).reshaped({1400, 1});
    ops::evaluate(queue(), x * scale + bias.flipped(0), x);
    ops::evaluate(queue(), ops::map([](I32 a, I32 b) { return a + 2 * b; }, x, bias), x);
    const Ints got = values(x);
    for (int i = 0; i < std::ssize(got); ++i) ASSERT_EQ(got[i], i * (i / length) + length - 1 + i % length) << length;
  }
}

TEST_P(Maps, RepeatWithinUnitsOnLargeTensors) {
  const ops::ForceShape shape(true);
  const std::int64_t count = std::int64_t{properties().processors} * 4096 + 1234;
  const Tensor<std::int16_t> x = ops::arange<std::int16_t>(queue(), count + 1).sliced(0, 1, count);
  ops::evaluate(queue(), x + 1, x);
  const std::vector<std::int16_t> got = values(x);
  for (std::size_t i = 0; i < got.size(); ++i) ASSERT_EQ(got[i], static_cast<std::int16_t>(i + 2));
}

TEST_P(Maps, ComputeEachFunction) {
  const Floats given{0.25, 0.5, 0.75};
  const Tensor<float> x = ops::upload(queue(), given, {3}), y = x.flipped(0);
  std::vector<ops::Expression> lazy;
  Floats expected;
  const auto add = [&](const ops::Expression& expression, auto reference) {
    lazy.push_back(cast<float>(expression));
    for (const float a : given) expected.push_back(static_cast<float>(reference(a, 1 - a)));
  };
#define CASE(expression, ...) \
  add(expression, []([[maybe_unused]] double a, [[maybe_unused]] double b) { return __VA_ARGS__; })
#define UNARY(name) CASE(name(x), std::name(a))
#define BINARY(name) CASE(name(x, y), std::name(a, b))
#define OPERATOR(op) CASE(x op y, a op b)
  // clang-format off
  UNARY(sqrt); UNARY(exp); UNARY(exp2); UNARY(expm1); UNARY(log); UNARY(log2); UNARY(log1p); UNARY(sin); UNARY(cos);
  UNARY(tan); UNARY(asin); UNARY(acos); UNARY(atan); UNARY(sinh); UNARY(cosh); UNARY(tanh); UNARY(asinh); UNARY(atanh);
  UNARY(erf); UNARY(floor); UNARY(ceil); UNARY(trunc); BINARY(pow); BINARY(atan2); BINARY(hypot);
  OPERATOR(+); OPERATOR(-); OPERATOR(*); OPERATOR(/); OPERATOR(==); OPERATOR(!=); OPERATOR(<); OPERATOR(<=);
  OPERATOR(>); OPERATOR(>=);
  // clang-format on
  CASE(acosh(x + 1), std::acosh(a + 1));
  CASE(rsqrt(x), 1 / std::sqrt(a));
  CASE(recip(x), 1 / a);
  CASE(round(x), a > 0.5);
  CASE(x % y, std::fmod(a, b));
  CASE(abs(x - y), std::abs(a - b));
  CASE(copysign(x, -y), -a);
  CASE(relu(x - y), std::max(a - b, 0.0));
  CASE(minimum(x, y) - 2 * maximum(x, y), std::min(a, b) - 2 * std::max(a, b));
  CASE(clamp(x, 0.3, 0.6), std::clamp(a, 0.3, 0.6));
  CASE(gelu(-x), -a / 2 * std::erfc(a / std::sqrt(2.0)));
  CASE(sigmoid(x), 1 / (1 + std::exp(-a)));
  CASE(silu(x), a / (1 + std::exp(-a)));
  CASE(isnan(relu(sqrt(x - y))), a < b);
  CASE(isinf(x / (x - y)), a == b);
#undef OPERATOR
#undef BINARY
#undef UNARY
#undef CASE
  for (std::size_t first = 0; first < lazy.size(); first += 8) {
    const auto batch = std::span(lazy).subspan(first, std::min<std::size_t>(8, lazy.size() - first));
    for (std::size_t i = 3 * first; const AnyTensor& out : ops::evaluate(queue(), batch)) {
      for (const float value : values(out.as<float>())) EXPECT_NEAR(value, expected[i++], 1e-6) << "case " << i / 3;
    }
  }
}

TEST_P(Maps, TreatIntegersBoolsAndComplexNumbers) {
  const Tensor<int> n = row({-7, 0, 12});
  const Tensor<bool> flags = row({true, false, true});
  EXPECT_EQ(values(n / 2 * 100 + n % 5), (Ints{-302, 0, 602}));
  EXPECT_EQ(values(((n >> 1) ^ (~n & 3)) | (n << 8)), (Ints{-2, 3, 3077}));
  EXPECT_EQ(values(relu(n) + floor(abs(n)) + minimum(n, 1)), (Ints{0, 0, 25}));
  EXPECT_EQ(values(flags + flags), (Ints{2, 0, 2}));
  EXPECT_EQ(values((~flags | (n > 0)) ^ !n), (Bools{false, false, true}));
  EXPECT_EQ(values(where(n, 1.5, maximum(flags, n == 0))), (Floats{1.5, 1, 1.5}));
  const Tensor<c32> z = row({c32(3, 4)});
  EXPECT_EQ(values(abs(z) + 10 * real(z * z) + 1000 * imag(conj(z) + 0.5)), (Floats{-4065}));
}

TEST_P(Maps, RoundNarrowFloatsOnlyWhereTheyAreStoredOrCast) {
  const Tensor<bf16> x = row({bf16(256)});
  EXPECT_EQ(static_cast<float>(values(x + 1 - x)[0]), 1);
  EXPECT_EQ(static_cast<float>(values(cast<bf16>(x + 1) - x)[0]), 0);
  EXPECT_EQ(static_cast<float>(values(cast<e4m3>(x * 4))[0]), 448);
}

TEST_P(Maps, CallEachFunctionThatIsPassed) {
  using Pointer = I32 (*)(I32);
  const Tensor<int> n = row({3, 4});
  const Pointer twice = [](I32 x) { return x + x; }, square = [](I32 x) { return x * x; };
  EXPECT_EQ(values(ops::map(twice, n)), (Ints{6, 8}));
  EXPECT_EQ(values(ops::map(square, n)), (Ints{9, 16}));
  for (const int k : {1, 2}) {
    const auto choose = [](auto keeps, auto x, auto by) { return select(keeps, x, x * by); };
    EXPECT_EQ(values(ops::map(choose, n > 3, n, k)), (Ints{3 * k, 4}));
  }
  const auto to_float = [](auto x) { return cast(x, DType::F32); };
  EXPECT_ERROR("gives f32 where its operands meet in i32", ops::map(queue(), to_float, n));
}

TEST_P(Maps, ReadOverlappingInputsAsTheyWere) {
  const Tensor<int> x = ops::arange<int>(queue(), 9), square = x.reshaped({3, 3});
  ops::evaluate(queue(), square + square.permuted({1, 0}) - square.sliced(0, 1, 1), square);
  EXPECT_EQ(values(x), (Ints{-3, 0, 3, 1, 4, 7, 5, 8, 11}));
  ops::evaluate(queue(), x.sliced(0, 0, 8), x.sliced(0, 1, 8));
  EXPECT_EQ(values(x), (Ints{-3, -3, 0, 3, 1, 4, 7, 5, 8}));
}

TEST_P(Maps, ComputeASharedPartOnce) {
  ops::Lazy<int> x = row({1});
  for (int i = 0; i < 30; ++i) x = x + x;
  EXPECT_EQ(values(x), (Ints{1 << 30}));
}

TEST_P(Maps, TakeEmptyTensorsAndGraphs) {
  EXPECT_EQ(ops::evaluate(queue(), ops::empty<float>(queue(), {0, 1}) + row({1, 2})).shape(), Dims({0, 2}));
  const Tensor<int> x = row({1, 2});
  const Graph graph = queue().capture([&] { ops::evaluate(queue(), x.flipped(0) * 3, x); });
  for (int i = 0; i < 2; ++i) queue().replay(graph);
  EXPECT_EQ(values(x), (Ints{9, 18}));
}

template <class T, class X>
constexpr bool gives = std::is_same_v<X, ops::Lazy<T>>;

TEST(MapTypes, FollowTheRules) {
  const Tensor<std::uint8_t> u8;
  const Tensor<std::int8_t> i8;
  const Tensor<bf16> brain;
  const Tensor<f16> half;
  static_assert(gives<std::int16_t, decltype(u8 + i8)> && gives<std::uint8_t, decltype(u8 + 1)>);
  static_assert(gives<float, decltype(u8 * 0.5)>);
  static_assert(gives<float, decltype(exp(u8))>);
  static_assert(gives<bf16, decltype(brain * 0.5 + i8)> && gives<float, decltype(brain + half)>);
  static_assert(gives<c64, decltype(Tensor<c32>() + Tensor<double>())>);
  static_assert(gives<std::int64_t, decltype(Tensor<std::uint64_t>() + i8)>);
  static_assert(gives<any_t, decltype(AnyTensor() + u8)> && gives<bool, decltype(AnyTensor() < 1)>);
  EXPECT_EQ((AnyTensor(u8) + i8).type(), DType::I16);
}

TEST(MapMistakes, AreNamed) {
  const Queue q(Device::open("check"));
  const Tensor<float> x = ops::zeros<float>(q, {2, 3});
  EXPECT_ERROR("the shapes [2, 3] and [3, 2] do not broadcast", x + x.permuted({1, 0}));
  EXPECT_ERROR("shape [2, 3] cannot be broadcast to [1, 3]", ops::evaluate(q, x + 1, x.sliced(0, 0, 1)));
  EXPECT_ERROR("may share memory", ops::evaluate(q, x, x.sliced(0, 0, 1).broadcast({2, 3})));
  EXPECT_ERROR("& takes bools or integers, not f32", x & 1);
  EXPECT_ERROR("< takes real numbers, not c32", (void)(Tensor<c32>() < 1));
  EXPECT_ERROR("the number 256 does not fit u8", Tensor<std::uint8_t>() + 256);
  EXPECT_ERROR("the number -1 does not fit u32", (void)(Tensor<unsigned>() > -1));
  EXPECT_ERROR("cannot cast e2m1x2 to f32, since an e2m1x2 holds two values", -Tensor<e2m1x2>());
  EXPECT_ERROR("exp takes 1 operands, not 0", ops::elementwise(ops::Elementwise::exp, {}));
  const std::vector<ops::Expression> two(2, x);
  EXPECT_ERROR("outputs 0 and 1 may share memory", ops::evaluate(q, two, std::vector<AnyTensor>(2, x)));
  EXPECT_ERROR("2 expressions cannot have 1 outputs", ops::evaluate(q, two, std::vector<AnyTensor>(1, x)));
  EXPECT_ERROR("at most 8 outputs, not 9", ops::evaluate(q, std::vector<ops::Expression>(9, x)));
  const auto grown = [&](int times, auto step) {
    ops::Lazy<float> sum = x;
    for (int i = 0; i < times; ++i) sum = step(sum);
    ops::evaluate(q, sum);
  };
  EXPECT_ERROR("at most 32 tensors", grown(32, [&](const auto& sum) { return sum + ops::zeros<float>(q, {3}); }));
  EXPECT_ERROR("at most 64 scalars", grown(65, [](const auto& sum) { return sum + 1; }));
  EXPECT_ERROR("at most 256 parts", grown(300, [](const auto& sum) { return -sum; }));
}

}  // namespace
