#include <cubist/ops.hpp>

#include "compact_examples.inc"
#include "rows.hpp"

namespace {

using namespace cubist::test;

DEVICE_SUITE(Compact);
DEVICE_SUITE(Histogram);

TEST_P(Compact, ValuesAndCoordinatesInAnyLayout) {
  SKIP_WITHOUT(int64);
  const Queue& q = queue();
  for (int round = 0; round < (takes_a_sample() ? 1 : 5); ++round) {
    Cases c(100 * seed() + round);
    const Dims shape = round == 0 ? Dims{20001} : c.shape(c.integer(1, 3), 9000);
    const Placed values = c.input(q, c.values(shape), c.pick({DType::F32, DType::F16, DType::I8}));
    const Placed mask =
        c.input(q, c.integers(shape, 0, c.integer(1, 3)), c.pick({DType::Bool, DType::F32, DType::I16}));
    std::vector<double> kept, coordinates;
    for (std::size_t i = 0; i < mask.values.size(); ++i) {
      if (mask.values.values[i] == 0) continue;
      kept.push_back(values.values.values[i]);
      for (const std::int64_t at : mask.values.coordinates(i)) coordinates.push_back(static_cast<double>(at));
    }
    SCOPED_TRACE(values.text() + ", " + mask.text());
    in_each_shape(q, [&] {
      EXPECT_TRUE(matches(q, ops::compact(q, values.tensor, mask.tensor), {{kept.size()}, kept}));
      EXPECT_TRUE(matches(q, ops::nonzero(q, mask.tensor), {{kept.size(), shape.size()}, coordinates}));
    });
  }
}

TEST_P(Compact, LeavesTheCountOnTheDevice) {
  const Queue& q = queue();
  Cases c(1);
  const AnyTensor x = upload(q, {{2, 3}, {0, 5, 6, 0, 0, 7}}, DType::I32);
  const Tensor<int> count = ops::empty<int>(q, {});
  in_each_shape(q, [&] {
    const Placed two = c.output(q, {2}, DType::F32, Arrangement::Stepped);
    q.replay(q.capture([&] { ops::compact(q, x, x, two, count); }));
    EXPECT_TRUE(matches(q, two, {{2}, {5, 6}}));
    EXPECT_EQ(ops::read(q, count)[0], 3);

    const AnyTensor roomy = upload(q, HostTensor({4, 2}, 9), DType::I32);
    ops::nonzero(q, x, roomy, count);
    EXPECT_TRUE(matches(q, roomy, {{4, 2}, {0, 1, 0, 2, 1, 2, 9, 9}}));

    const AnyTensor same = upload(q, {{4}, {0, 1, 0, 2}}, DType::I32);
    ops::compact(q, same, same, same, count);
    EXPECT_TRUE(matches(q, same, {{4}, {1, 2, 0, 2}}));
  });
  ops::nonzero(q, x.sliced(0, 0, 0), ops::empty(q, DType::I32, {1, 2}), count);
  EXPECT_EQ(ops::read(q, count)[0], 0);
}

TEST_P(Compact, EmptyAndBadInput) {
  const Queue& q = queue();
  const AnyTensor x = ops::zeros(q, DType::I32, {200});
  const AnyTensor count = ops::empty(q, DType::I32, {1});
  EXPECT_EQ(ops::compact(q, x, x).shape(), (Dims{0}));
  EXPECT_EQ(ops::nonzero(q, ops::empty(q, DType::F32, {3, 0})).shape(), (Dims{0, 2}));
  EXPECT_ERROR("the shapes [200] and [3] do not broadcast", ops::compact(q, x, x.sliced(0, 0, 3)));
  EXPECT_ERROR("the count is one integer, not a tensor of shape [200]", ops::compact(q, x, x, count, x));
  EXPECT_ERROR("an output of i8 cannot hold the integers up to 200",
               ops::compact(q, x, x, x, ops::empty(q, DType::I8, {})));
  EXPECT_ERROR("nonzero: the output has the shape [200], not [200, 1]", ops::nonzero(q, x, x, count));
  EXPECT_ERROR("compact: the two outputs overlap", ops::compact(q, x, x, count, count));
}

TEST_P(Histogram, CountsInAnyLayout) {
  const Queue& q = queue();
  Cases c(2);
  for (const std::int64_t bins : {1, 300, 16, 70000}) {
    const Dims shape = bins == 300 ? Dims{20003} : c.shape(3, 3000);
    const Placed numbers = c.input(q, c.integers(shape, -3, bins + 2), bins < 100 ? DType::I8 : DType::I32);
    HostTensor expected({bins});
    for (const double x : numbers.values.values) {
      if (x >= 0 && x < static_cast<double>(bins)) ++expected.values[static_cast<std::size_t>(x)];
    }
    HostTensor middles = numbers.values;
    for (double& x : middles.values) x = (x + 0.5) / 4 - 1;
    const Placed reals = c.input(q, middles, DType::F32, Arrangement::Mixed);
    SCOPED_TRACE(numbers.text());
    in_each_shape(q, [&] {
      const Placed counts = c.output(q, {bins}, supports(q, DType::I64) ? DType::I64 : DType::I32);
      ops::bincount(q, numbers.tensor, counts);
      EXPECT_TRUE(matches(q, counts, expected));
      const Placed narrow = c.output(q, {bins}, DType::U32);
      ops::histogram(q, reals.tensor, -1, static_cast<double>(bins) / 4 - 1, narrow);
      EXPECT_TRUE(matches(q, narrow, expected));
    });
    if (takes_a_sample() && bins == 300) break;
  }
}

TEST_P(Histogram, HasMoreBinsThanACubeHasRoomFor) {
  if (on_check() || takes_a_sample()) GTEST_SKIP() << "too large";
  constexpr int bins = 70000;
  const AnyTensor counts = ops::empty(queue(), DType::I32, {bins});
  ops::bincount(queue(), ops::Expression::position({9, bins}, {0, 1}), counts);
  EXPECT_TRUE(matches(queue(), counts, HostTensor({bins}, 9)));
}

TEST_P(Histogram, EmptyAndBadInput) {
  const Queue& q = queue();
  const AnyTensor x = ops::zeros(q, DType::F32, {4});
  const AnyTensor counts = upload(q, HostTensor({2}, 7), DType::I32);
  ops::bincount(q, ops::empty(q, DType::I32, {0}), counts);
  EXPECT_TRUE(matches(q, counts, HostTensor({2})));
  EXPECT_ERROR("bincount: it counts integers, not f32", ops::bincount(q, x, 4));
  EXPECT_ERROR("histogram: it counts real numbers, not c32",
               ops::histogram(q, ops::empty(q, DType::C32, {1}), 0, 1, 4));
  EXPECT_ERROR("from 1 to 1 is not a finite, rising range", ops::histogram(q, x, 1, 1, 4));
  EXPECT_ERROR("there are from 0 to 2^31 - 1 bins, not -1", ops::histogram(q, x, 0, 1, -1));
  EXPECT_ERROR("counts are integers of 32 or 64 bits, not f32", ops::histogram(q, x, 0, 1, x));
}

TEST_P(Histogram, TheGuidesExamples) {
  SKIP_WITHOUT(int64);
  const Queue& q = queue();
  const Tensor<float> x = ops::upload(q, std::vector<float>{0, 0.25F, 0.3F, 1, -0.1F, 1.1F, std::nanf("")}, {7});
  EXPECT_EQ(ops::read(q, quarters(q, x)), (std::vector<std::int64_t>{1, 2, 0, 1}));
  EXPECT_EQ(ops::read(q, positives(q, x)), (std::vector<float>{0.25F, 0.3F, 1, 1.1F}));
}

}  // namespace
