#include <cubist/ops/pool.hpp>

#include <cmath>

#include "ops/common.hpp"
#include "ops/support.hpp"
#include "pool_examples.inc"

namespace {

using namespace cubist::test;

DEVICE_SUITE(Pooling);

/// The coordinates that each result along an axis takes. One of -1 stands for padding that counts.
using Taps = std::vector<std::vector<std::int64_t>>;

Taps sliding(std::int64_t in, const ops::Pooling& p, std::size_t i) {
  const std::int64_t span = (p.window[i] - 1) * p.dilation[i] + 1, end = in + p.padding[i];
  Taps taps;
  for (std::int64_t start = -p.padding[i]; start < in && start + span < end + (p.ceil_mode ? p.stride[i] : 1);
       start += p.stride[i]) {
    taps.emplace_back();
    for (std::int64_t at = start; at < std::min(start + span, end); at += p.dilation[i]) {
      if (at >= 0 && at < in) {
        taps.back().push_back(at);
      } else if (p.count_padding) {
        taps.back().push_back(-1);
      }
    }
  }
  return taps;
}

Taps adaptive(std::int64_t in, std::int64_t out) {
  Taps taps(out);
  for (std::int64_t i = 0; i < out; ++i) {
    for (std::int64_t at = i * in / out; at * out < (i + 1) * in; ++at) taps[i].push_back(at);
  }
  return taps;
}

HostTensor pooled_along(const HostTensor& x, std::size_t axis, const Taps& taps, bool is_max) {
  Dims shape = x.shape;
  shape[axis] = std::ssize(taps);
  std::int64_t inner = 1;
  for (std::size_t i = axis + 1; i < shape.size(); ++i) inner *= shape[i];
  HostTensor result(shape);
  for (std::int64_t i = 0; i < std::ssize(result.values); ++i) {
    const std::vector<std::int64_t>& window = taps[i / inner % shape[axis]];
    const double* line = &x.values[i / inner / shape[axis] * x.shape[axis] * inner + i % inner];
    double whole = is_max ? -INFINITY : 0;
    for (const std::int64_t at : window) {
      if (at < 0) continue;
      const double value = line[at * inner];
      whole = !is_max ? whole + value : std::isnan(value) || value > whole ? value : whole;
    }
    result.values[i] = is_max ? whole : whole / static_cast<double>(window.size());
  }
  return result;
}

HostTensor pooled(HostTensor x, const ops::Pooling& p, bool is_max) {
  for (std::size_t i = 0, axis = x.shape.size() - p.window.size(); i < p.window.size(); ++i, ++axis) {
    x = pooled_along(x, axis, sliding(x.shape[axis], p, i), is_max);
  }
  return x;
}

HostTensor pooled(HostTensor x, const Dims& extents, bool is_max) {
  for (std::size_t i = 0, axis = x.shape.size() - extents.size(); i < extents.size(); ++i, ++axis) {
    x = pooled_along(x, axis, adaptive(x.shape[axis], extents[i]), is_max);
  }
  return x;
}

AnyTensor channels_last(const Queue& q, const AnyTensor& x) {
  Dims there{0}, back{0, x.rank() - 1};
  for (std::size_t axis = 2; axis < x.rank(); ++axis) {
    there.push_back(static_cast<std::int64_t>(axis));
    back.push_back(static_cast<std::int64_t>(axis) - 1);
  }
  there.push_back(1);
  return ops::evaluate(q, x.permuted(there)).permuted(back);
}

AnyTensor run(const Queue& q, bool is_max, const AnyTensor& x, const ops::Pooling& p) {
  return is_max ? ops::max_pool(q, x, p) : ops::average_pool(q, x, p);
}
AnyTensor run(const Queue& q, bool is_max, const AnyTensor& x, const Dims& extents) {
  return is_max ? ops::adaptive_max_pool(q, x, extents) : ops::adaptive_average_pool(q, x, extents);
}
void run(const Queue& q, bool is_max, const AnyTensor& x, const ops::Pooling& p, const AnyTensor& out) {
  is_max ? ops::max_pool(q, x, p, out) : ops::average_pool(q, x, p, out);
}
void run(const Queue& q, bool is_max, const AnyTensor& x, const Dims& extents, const AnyTensor& out) {
  is_max ? ops::adaptive_max_pool(q, x, extents, out) : ops::adaptive_average_pool(q, x, extents, out);
}

/// Pools random values of a random type: channels first, channels last, or in random layouts.
void try_case(const Queue& q, Cases& c, const Dims& shape, const auto& windows, bool gpu_shaped) {
  const ops::ForceShape shaped(gpu_shaped);
  const bool is_max = c.one_in(2);
  DType type = is_max && c.one_in(4) ? c.pick({DType::I8, DType::U8, DType::I32, DType::Bool, DType::E4M3})
                                     : c.pick({DType::F32, DType::F32, DType::BF16, DType::F16, DType::F64});
  if (!supports(q, type)) type = DType::F32;
  HostTensor values = c.values(shape, -9, ops::is_unsigned(type) ? 99 : 3);
  if (c.one_in(3)) values.values[c.integer(0, std::ssize(values.values) - 1)] = NAN;
  const Tolerance tolerance =
      is_max ? Tolerance{} : Tolerance{.ulps = 1, .absolute = type == DType::F64 ? 1e-13 : 2e-5};
  const std::int64_t layout = c.integer(0, 2);
  const Placed in = layout == 0 ? c.input(q, values, type) : c.input(q, values, type, Arrangement::Contiguous);
  SCOPED_TRACE(in.text() + (is_max ? " max" : " average") + " layout " + std::to_string(layout));
  const HostTensor expected = pooled(in.values, windows, is_max);
  if (layout == 0) {
    const Placed out = c.output(q, expected.shape, type);
    run(q, is_max, in.tensor, windows, out.tensor);
    EXPECT_TRUE(matches(q, out, expected, tolerance)) << out.text();
  } else {
    EXPECT_TRUE(matches(q, run(q, is_max, layout == 1 ? in.tensor : channels_last(q, in.tensor), windows), expected,
                        tolerance));
  }
}

Dims batch(Cases& c) { return {c.integer(1, 2), c.pick({1, 3, 4, 8, 16, 19})}; }

TEST_P(Pooling, SlidingWindowsMatchTheReference) {
  for (int round = 0; round < (takes_a_sample() ? 10 : on_check() ? 200 : 40); ++round) {
    Cases c(10000 * seed() + round);
    const std::int64_t rank = c.pick({1, 2, 2, 3});
    const bool is_large = rank < 3 && c.one_in(4);
    Dims shape = batch(c);
    ops::Pooling p{.ceil_mode = c.one_in(3), .count_padding = c.one_in(2)};
    for (int axis = 0; axis < rank; ++axis) {
      const std::int64_t window = is_large ? c.integer(7, rank == 1 ? 90 : 11) : c.integer(1, 7 - rank - rank / 3);
      const std::int64_t dilation = c.pick({1, 1, 1, 2, 3}), span = (window - 1) * dilation + 1;
      p.window.push_back(window);
      p.dilation.push_back(dilation);
      p.stride.push_back(c.pick<std::int64_t>({1, 1, 2, 2, 3, window}));
      p.padding.push_back(c.pick<std::int64_t>({0, (span - 1) / 2, c.integer(0, span - 1)}));
      const std::int64_t extent =
          std::max<std::int64_t>(span - 2 * p.padding[axis], 1) + c.integer(0, 40 / rank / rank);
      shape.push_back(c.one_in(2) && axis + 1 == rank ? (extent + 7) / 8 * 8 : extent);
    }
    SCOPED_TRACE("round " + std::to_string(round) + ": " + p.window.text() + p.stride.text() + p.padding.text() +
                 p.dilation.text());
    try_case(queue(), c, shape, p, c.one_in(2));
  }
}

// A GPU's tiles grow only when there are many.
TEST_P(Pooling, LargeTensorsMatchTheReference) {
  const std::int64_t images = properties().is_gpu ? 300 : 5;
  for (int round = 0; round < (on_check() ? 12 : 3); ++round) {
    Cases c(10000 * seed() + 1000 + round);
    const std::int64_t window = c.pick({2, 3, 3, 5}), stride = c.pick({1, 1, 2});
    const ops::Pooling p{{window, window}, {stride, stride}, {window / 2, window / 2},
                         {1, 1},           c.one_in(4),      c.one_in(2)};
    SCOPED_TRACE(round);
    try_case(queue(), c, {images * stride, 8, c.pick({30, 32}), c.pick({31, 32, 32})}, p, true);
  }
}

TEST_P(Pooling, AdaptiveWindowsMatchTheReference) {
  for (int round = 0; round < (takes_a_sample() ? 6 : on_check() ? 60 : 24); ++round) {
    Cases c(10000 * seed() + 2000 + round);
    const std::int64_t rank = c.integer(1, 3);
    Dims shape = batch(c), extents;
    for (int axis = 0; axis < rank; ++axis) {
      extents.push_back(c.pick({1, 1, 2, 3, 7}));
      const std::int64_t extent = c.integer(1, rank == 1 ? 700 : rank == 2 ? 40 : 9);
      shape.push_back(c.one_in(3) ? ops::ceil_div(extent, extents[axis]) * extents[axis] : extent);
    }
    SCOPED_TRACE("round " + std::to_string(round) + ": " + extents.text());
    try_case(queue(), c, shape, extents, c.one_in(2));
  }
}

TEST_P(Pooling, GivesKnownValues) {
  const Queue& q = queue();
  const Tensor<float> x = ops::upload(q, std::vector<float>{-1, -2, -3, -4, -5}, {5});
  EXPECT_EQ(ops::read(q, ops::max_pool(q, x, {.window = {2}, .padding = {1}})), (std::vector<float>{-1, -2, -4}));
  EXPECT_EQ(ops::read(q, ops::average_pool(q, x, {.window = {2}, .padding = {1}})),
            (std::vector<float>{-0.5, -2.5, -4.5}));
  EXPECT_EQ(ops::read(q, ops::average_pool(q, x, {.window = {2}, .ceil_mode = true})),
            (std::vector<float>{-1.5, -3.5, -5}));
  EXPECT_EQ(ops::read(q, ops::adaptive_average_pool(q, x, {2})), (std::vector<float>{-2, -4}));
  EXPECT_EQ(ops::max_pool(q, ops::empty<float>(q, {0, 4}), {.window = {2}}).shape(), Dims({0, 2}));

  ops::max_pool(q, x.flipped(0), {.window = {3}, .stride = {1}, .padding = {1}}, x);
  EXPECT_EQ(ops::read(q, x), (std::vector<float>{-4, -3, -2, -1, -1}));
}

TEST_P(Pooling, TheGuidesExampleRuns) {
  const AnyTensor nhwc = upload(queue(), Cases(1).values({2, 8, 6, 8}), DType::BF16);
  const HostTensor halved = pooled(read(queue(), nhwc.permuted({0, 3, 1, 2})), {{3, 3}, {2, 2}, {1, 1}, {1, 1}}, true);
  EXPECT_TRUE(
      matches(queue(), image_features(queue(), nhwc.as<bf16>()), pooled(halved, Dims{1, 1}, false), {.ulps = 1}));
  EXPECT_EQ(ops::max_pool(queue(), nhwc.permuted({0, 3, 1, 2}), {.window = {2, 2}}).strides(), Dims({96, 1, 24, 8}));
}

TEST(PoolingMistakes, AreNamed) {
  const Queue q(Device::open("check"));
  const Tensor<float> x = ops::zeros<float>(q, {4, 6});
  EXPECT_EQ(ops::pooled_shape({4, 6}, {.window = {3, 3}, .stride = {2}, .ceil_mode = true}), Dims({2, 3}));
  EXPECT_ERROR("max_pool: [2, 2, 2] must have an entry for each of one or more last axes of [4, 6]",
               ops::max_pool(q, x, {.window = {2, 2, 2}}));
  EXPECT_ERROR("the stride [1, 2] does not go with the window [2]",
               ops::max_pool(q, x, {.window = {2}, .stride = {1, 2}}));
  EXPECT_ERROR("the window [2, 0] is not from 1 to 2^31 - 1", ops::max_pool(q, x, {.window = {2, 0}}));
  EXPECT_ERROR("a padding of 2 would fill a window that spans 2", ops::max_pool(q, x, {.window = {2}, .padding = {2}}));
  EXPECT_ERROR("average_pool: a window that spans 7 does not fit axis 1 of [4, 6] with a padding of 0",
               ops::average_pool(q, x, {.window = {3}, .dilation = {3}}));
  EXPECT_ERROR("shape [4, 6] cannot be pooled to the extents [-1]", ops::adaptive_max_pool(q, x, {-1}));
  EXPECT_ERROR("shape [4, 0] cannot be pooled to the extents [1]", ops::adaptive_max_pool(q, x.sliced(1, 0, 0), {1}));
  EXPECT_ERROR("the elements must be floats, not i32", ops::adaptive_average_pool(q, ops::zeros<int>(q, {2}), {1}));
  EXPECT_ERROR("the elements must be real, not c32", ops::adaptive_max_pool(q, ops::zeros<c32>(q, {2}), {1}));
  EXPECT_ERROR("max_pool: the output has the shape [4, 6], not [4, 3]", ops::max_pool(q, x, {.window = {2}}, x));
}

}  // namespace
