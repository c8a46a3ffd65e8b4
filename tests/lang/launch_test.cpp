// Arguments, and what does and does not compile a new variant.
#include <array>
#include <complex>
#include <map>
#include <optional>
#include <tuple>
#include <variant>

#include "run.hpp"

namespace {

using namespace cubist;
using namespace cubist::test;

DEVICE_SUITE(Launch);

void scalars(Slice<double> out, Bool flag, I8 small, U64 large, F16 half, F64 exact, Val<e4m3> tiny, C64 z, Index index,
             Vec<float> one) {
  Output<double>{out}(flag, small, large, half, exact, tiny, real(z), imag(z), index, one);
}

TEST_P(Launch, PassesScalarsOfEveryKind) {
  const Buffer<double> out = queue().zeros<double>(10);
  launch<scalars>(queue(), {1, 1}, out, true, -3, 1ULL << 60, f16(1.5), 0.1, 448, std::complex<double>(0.1, -2), U32(7),
                  4);
  EXPECT_EQ(queue().read(out), (Values<double>{1, -3, 0x1p60, 1.5, 0.1, 448, 0.1, -2, 7, 4}));
}

class Scaler {
public:
  Scaler(float factor = 1, int power = 1) : factor_(factor), power_(power) {}
  F32 operator()(const F32& x) const { return x * powi(factor_, power_); }

