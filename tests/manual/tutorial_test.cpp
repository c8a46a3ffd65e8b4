// Runs the examples of docs/tutorial.md.
#include <cubist/cubist.hpp>

#include "support/devices.hpp"

namespace {

#include "tutorial.inc"

using Floats = std::vector<float>;

DEVICE_SUITE(Tutorial);

TEST_P(Tutorial, Elementwise) {
  EXPECT_EQ(first_launch(queue()), (Floats{12, 24, 36}));
  const Buffer<float> values = queue().upload(Floats{0, 1, 2, 3});
  launch<polynomial>(queue(), cover(4), values, {2, 0, 1});
  EXPECT_EQ(queue().read(values), (Floats{1, 3, 9, 19}));
  wide_launch(queue(), 2, queue().upload(Floats{1, 1, 1, 0}), values);
  EXPECT_EQ(queue().read(values), (Floats{3, 5, 11, 19}));
}

TEST_P(Tutorial, WorkingTogether) {
  const Buffer<float> values = queue().upload(Floats{1, 2, 3, 4, 5, 6});
  launch<reverse_parts>(queue(), {2, 3}, values, true);
  EXPECT_EQ(queue().read(values), (Floats{3, 2, 1, 6, 5, 4}));
  if (on_check()) {
    EXPECT_ERROR("tutorial.md", launch<reverse_parts>(queue(), {2, 3}, values, false));
  }
}

TEST_P(Tutorial, Products) {
  constexpr std::size_t m = 67, n = 19, depth = 21;
  Floats left(m * depth), right(depth * n), expected(m * n);
  for (std::size_t i = 0; i < left.size(); ++i) left[i] = static_cast<float>(i % 13);
  for (std::size_t i = 0; i < right.size(); ++i) right[i] = static_cast<float>(i % 7) - 3;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    for (std::size_t k = 0; k < depth; ++k) expected[i] += left[i / n * depth + k] * right[k * n + i % n];
  }
  const Tensor<float> a{queue().upload(left), {m, depth}}, b{queue().upload(right), {depth, n}};
  const Tensor<float> plain{queue().empty<float>(m * n), {m, n}}, tiled{queue().empty<float>(m * n), {m, n}};
  launch<plain_product>(queue(), {{2, 5}, {16, 16}}, a, b, plain);
  multiply(queue(), a, b, tiled);
  EXPECT_EQ(queue().read(plain.buffer()), expected);
  EXPECT_EQ(queue().read(tiled.buffer()), expected);
}

}  // namespace
