#include <cubist/ops/random.hpp>

#include <array>
#include <cmath>
#include <numbers>

#include "ops/common.hpp"
#include "ops/support.hpp"
#include "random_examples.inc"

namespace {

using namespace cubist::test;
using ops::Seed;
using Words = std::array<unsigned, 4>;

DEVICE_SUITE(RandomNumbers);

Words philox_on_host(Words x, std::uint64_t key) {
  for (unsigned round = 0; round < 10; ++round) {
    const std::uint64_t first = 0xD2511F53ULL * x[0], second = 0xCD9E8D57ULL * x[2];
    x = {unsigned(second >> 32) ^ x[1] ^ (unsigned(key) + round * 0x9E3779B9U), unsigned(second),
         unsigned(first >> 32) ^ x[3] ^ (unsigned(key >> 32) + round * 0xBB67AE85U), unsigned(first)};
  }
  return x;
}

unsigned word(Seed seed, std::uint64_t position, std::uint64_t stream = 0) {
  const std::uint64_t group = seed.offset + position / 4;
  return philox_on_host({unsigned(group), unsigned(group >> 32), unsigned(stream), unsigned(stream >> 32)},
                        seed.value)[position % 4];
}

std::uint64_t wide_word(Seed seed, std::uint64_t position) {
  return std::uint64_t{word(seed, position)} << 32 | word(seed, position, 1ULL << 63);
}

double box_muller(double u, double turn, std::uint64_t position) {
  const double angle = 2 * std::numbers::pi * turn;
  return std::sqrt(-2 * std::log(u)) * (position % 2 == 0 ? std::cos(angle) : std::sin(angle));
}

HostTensor generated(const Dims& shape, const std::function<double(std::uint64_t)>& at) {
  HostTensor result(shape);
  for (std::size_t i = 0; i < result.size(); ++i) result.values[i] = at(i);
  return result;
}

/// Its offset carries into the counter's second word.
constexpr Seed awkward{0x123456789abcdef0, 0xfffffffd};

void bare(Slice<const Vec<unsigned>> counters, Slice<const Vec<unsigned>> keys, Slice<Vec<unsigned>> out) {
  out[unit_pos()] = ops::philox(counters[unit_pos()], keys[unit_pos()]);
}

// From the file kat_vectors of Random123.
TEST_P(RandomNumbers, GivesThePublishedAnswers) {
  const Queue& q = queue();
  const std::vector<unsigned> counters{0, 0, 0, 0, ~0U, ~0U, ~0U, ~0U, 0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344};
  const std::vector<unsigned> keys{0, 0, ~0U, ~0U, 0xa4093822, 0x299f31d0};
  const Buffer<unsigned> out = q.empty<unsigned>(12);
  launch<bare>(q, {1, 3}, vectorized(q.upload(counters), 4), vectorized(q.upload(keys), 2), vectorized(out, 4));
  EXPECT_EQ(q.read(out),
            (std::vector<unsigned>{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8, 0x408f276d, 0x41c83b0e, 0xa20bc7c6,
                                   0x6d5451fd, 0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}));
}

TEST_P(RandomNumbers, UniformIsTheSameInEveryLayout) {
  for (int round = 0; round < (takes_a_sample() ? 4 : 16); ++round) {
    Cases c(10000 * seed() + round);
    const ops::ForceShape shaped(round % 2 == 1);
    const DType type = c.pick({DType::F32, DType::F32, DType::F16, DType::BF16});
    const Placed out = c.output(queue(), c.shape(c.integer(0, 3), 3000), type);
    SCOPED_TRACE(out.text());
    ops::uniform(queue(), awkward, -3, 4, out.tensor);
    const float greatest = 4 - 2 * static_cast<float>(epsilon(type));
    const auto expected = [&](std::uint64_t i) {
      return std::min(std::fma(static_cast<float>(word(awkward, i) >> 8) * 0x1p-24F, 7.0F, -3.0F), greatest);
    };
    EXPECT_TRUE(matches(queue(), out, generated(out.tensor.shape(), expected)));
  }
}

TEST_P(RandomNumbers, UniformNeverReachesItsLimit) {
  for (const auto& [low, high] : {std::pair{1.0, 1 + 0x1p-7}, {-1 - 0x1p-7, -1.0}}) {
    EXPECT_TRUE(matches(queue(), ops::uniform(queue(), DType::BF16, {64}, {1}, low, high), HostTensor({64}, low)));
  }
  EXPECT_TRUE(matches(queue(), ops::uniform<f16>(queue(), {64}, {1}, -0x1p-24, 0), HostTensor({64}, -0x1p-24)));
}

TEST_P(RandomNumbers, NormalFollowsItsFormulaWithTheSameBitsEverywhere) {
  const Dims shape{25, on_check() ? 80 : 4000};
  const Tensor<float> numbers = ops::normal(queue(), shape, awkward);
  const auto expected = [](std::uint64_t i) {
    const float u = std::fma(static_cast<float>(word(awkward, i & ~1ULL)), 0x1p-32F, 0x1p-33F);
    return box_muller(u, word(awkward, i | 1) * 0x1p-32, i);
  };
  EXPECT_TRUE(matches(queue(), numbers, generated(shape, expected), {.absolute = 3e-6}));

  const Queue oracle(Device::open("check"));
  const HostTensor bits = read(oracle, ops::normal(oracle, {25, 81}, awkward, 2, 3));
  for (const Arrangement arrangement : {Arrangement::Contiguous, Arrangement::Mixed}) {
    const Placed out = Cases(1).output(queue(), bits.shape, DType::F32, arrangement);
    ops::normal(queue(), awkward, 2, 3, out.tensor);
    EXPECT_TRUE(matches(queue(), out, bits));
  }
}

TEST_P(RandomNumbers, NormalHasItsMoments) {
  const std::vector<float> x = ops::read(queue(), ops::normal({on_check() ? 4000 : 200000}, {5}));
  const auto n = static_cast<double>(x.size());
  std::array<double, 5> moments{};
  for (std::size_t i = 0; i < x.size(); ++i) {
    for (int power = 1; power <= 4; ++power) moments[power] += std::pow(x[i], power) / n;
    moments[0] += x[i] * x[i ^ 1] / n;
  }
  const std::array expected{0.0, 0.0, 1.0, 0.0, 3.0}, variances{2.0, 1.0, 2.0, 15.0, 96.0};
  for (int i = 0; i < 5; ++i) EXPECT_NEAR(moments[i], expected[i], 4 * std::sqrt(variances[i] / n)) << i;
}

TEST_P(RandomNumbers, DoublesTake64Bits) {
  SKIP_WITHOUT(float64);
  SKIP_WITHOUT(int64);
  const auto fraction = [](std::uint64_t i) { return static_cast<double>(wide_word(awkward, i) >> 11) * 0x1p-53; };
  EXPECT_TRUE(matches(queue(), ops::uniform<double>(queue(), {101}, awkward), generated({101}, fraction)));
  const auto expected = [&](std::uint64_t i) {
    return box_muller((static_cast<double>(wide_word(awkward, i & ~1ULL)) + 0.5) * 0x1p-64, fraction(i | 1), i);
  };
  EXPECT_TRUE(matches(queue(), ops::normal<double>(queue(), {100}, awkward), generated({100}, expected), {.ulps = 16}));
}

TEST_P(RandomNumbers, BernoulliComparesEachWord) {
  for (const double p : {0.0, 0.25, 1.0}) {
    const HostTensor expected = generated({9, 40}, [&](std::uint64_t i) { return word(awkward, i) < p * 0x1p32; });
    EXPECT_TRUE(matches(queue(), ops::bernoulli(queue(), {9, 40}, awkward, p), expected));
    EXPECT_TRUE(matches(queue(), ops::bernoulli<f16>(queue(), {9, 40}, awkward, p), expected));
  }
}

TEST_P(RandomNumbers, IntegersScale64Bits) {
  struct Range {
    DType type;
    std::int64_t low, high;
  };
  for (const auto [type, low, high] : {Range{DType::I8, -128, 128},
                                       {DType::I32, 5, 6},
                                       {DType::U32, 1, 3000000001},
                                       {DType::I32, -(1LL << 31), 1LL << 31},
                                       {DType::I64, -7, 1LL << 50}}) {
    if (!supports(queue(), type)) continue;
    const auto expected = [&](std::uint64_t i) {
      const auto step = static_cast<std::int64_t>(__uint128_t{wide_word(awkward, i)} * (high - low) >> 64);
      return static_cast<double>(low + step);
    };
    EXPECT_TRUE(matches(queue(), ops::integers(queue(), type, {300}, awkward, low, high), generated({300}, expected)))
        << low << " to " << high;
  }
}

TEST_P(RandomNumbers, ASeedGoesOnWhereATensorEnded) {
  const std::vector<float> whole = ops::read(queue(), ops::uniform({24}, awkward));
  EXPECT_EQ(ops::read(queue(), ops::uniform({12}, awkward.after(9))), std::vector(whole.begin() + 12, whole.end()));
  EXPECT_EQ(ops::uniform(queue(), {3, 0}, awkward).shape(), Dims({3, 0}));
}

void draw_each(ops::Random seed, Slice<Vec<unsigned>> own, Slice<Vec<float>> normal) {
  auto i = absolute_pos();
  if_ (i >= own.size()) return;
  ops::Random random = seed.stream(i);
  const Vec<unsigned> first = random.bits(1);
  const Vec<unsigned> second = random.bits(6);
  own[i] = concat(first, second, random.bits(1));
  normal[i] = seed.skipped(i).normal();
}

TEST_P(RandomNumbers, KernelsDrawTheSameInAnyGrid) {
  const Queue& q = queue();
  std::vector<unsigned> expected;
  for (unsigned stream = 0; stream < 50; ++stream) {
    for (const int position : {0, 4, 5, 6, 7, 8, 9, 12}) expected.push_back(word(awkward, position, stream));
  }
  for (const unsigned units : {7, 64}) {
    const Buffer<unsigned> own = q.empty<unsigned>(400);
    const Buffer<float> normal = q.empty<float>(200);
    launch<draw_each>(q, cover(50, units), awkward, vectorized(own, 8), vectorized(normal, 4));
    EXPECT_EQ(q.read(own), expected);
    EXPECT_EQ(q.read(normal), ops::read(q, ops::normal({200}, awkward)));
  }
}

TEST_P(RandomNumbers, TheGuidesExamplesRun) {
  const Tensor<bf16> noise = ops::empty<bf16>(queue(), {8});
  EXPECT_EQ(ops::read(queue(), weights_and_noise(queue(), noise)),
            ops::read(queue(), ops::normal({2048}, {42}, 0, 0.02)));
  EXPECT_EQ(ops::read(queue(), noise), ops::read(queue(), ops::uniform<bf16>({8}, {42, 512}, -1, 1)));
  const Buffer<float> ends = queue().empty<float>(200);
  walk(queue(), ends);
  double variance = 0;
  for (const float end : queue().read(ends)) variance += end * end / 200;
  EXPECT_NEAR(variance, 100, 40);
}

TEST(RandomMistakes, AreNamed) {
  const Queue q(Device::open("check"));
  EXPECT_ERROR("uniform: the type must be f16, bf16, flex32, f32 or f64, not i32", ops::uniform<int>({1}, {}));
  EXPECT_ERROR("uniform: no bf16 is from 1 up to 1.001", ops::uniform<bf16>({1}, {}, 1, 1.001));
  EXPECT_ERROR("uniform: the range from 0 to 100000 is not finite in f16", ops::uniform<f16>({1}, {}, 0, 1e5));
  EXPECT_ERROR("uniform: the range from nan to 1 is not finite in f32", ops::uniform({1}, {}, NAN));
  EXPECT_ERROR("the deviation not negative, but they are 0 and -1", ops::normal({1}, {}, 0, -1));
  EXPECT_ERROR("bernoulli: a probability is from 0 to 1, not 1.5", ops::bernoulli({1}, {}, 1.5));
  EXPECT_ERROR("bernoulli: one ue8m0 cannot be 0 or 1", ops::bernoulli<ue8m0>({1}, {}));
  EXPECT_ERROR("integers: f32 is not an integer type", ops::integers<float>({1}, {}, 0, 1));
  EXPECT_ERROR("integers: no integer is from 3 up to 3", ops::integers({1}, {}, 3, 3));
  EXPECT_ERROR("integers: i8 cannot hold each from 0 up to 129", ops::integers<std::int8_t>({1}, {}, 0, 129));
  EXPECT_ERROR("integers: u64 cannot hold each from -1 up to 1", ops::integers<std::uint64_t>({1}, {}, -1, 1));
  EXPECT_ERROR("normal: the elements of an output", ops::normal(q, {}, 0, 1, ops::empty<float>(q, {1}).broadcast({2})));
  EXPECT_ERROR("draws from 1 to 1024 random numbers at once, not 0",
               launch<[](ops::Random random) { random.bits(0); }>(q, {1, 1}, Seed{}));
  EXPECT_ERROR("philox takes a counter of 4 words and a key of 2, not 2 and 2",
               launch<[] { ops::philox(splat(0U, 2), splat(0U, 2)); }>(q, {1, 1}));
}

}  // namespace