  template <class Visit>
  void for_each_field(Visit visit) const {
    visit(factor_);
    visit(power_);
  }

private:
  F32 factor_;
  int power_;
};

F32 negate(const F32& x) { return -x; }

struct Terms {
  std::vector<Slice<const float>> inputs;
  std::optional<F32> bias;
  std::variant<std::monostate, F32, int> scale;
  std::map<std::string, F32> named;
  std::tuple<F32, bool> extra;
  std::array<F32, 2> pair;
  F32 more[2];
  Scaler scaler;
  F32 (*finish)(const F32&) = nullptr;
};

void sum_terms(const Terms& terms, Slice<float>&& out) {
  F32 sum = terms.pair[1] + terms.more[1];
  for (const auto& input : terms.inputs) sum += input[0];
  if (terms.bias) sum += *terms.bias;
  if (const auto* scale = std::get_if<F32>(&terms.scale)) sum *= *scale;
  if (const auto* scale = std::get_if<int>(&terms.scale)) sum *= *scale;
  if (terms.named.contains("shift")) sum += terms.named.at("shift");
  if (std::get<bool>(terms.extra)) sum += std::get<F32>(terms.extra);
  out[0] = terms.finish ? terms.finish(terms.scaler(sum)) : terms.scaler(sum);
}

TEST_P(Launch, WalksSequencesOptionalsVariantsAndClasses) {
  const Buffer<float> x = queue().upload(Values<float>{1, 2});
  const Buffer<float> out = queue().zeros<float>(1);
  const auto sum = [&](const Terms& terms) {
    launch<sum_terms>(queue(), {1, 1}, terms, out);
    return queue().read(out)[0];
  };
  EXPECT_EQ(sum({}), 0);
  EXPECT_EQ(sum({.inputs = {x, x.slice(1, 1)}}), 3);
  EXPECT_EQ(sum({.inputs = {x}, .bias = F32(4)}), 5);
  EXPECT_EQ(sum({.inputs = {x}, .bias = F32(5), .scale = F32(2)}), 12);
  EXPECT_EQ(sum({.inputs = {x}, .bias = F32(5), .scale = 3}), 18);
  EXPECT_EQ(sum({.named = {{"shift", 7}}, .extra = {1, true}}), 8);
  EXPECT_EQ(sum({.named = {{"other", 7}}, .extra = {1, false}}), 0);
  EXPECT_EQ(sum({.pair = {1, 2}, .more = {3, 4}, .scaler = {2, 3}, .finish = negate}), -48);
}

struct Options {
  bool doubled = false;
  int shift = 0;
};

TEST_P(Launch, CompilesOnlyForNewComptimeState) {
  unsigned runs = 0;
  const auto scale =
      kernel("scale", [&](Slice<const Vec<int>> in, Slice<Vec<int>> out, I32 factor, Index, Options options) {
        ++runs;
        if_ (absolute_pos() < out.size()) out[absolute_pos()] = in[absolute_pos()] * factor * (options.doubled ? 2 : 1);
      });
  const Buffer<int> x = queue().upload(counting<int>(64));
  const Buffer<int> y = queue().zeros<int>(64);
  // The checker traces at each launch, to compare.
  const auto was_traced = [&] { return std::exchange(runs, 0) > 0; };

  scale.prepare(queue(), {1, 32}, x, y, 1, 0, {});
  EXPECT_TRUE(was_traced());
  EXPECT_EQ(queue().read(y), Values<int>(64));
  scale(queue(), {2, 32}, x.slice(4, 40), y.slice(0, 40), 3, 77, {});
  EXPECT_EQ(was_traced(), on_check());
  EXPECT_EQ(queue().read(y)[39], 129);

  scale.launch(queue(), {2, 32}, x, y, 1, 0, {.doubled = true});
  EXPECT_TRUE(was_traced());
  EXPECT_EQ(queue().read(y)[63], 126);
  scale(queue(), {1, 64}, x, y, 1, 0, {});
  EXPECT_TRUE(was_traced());
  scale(queue(), {1, 32}, vectorized(x, 2), vectorized(y, 2), 1, 0, {});
  EXPECT_TRUE(was_traced());
  scale(queue(), {2, 32}, x, y, 1, 1LL << 31, {});
  EXPECT_TRUE(was_traced());
  scale(queue(), {2, 32}, x, x, 5, 0, {});
  EXPECT_TRUE(was_traced());
  EXPECT_EQ(queue().read(x)[63], 315);
}

template <class T>
void halve(Slice<T> values) {
  values[unit_pos()] /= 2;
}

TEST_P(Launch, ChoosesATypeAtRunTime) {
  const auto half_of_three = [&](DType type) {
    return with_type<int, float, double>(type, [&]<class T>() {
      const Buffer<T> x = queue().upload(Values<T>{3});
      prepare<halve<T>>(queue(), {1, 1}, x);
      launch<halve<T>>(queue(), {1, 1}, x);
      return static_cast<double>(queue().read(x)[0]);
    });
  };
  EXPECT_EQ(half_of_three(DType::I32), 1);
  EXPECT_EQ(half_of_three(DType::F64), 1.5);
}

TEST_P(Launch, TakesACapturelessLambda) {
  static constexpr auto fill = [](Slice<long long> out, I64 value) { out[unit_pos()] = value; };
  const auto x = queue().zeros<std::int64_t>(2);
  launch<fill>(queue(), {1, 2}, x, -5);
  EXPECT_EQ(queue().read(x), (Values<std::int64_t>{-5, -5}));
}

TEST(Launches, OnTheCheckerFindACaptureThatChanged) {
  const Queue queue(Device::open("check"));
  int captured = 1;
  const auto store = kernel("store", [&](Slice<int> out) { out[0] = captured; });
  const Buffer<int> x = queue.zeros<int>(1);
  store(queue, {1, 1}, x);
  captured = 2;
  EXPECT_ERROR("store traces differently", store(queue, {1, 1}, x));
}

TEST_P(Launch, ARefusedKernelFailsEachTimeAndRunsNothing) {
  const Buffer<int> x = queue().zeros<int>(1);
  const auto bad = kernel("bad", [](Slice<int> out) {
    out[0] = 1;
    out[0] = sqrt(out[0]);
  });
  for (int attempt = 0; attempt < 3; ++attempt) EXPECT_ERROR("sqrt takes floats", bad(queue(), {1, 1}, x));
  EXPECT_EQ(queue().read(x), Values<int>{0});
}

}  // namespace
