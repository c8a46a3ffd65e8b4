// Runs the examples of docs/language.md.
#include <optional>

#include "run.hpp"

namespace {

#include "guide.inc"

using namespace cubist::test;

DEVICE_SUITE(Guide);

TEST_P(Guide, FirstKernel) { EXPECT_EQ(tripled(queue()), (Values<float>{3, 6, 9, 12})); }

TEST_P(Guide, Vectors) {
  const Buffer<float> sums = queue().empty<float>(4);
  sum_columns(queue(), queue().upload(counting<float>(12)), sums);
  EXPECT_EQ(queue().read(sums), (Values<float>{12, 15, 18, 21}));
}

TEST_P(Guide, ControlFlow) {
  const Buffer<int> a = queue().upload(Values<int>{5, 0, -1, -2});
  launch<control_flow>(queue(), {1, 1}, a, 0);
  EXPECT_EQ(queue().read(a)[0], 2);
  launch<control_flow>(queue(), {1, 1}, a, 1);
  EXPECT_EQ(queue().read(a)[0], 111);
}

TEST_P(Guide, Memory) {
  const auto particles = queue().upload(Values<HostParticle>{{{0, 1, 0}, {2, -4, 0}, 0}});
  launch<bounce>(queue(), {1, 32}, particles, 0.5);
  const HostParticle after = queue().read(particles)[0];
  EXPECT_EQ(after.position[0], 1);
  EXPECT_EQ(after.velocity[1], 4);
  EXPECT_EQ(after.hits, 1U);
}

TEST_P(Guide, WorkingTogether) {
  const Buffer<unsigned> out = queue().zeros<unsigned>(1);
  launch<total>(queue(), {3, 80}, queue().upload(counting<unsigned>(1000)), out);
  EXPECT_EQ(queue().read(out)[0], 499500U);
}

TEST_P(Guide, Arguments) {
  const Buffer<float> out = queue().empty<float>(2);
  difference(queue(), queue().upload(Values<float>{5, 1}), queue().upload(Values<float>{2, 2}), out);
  EXPECT_EQ(queue().read(out), (Values<float>{3, 0}));
}

TEST_P(Guide, TypesChosenAtRunTime) {
  const Buffer<float> out = queue().empty<float>(2);
  halve_any(queue(), queue().upload(Values<int>{5, -1}), out);
  EXPECT_EQ(queue().read(out), (Values<float>{2.5, -0.5}));
}

TEST_P(Guide, Tensors) {
  const Buffer<float> out = queue().empty<float>(6);
  blur_transposed(queue(), queue().upload(Values<float>{9, 0, 0, 0, 0, 18}), out);
  EXPECT_EQ(queue().read(out), (Values<float>{1, 1, 3, 3, 2, 2}));
}

TEST_P(Guide, Variants) {
  const Buffer<float> a = queue().upload(Values<float>{4, -1});
  launch<shade>(queue(), {1, 2}, a, 0.5);
  EXPECT_EQ(queue().read(a), (Values<float>{0.25, 0.5}));
}

TEST_P(Guide, ScopesAndPtx) {
  EXPECT_NEAR(run_on<float>(queue(), {0}, {1, 1}, soften)[0], 0.5, 1e-5);
  EXPECT_ERROR("an element for each unit", run_on<float>(queue(), {0}, {1, 2}, soften));
  EXPECT_EQ(run_on<unsigned>(queue(), {40}, {1, 1}, [](const Slice<unsigned>& a) { a[0] = top_bit(a[0]); })[0], 5U);
}

}  // namespace
