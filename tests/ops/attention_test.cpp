#include <cubist/ops/attention.hpp>

#include <cmath>

#include "attention_examples.inc"
#include "ops/common.hpp"
#include "ops/support.hpp"

namespace {

using namespace cubist::test;

DEVICE_SUITE(Attention);

constexpr double infinity = INFINITY;

struct Sizes {
  std::int64_t batch = 1, key_heads = 1, group = 1, queries = 1, keys = 1, size = 16, value_size = size;
};

enum class Mask : std::uint8_t { None, Bools, Floats, Padding };

struct Case {
  Sizes sizes;
  DType type = DType::F32;
  bool causal = false;
  Mask mask = Mask::None;
  bool counts = false;
  bool function = false;
  std::optional<double> scale{};
  std::optional<Arrangement> arrangement = Arrangement::Contiguous;
};

/// Uses each field of `Scores`.
Vec<float> bent(const ops::Scores& s) {
  const Vec<float> bias = s.table[s.head] * cast<float>((s.position + 2 * s.key + s.batch + 3000) % 5);
  return select((s.query + s.key) % 7 == 3, -INFINITY, 4 * tanh(s.values / 4) + bias);
}

/// `score(dot product, batch, head, query, key)` gives each score, for the first `count(batch)` keys.
template <class Count, class Score>
HostTensor reference(const HostTensor& queries, const HostTensor& keys, const HostTensor& values, Count count,
                     Score score) {
  const std::int64_t heads = queries.shape[1], length = queries.shape[2], size = queries.shape[3],
                     width = values.shape[3];
  HostTensor out({queries.shape[0], heads, length, width});
  for (std::int64_t row = 0; row < queries.shape[0] * heads * length; ++row) {
    const std::int64_t batch = row / length / heads, head = row / length % heads;
    const std::int64_t first_key = row / length / (heads / keys.shape[1]) * keys.shape[2];
    std::vector<double> scores;
    double peak = -infinity, total = 0;
    for (std::int64_t key = 0; key < count(batch); ++key) {
      const double *a = &queries.values[row * size], *b = &keys.values[(first_key + key) * size];
      double sum = 0;
      for (std::int64_t i = 0; i < size; ++i) sum += a[i] * b[i];
      peak = std::max(peak, scores.emplace_back(score(sum, batch, head, row % length, key)));
    }
    if (peak == -infinity) continue;
    for (double& each : scores) total += each = std::exp(each - peak);
    for (std::int64_t key = 0; key < count(batch); ++key) {
      double* to = &out.values[row * width];
      const double *from = &values.values[(first_key + key) * width], weight = scores[key] / total;
      for (std::int64_t i = 0; i < width; ++i) to[i] += weight * from[i];
    }
  }
  return out;
}

/// For values of at most 2. Matrix units round each weight to the type, and the others are good to 1e-5.
Tolerance tolerance_for(DType type) { return {.ulps = 1, .absolute = 2e-5 + epsilon(type)}; }

void check(const Queue& q, Cases& cases, const Case& c) {
  const Sizes& n = c.sizes;
  const std::int64_t heads = n.key_heads * n.group;
  const auto place = [&](const HostTensor& values, DType type) {
    return c.arrangement ? cases.input(q, values, type, *c.arrangement) : cases.input(q, values, type);
  };
  ops::AttentionOptions options{.scale = c.scale, .causal = c.causal};
  HostTensor counts({n.batch}, double(n.keys)), mask;
  HostTensor key_values = cases.values({n.batch, n.key_heads, n.keys, n.size});
  HostTensor value_values = cases.values({n.batch, n.key_heads, n.keys, n.value_size});
  if (c.counts) {
    const Placed given = place(cases.integers({n.batch}, -1, n.keys + 2), DType::I32);
    options.key_counts = given.tensor;
    counts = given.values;
  }
  const auto count = [&](std::int64_t batch) {
    return std::clamp<std::int64_t>(std::int64_t(counts.values[batch]), 0, n.keys);
  };
  if (c.counts && c.arrangement) {
    for (HostTensor* cache : {&key_values, &value_values}) {
      for (std::int64_t i = 0; i < std::ssize(cache->values); ++i) {
        const std::int64_t row = i / cache->shape[3];
        if (row % n.keys >= count(row / n.keys / n.key_heads)) cache->values[i] = NAN;
      }
    }
  }
  const Placed queries = place(cases.values({n.batch, heads, n.queries, n.size}), c.type);
  const Placed keys = place(key_values, c.type), values = place(value_values, c.type);
  if (c.mask != Mask::None) {
    const Dims shape = c.mask == Mask::Padding ? Dims{n.batch, 1, 1, n.keys} : Dims{heads, n.queries, n.keys};
    HostTensor drawn = cases.integers(shape, 0, 2);
    if (c.mask != Mask::Padding) std::fill_n(drawn.values.begin(), n.keys, 0);  // One query sees nothing.
    if (c.mask == Mask::Floats) std::ranges::replace(drawn.values, 0, -infinity);
    const Placed given = place(drawn, c.mask == Mask::Floats ? c.type : DType::Bool);
    options.mask = given.tensor;
    mask = given.values.broadcast({n.batch, heads, n.queries, n.keys});
  }
  const HostTensor slopes = cases.values({heads}).rounded(DType::F32);
  if (c.function) {
    options.score = bent;
    options.table = upload(q, slopes, DType::F32).as<float>().buffer();
  }
  const Dims shape{n.batch, heads, n.queries, n.value_size};
  const Placed out = c.arrangement ? cases.output(q, shape, c.type, *c.arrangement) : cases.output(q, shape, c.type);
  SCOPED_TRACE(queries.text() + "\n" + keys.text() + "\n" + values.text() + "\n" + out.text());
  ops::attention(q, queries, keys, values, options, out);

  const auto score = [&](double sum, std::int64_t batch, std::int64_t head, std::int64_t query, std::int64_t key) {
    const std::int64_t position = query + count(batch) - n.queries;
    if ((c.causal && key > position) || (c.function && (query + key) % 7 == 3)) return -infinity;
    sum *= c.scale.value_or(1 / std::sqrt(n.size));
    if (c.function)
      sum = 4 * std::tanh(sum / 4) + slopes.values[head] * double((position + 2 * key + batch + 3000) % 5);
    if (c.mask == Mask::None) return sum;
    const double given = mask.values[((batch * heads + head) * n.queries + query) * n.keys + key];
    return c.mask == Mask::Floats ? sum + given : given != 0 ? sum : -infinity;
  };
  EXPECT_TRUE(
      matches(q, out, reference(queries.values, keys.values, values.values, count, score), tolerance_for(c.type)));
}

void check_all(const Queue& q, bool takes_a_sample, std::span<const Case> all) {
  in_each_shape(q, [&] {
    Cases cases(seed());
    for (std::size_t i = 0; i < all.size(); i += takes_a_sample ? 4 : 1) {
      SCOPED_TRACE("case " + std::to_string(i));
      check(q, cases, all[i]);
    }
  });
}

TEST_P(Attention, ManyQueries) {
  const Case all[] = {
      {.sizes = {.key_heads = 2, .queries = 37, .keys = 101}, .causal = true},
      {.sizes = {.batch = 2, .group = 2, .queries = 9, .keys = 40},
       .mask = Mask::Bools,
       .counts = true,
       .function = true},
      {.sizes = {.queries = 40, .keys = 7, .size = 5, .value_size = 19}, .type = DType::F16, .causal = true},
      {.sizes = {.queries = 18, .keys = 20, .size = 256}, .mask = Mask::Floats, .scale = -0.03},
  };
  check_all(queue(), takes_a_sample(), all);
}

TEST_P(Attention, FewQueries) {
  const Case all[] = {
      {.sizes = {.keys = 1100, .size = 64}, .counts = true},
      {.sizes = {.batch = 2, .key_heads = 2, .group = 3, .keys = 33, .size = 24},
       .type = DType::BF16,
       .mask = Mask::Padding},
      {.sizes = {.queries = 2, .keys = 600, .size = 3, .value_size = 40}, .causal = true, .function = true},
      {.sizes = {.keys = 9, .size = 256}, .type = DType::F16, .mask = Mask::Bools},
  };
  check_all(queue(), takes_a_sample(), all);
}

TEST_P(Attention, OnMatrixUnits) {
  if (!features().matrix.contains(DType::F16)) GTEST_SKIP() << GetParam() << " has no matrix units";
  using enum DType;
  const Case all[] = {
      // Where there are warpgroups, they take these.
      {.sizes = {.group = 2, .queries = 130, .keys = 300, .size = 72}, .type = BF16, .causal = true},
      {.sizes = {.batch = 2, .queries = 380, .keys = 140, .size = 8}, .type = F16, .causal = true},
      {.sizes = {.key_heads = 2, .queries = 70, .keys = 390, .size = 32}, .type = F16},
      {.sizes = {.queries = 65, .keys = 150, .size = 16}, .type = F16, .mask = Mask::Floats, .function = true},
      {.sizes = {.queries = 66, .keys = 70, .size = 256, .value_size = 136}, .type = BF16},
      // Planes take these.
      {.sizes = {.batch = 2, .group = 2, .queries = 70, .keys = 200, .size = 32},
       .type = F16,
       .causal = true,
       .counts = true},
      {.sizes = {.group = 8, .keys = 600, .size = 40}, .type = BF16, .mask = Mask::Padding},
      {.sizes = {.queries = 70, .keys = 90, .size = 17},
       .type = F16,
       .function = true,
       .arrangement = Arrangement::Mixed},
      {.sizes = {.queries = 20, .keys = 70, .size = 256}, .type = F16, .mask = Mask::Bools},
  };
  const ops::ForceShape gpu_shaped(true);
  Cases cases(seed());
  for (const Case& c : all) check(queue(), cases, c);
}

TEST_P(Attention, DrawnCases) {
  const bool is_hardware = properties().is_gpu && !takes_a_sample();
  const std::int64_t longest = is_hardware ? 400 : on_check() ? 24 : 120;
  Cases draw(seed() + 1);
  std::vector<Case> all(is_hardware ? 24 : takes_a_sample() ? 1 : 4);
  for (Case& c : all) {
    c.sizes = {.batch = draw.integer(1, 2),
               .key_heads = draw.integer(1, 2),
               .group = draw.integer(1, 3),
               .queries = draw.integer(1, draw.one_in(3) ? 4 : longest / 2),
               .keys = draw.integer(1, longest),
               .size = draw.one_in(2) ? draw.integer(1, 40) : 8 * draw.integer(1, is_hardware ? 32 : 6)};
    if (draw.one_in(3)) c.sizes.value_size = draw.integer(1, 70);
    c.type = draw.pick({DType::F32, DType::F16, DType::BF16});
    c.causal = draw.one_in(2);
    c.mask = draw.pick({Mask::None, Mask::None, Mask::None, Mask::Bools, Mask::Floats, Mask::Padding});
    c.counts = draw.one_in(3);
    c.function = draw.one_in(4);
    if (takes_a_sample()) c.sizes.size = c.sizes.value_size = draw.integer(1, 4);
    if (!is_hardware || draw.one_in(2)) c.arrangement.reset();
  }
  check_all(queue(), takes_a_sample(), all);
}

TEST_P(Attention, KeepsExtremeScores) {
  const Queue& q = queue();
  const auto column = [&](std::vector<double> values) { return upload(q, {{values.size(), 1}, values}, DType::F32); };
  const AnyTensor keys = column({1, 2, -1}), values = column({3, 5, 10});
  for (const std::int64_t copies : {1, 8}) {
    if (copies > 1 && ops::is_gpu_shaped(q.device())) break;  // Only a CPU has another kernel for those.
    const auto attend = [&](double query, const ops::AttentionOptions& options = {}) {
      return ops::attention(q, upload(q, HostTensor({copies, 1}, query), DType::F32), keys, values, options);
    };
    EXPECT_TRUE(matches(q, attend(1e30), HostTensor({copies, 1}, 5)));
    EXPECT_TRUE(matches(q, attend(-1e30), HostTensor({copies, 1}, 10)));
    EXPECT_TRUE(matches(q, attend(NAN), HostTensor({copies, 1}, NAN)));
    // The lowest float is a score like any other, and swamps the products.
    const AnyTensor lowest = upload(q, HostTensor({3}, std::numeric_limits<float>::lowest()), DType::F32);
    EXPECT_TRUE(matches(q, attend(1, {.mask = lowest}), HostTensor({copies, 1}, 6), {.ulps = 2}));
  }
}

TEST_P(Attention, TakesEmptyTensors) {
  const Queue& q = queue();
  const Tensor<float> none = ops::empty<float>(q, {2, 0, 4}), some = ops::zeros<float>(q, {2, 3, 4});
  EXPECT_EQ(ops::attention(q, none, some, some).shape(), (Dims{2, 0, 4}));
  EXPECT_TRUE(matches(q, ops::attention(q, some, none, none), HostTensor({2, 3, 4})));
}

TEST_P(Attention, WritesOverAnInput) {
  const Queue& q = queue();
  const AnyTensor x = upload(q, Cases(3).values({2, 40, 16}), DType::F32);
  const HostTensor expected = read(q, ops::attention(q, x, x, x, {.causal = true}));
  ops::attention(q, x, x, x, {.causal = true}, x);
  EXPECT_TRUE(matches(q, x, expected));
}

TEST_P(Attention, ReplaysAsACacheFills) {
  const Queue& q = queue();
  Cases cases(4);
  const HostTensor query = cases.values({1, 1, 1, 64}), cache = cases.values({1, 1, 1100, 64});
  const Tensor<float> keys = upload(q, cache, DType::F32).as<float>(), out = ops::empty<float>(q, query.shape);
  const Tensor<int> length = ops::empty<int>(q, {1});
  const Graph step = decoding_step(q, upload(q, query, DType::F32).as<float>(), keys, keys, length, out);
  for (const int count : {0, 1, 300}) {
    q.write(length.buffer(), std::array{count});
    q.replay(step);
    const HostTensor expected =
        reference(query, cache, cache, [&](auto) { return count; }, [](double sum, auto...) { return sum / 8; });
    EXPECT_TRUE(matches(q, out, expected, tolerance_for(DType::F32)));
  }
}

TEST(AttentionGuide, ExamplesWork) {
  const Queue q(Device::open("cpu"));
  // With equal keys, each causal query gives the mean of the values so far.
  const HostTensor projected({1, 2, 3, 1, 1}, {7, 1, 2, 9, 1, 4});
  EXPECT_TRUE(matches(q, self_attention(q, upload(q, projected, DType::BF16).as<bf16>()), {{1, 1, 2, 1}, {2, 3}}));
  // A slope of -1 makes up for the first key's lower product.
  const Tensor<float> x = ops::upload(q, std::vector<float>{0, 1}, {2, 1});
  EXPECT_TRUE(matches(q, local_attention(q, x, q.upload(std::vector<float>{-1})), {{2, 1}, {0, 0.5}}, {.ulps = 2}));
}

TEST(AttentionErrors, NameTheCause) {
  const Queue q(Device::open("check"));
  const auto of = [&](const Dims& shape, DType type = DType::F32) { return ops::empty(q, type, shape); };
  const AnyTensor x = of({2, 4, 3, 8}), wide = of({1, 257}), doubles = of({1, 1}, DType::F64);
  const AnyTensor endless = of({1, 1}).broadcast({1LL << 31, 1});
  EXPECT_ERROR("all f32, not f32, f16 and f32", ops::attention(q, x, of(x.shape(), DType::F16), x));
  EXPECT_ERROR("not f64, f64 and f64", ops::attention(q, doubles, doubles, doubles));
  EXPECT_ERROR(
      "queries of shape [2, 4, 3, 8], keys of shape [3, 8] and values of shape [2, 4, 3, 8] do not fit: all "
      "must have 2, 3 or 4 axes",
      ops::attention(q, x, of({3, 8}), x));
  EXPECT_ERROR("their batches differ", ops::attention(q, of({1, 4, 3, 8}), x, x));
  EXPECT_ERROR("differ in heads or in length", ops::attention(q, x, x, of({2, 4, 5, 8})));
  EXPECT_ERROR("heads must divide", ops::attention(q, of({2, 6, 3, 8}), x, x));
  EXPECT_ERROR("differ in size", ops::attention(q, of({2, 4, 3, 7}), x, x));
  EXPECT_ERROR("size is from 1 to 256", ops::attention(q, wide, wide, wide));
  EXPECT_ERROR("may pass 2^30", ops::attention(q, of({1, 1}), endless, endless));
  EXPECT_ERROR("the scale inf is out of range", ops::attention(q, x, x, x, {.scale = infinity}));
  EXPECT_ERROR("bools or floats, not i32", ops::attention(q, x, x, x, {.mask = of({3, 3}, DType::I32)}));
  EXPECT_ERROR("a mask of shape [3, 2] cannot be broadcast to [2, 4, 3, 3]",
               ops::attention(q, x, x, x, {.mask = of({3, 2})}));
  EXPECT_ERROR("key counts are integers, not f32", ops::attention(q, x, x, x, {.key_counts = of({2})}));
  EXPECT_ERROR("key counts of shape [3] cannot", ops::attention(q, x, x, x, {.key_counts = of({3}, DType::I32)}));
  EXPECT_ERROR("the output has the shape [2, 4, 3, 7]", ops::attention(q, x, x, x, {}, of({2, 4, 3, 7})));
}

}  // namespace
