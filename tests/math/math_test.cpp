#include <fmt/core.h>

#include <cmath>
#include <map>
#include <numbers>

#include "math/cases.hpp"
#include "math/functions.hpp"
#include "support/devices.hpp"
#include "support/subnormals.hpp"

namespace cubist::test {
namespace {

using ir::Opcode;

struct Variant {
  unsigned width = 1;
  bool fast = false;
};

template <class T>
auto make_kernel(Opcode code, bool fast) {
  using In = Slice<const Vec<T>>;
  return kernel(std::string(ir::info(code).name), [=](In x, In y, Slice<const Vec<int>> n, Slice<Vec<T>> out) {
    const Index i = absolute_pos();
    const auto result = [&] { return apply_function<T>(code, x[i], y[i], n[i]); };
    if_ (i < out.size()) out[i] = fast ? fast_math(result) : result();
  });
}

template <class T>
const auto& kernel_for(Opcode code, bool fast) {
  static std::map<std::pair<Opcode, bool>, decltype(make_kernel<T>(code, fast))> kernels;
  return kernels.try_emplace({code, fast}, make_kernel<T>(code, fast)).first->second;
}

template <class T>
std::vector<T> results_of(const Queue& queue, Opcode code, const std::vector<Arguments>& cases, Variant variant = {}) {
  const auto vectors = static_cast<unsigned>((cases.size() + variant.width - 1) / variant.width);
  std::vector<T> x(std::size_t{vectors} * variant.width);
  std::vector<T> y(x.size());
  std::vector<int> n(x.size());
  for (std::size_t i = 0; i < cases.size(); ++i) {
    x[i] = static_cast<T>(cases[i].x);
    y[i] = static_cast<T>(cases[i].y);
    if (code == Opcode::Powi) n[i] = static_cast<int>(cases[i].y);
  }
  const Buffer<T> out = queue.zeros<T>(x.size());
  kernel_for<T>(code, variant.fast)(queue, {(vectors + 63) / 64, 64}, vectorized(queue.upload(x), variant.width),
                                    vectorized(queue.upload(y), variant.width),
                                    vectorized(queue.upload(n), variant.width), vectorized(out, variant.width));
  return queue.read(out.slice(0, cases.size()));
}

template <class T>
bool same_bits(T a, T b) {
  return (std::isnan(a) && std::isnan(b)) || (a == b && std::signbit(a) == std::signbit(b));
}

std::string describe(Opcode code, Arguments arguments, double result) {
  const std::string second = is_unary(code) ? "" : fmt::format(", {:a}", arguments.y);
  return fmt::format("{}({:a}{}) gave {:a}", ir::info(code).name, arguments.x, second, result);
}

/// Leaves out the cases with an argument or a result that the device may take for 0.
template <class T>
std::vector<Arguments> for_device(const Queue& queue, Opcode code, std::vector<Arguments> cases) {
  if (queue.device().properties().features.subnormals) return cases;
  const DType type = sizeof(T) == 4 ? DType::F32 : DType::F64;
  const auto is_tiny = [&](double x) {
    return may_flush(queue.device().properties(), type, ir::encode_float(type, x));
  };
  std::erase_if(cases, [&](Arguments arguments) {
    return is_tiny(arguments.x) || (!is_unary(code) && is_tiny(arguments.y)) ||
           is_tiny(static_cast<double>(exact_result(code, arguments)));
  });
  return cases;
}

template <class T>
void expect_within_bound(const Queue& queue, Opcode code) {
  const std::vector<Arguments> cases = for_device<T>(queue, code, all_arguments<T>(code));
  const std::vector<T> results = results_of<T>(queue, code, cases);
  for (std::size_t i = 0; i < cases.size(); ++i) {
    ASSERT_LE(ulp_error(results[i], exact_result(code, cases[i])), ulp_bound<T>(code))
        << describe(code, cases[i], results[i]);
  }
}

/// A result that is NaN, infinite, zero or 1 in magnitude has no error at all.
template <class T>
void expect_special_values(const Queue& queue, Opcode code) {
  const std::vector<Arguments> cases = for_device<T>(queue, code, special_arguments<T>(code));
  const std::vector<T> results = results_of<T>(queue, code, cases);
  for (std::size_t i = 0; i < cases.size(); ++i) {
    const long double exact = exact_result(code, cases[i]);
    if (std::isfinite(exact) && exact != 0 && std::abs(exact) != 1) continue;
    ASSERT_TRUE(same_bits(results[i], static_cast<T>(exact))) << describe(code, cases[i], results[i]);
  }
}

template <class T>
void expect_checker_bits(const Queue& queue, Opcode code, unsigned width) {
  const std::vector<Arguments> cases = for_device<T>(queue, code, all_arguments<T>(code));
  const std::vector<T> results = results_of<T>(queue, code, cases, {.width = width});
  const std::vector<T> expected = results_of<T>(Queue(Device::open("check")), code, cases);
  for (std::size_t i = 0; i < cases.size(); ++i) {
    ASSERT_TRUE(same_bits(results[i], expected[i])) << describe(code, cases[i], results[i]) << " at width " << width;
  }
}

DEVICE_SUITE(Math);

TEST_P(Math, F32IsWithinItsBound) {
  for (const ir::OpInfo& function : math_functions()) expect_within_bound<float>(queue(), function.code);
}

TEST_P(Math, F64IsWithinItsBound) {
  for (const ir::OpInfo& function : math_functions()) expect_within_bound<double>(queue(), function.code);
}

TEST_P(Math, SpecialValuesAreThoseOfC) {
  for (const ir::OpInfo& function : math_functions()) {
    expect_special_values<float>(queue(), function.code);
    expect_special_values<double>(queue(), function.code);
  }
}

TEST_P(Math, BitsDependOnNeitherDeviceNorWidth) {
  for (const ir::OpInfo& function : math_functions()) {
    for (const unsigned width : {1, 4}) expect_checker_bits<float>(queue(), function.code, width);
    for (const unsigned width : {1, 3}) expect_checker_bits<double>(queue(), function.code, width);
  }
}

TEST_P(Math, TanhAndErfSaturate) {
  const std::vector<Arguments> cases{{44}, {45}, {-1000}, {1e30}};
  for (const Opcode code : {Opcode::Tanh, Opcode::Erf}) {
    EXPECT_EQ(results_of<float>(queue(), code, cases), (std::vector<float>{1, 1, -1, 1}));
    EXPECT_EQ(results_of<double>(queue(), code, cases), (std::vector<double>{1, 1, -1, 1}));
    EXPECT_EQ(results_of<float>(queue(), code, cases, {.fast = true}), (std::vector<float>{1, 1, -1, 1}));
  }
}

TEST_P(Math, FamiliarResultsAreExact) {
  const auto expect = [&](Opcode code, const std::vector<Arguments>& cases, const std::vector<double>& expected) {
    const std::vector<float> narrow = results_of<float>(queue(), code, cases);
    EXPECT_EQ(std::vector<double>(narrow.begin(), narrow.end()), expected) << ir::info(code).name;
    EXPECT_EQ(results_of<double>(queue(), code, cases), expected) << ir::info(code).name;
  };
  expect(Opcode::Pow, {{10, 2}, {10, 7}, {-3, 5}, {81, 0.25}}, {100, 1e7, -243, 3});
  expect(Opcode::Powi, {{10, 7}, {-3, 5}, {-2, -3}, {-1, 0x7fffffff}}, {1e7, -243, -0.125, -1});
  expect(Opcode::Exp2, {{10}, {-126}, {127}}, {1024, 0x1p-126, 0x1p127});
  expect(Opcode::Log2, {{1024}, {0x1p-126}, {0x1p127}}, {10, -126, 127});
  expect(Opcode::Rsqrt, {{64}, {0.25}}, {0.125, 2});
  expect(Opcode::Hypot, {{-3, -4}, {-8, 15}, {0x3p100, 0x4p100}}, {5, 17, 0x5p100});
  if (!features().subnormals) return;
  expect(Opcode::Pow, {{2, -140}}, {0x1p-140});
  expect(Opcode::Exp2, {{-149}}, {0x1p-149});
  expect(Opcode::Log2, {{0x1p-149}}, {-149});
}

TEST_P(Math, GreatPowersKeepTheirBound) {
  // The logarithm is least accurate at the end of its polynomial's range, and a great result magnifies its error.
  const std::vector<Arguments> cases = uniform_arguments({1.40, 1700}, {1.43, 1980}, 5000);
  const std::vector<double> results = results_of<double>(queue(), Opcode::Pow, cases);
  for (std::size_t i = 0; i < cases.size(); ++i) {
    ASSERT_LT(ulp_error(results[i], exact_result(Opcode::Pow, cases[i])), ulp_bound<double>(Opcode::Pow))
        << describe(Opcode::Pow, cases[i], results[i]);
  }
}

TEST_P(Math, SineAndCosineStayWithinOne) {
  std::vector<Arguments> cases;
  for (int i = -2000; i <= 2000; ++i) cases.push_back({std::numbers::pi / 2 + i * 0x1p-23});
  for (int i = 0; i <= 4000; ++i) cases.push_back({i * 0x1p-24});
  for (const Opcode code : {Opcode::Sin, Opcode::Cos}) {
    for (const float result : results_of<float>(queue(), code, cases)) ASSERT_LE(result, 1);
  }
}

TEST_P(Math, SmallConstantPowersRoundOnce) {
  const auto powers = [](Slice<float> x) {
    const F32 base = x[0];
    x[0] = pow(base, 1);
    x[1] = pow(base, 2);
    x[2] = powi(base, -1);
  };
  const Buffer<float> x = queue().upload(std::vector<float>{-1.7F, 0, 0});
  launch<powers>(queue(), {1, 1}, x);
  EXPECT_EQ(queue().read(x), (std::vector<float>{-1.7F, 1.7F * 1.7F, 1 / -1.7F}));
}

/// A row of the `fast_math` table in docs/math.md.
struct FastBound {
  Opcode code;
  Arguments low;
  Arguments high;
  double relative;
  double absolute = 0;
};

constexpr FastBound fast_bounds[] = {
    {Opcode::Rsqrt, {1e-3}, {1e3}, 3e-7},     {Opcode::Fmod, {-1e4, 0.1}, {1e4, 10}, 0},
    {Opcode::Exp, {-80}, {80}, 1e-5},         {Opcode::Exp2, {-120}, {120}, 4e-6},
    {Opcode::Expm1, {-2}, {2}, 4e-5},         {Opcode::Log, {1e-3}, {4}, 2e-7, 3e-6},
    {Opcode::Log2, {1e-3}, {4}, 2e-7, 3e-6},  {Opcode::Log1p, {-0.9}, {2}, 2e-5},
    {Opcode::Pow, {0.1, -8}, {10, 8}, 3e-5},  {Opcode::Powi, {-10, -8}, {10, 8}, 3e-5},
    {Opcode::Sin, {-3.2}, {3.2}, 0, 2e-6},    {Opcode::Cos, {-3.2}, {3.2}, 0, 2e-6},
    {Opcode::Tan, {-1.5}, {1.5}, 2e-5, 2e-6}, {Opcode::Asin, {-1}, {1}, 5e-7},
    {Opcode::Acos, {-1}, {1}, 5e-7},          {Opcode::Atan, {-5}, {5}, 5e-7},
    {Opcode::Atan2, {-5, -5}, {5, 5}, 5e-7},  {Opcode::Sinh, {-5}, {5}, 2e-5},
    {Opcode::Cosh, {-80}, {80}, 1e-5},        {Opcode::Tanh, {-7}, {7}, 6e-4},
    {Opcode::Asinh, {-2}, {2}, 2e-5},         {Opcode::Acosh, {1}, {4}, 2e-7, 3e-6},
    {Opcode::Atanh, {-1}, {1}, 2e-5},         {Opcode::Hypot, {-5, -5}, {5, 5}, 5e-7},
    {Opcode::Rhypot, {-5, -5}, {5, 5}, 5e-7}, {Opcode::Erf, {-5}, {5}, 5e-7},
};

TEST_P(Math, FastMathIsWithinItsBounds) {
  ASSERT_EQ(std::size(fast_bounds), math_functions().size());
  for (const FastBound& bound : fast_bounds) {
    std::vector<Arguments> cases = uniform_arguments(bound.low, bound.high, 2000);
    if (bound.code == Opcode::Powi) {
      for (Arguments& arguments : cases) arguments.y = std::round(arguments.y);
    }
    const std::vector<float> results = results_of<float>(queue(), bound.code, cases, {.width = 2, .fast = true});
    for (std::size_t i = 0; i < cases.size(); ++i) {
      const auto exact = static_cast<double>(exact_result(bound.code, cases[i]));
      if (std::abs(results[i] - exact) <= bound.relative * std::abs(exact) + bound.absolute) continue;
      ADD_FAILURE() << describe(bound.code, cases[i], results[i]) << ", off by " << results[i] - exact;
      break;
    }
  }
}

TEST_P(Math, FastExpReachesZeroAndInfinity) {
  EXPECT_EQ(results_of<float>(queue(), Opcode::Exp, {{-HUGE_VAL}, {-200}, {0}, {200}}, {.fast = true}),
            (std::vector<float>{0, 0, 1, HUGE_VALF}));
}

TEST_P(Math, FastMathLeavesF64Alone) {
  for (const Opcode code : {Opcode::Exp, Opcode::Sin, Opcode::Rsqrt, Opcode::Pow}) {
    const std::vector<Arguments> cases = uniform_arguments({0.1, -3}, {30, 3}, 100);
    EXPECT_EQ(results_of<double>(queue(), code, cases, {.fast = true}), results_of<double>(queue(), code, cases));
  }
}

}  // namespace
}  // namespace cubist::test
