// The four kernels that show the language, checked against the host.
#include <cmath>

#include "four_kernels.hpp"
#include "support/devices.hpp"

namespace {

using namespace cubist;

DEVICE_SUITE(FourKernels);

std::vector<float> ramp(std::size_t count, float first, float step) {
  std::vector<float> values(count);
  for (std::size_t i = 0; i < count; ++i) values[i] = first + step * static_cast<float>(i);
  return values;
}

TEST_P(FourKernels, GeluAtEachWidth) {
  const std::vector<float> input = ramp(120, -3, 0.05F);
  const Buffer<float> x = queue().upload(input);
  for (const int width : {1, 3, 4}) {
    const Buffer<float> y = queue().zeros<float>(input.size());
    launch<four::gelu_kernel<float>>(queue(), {1, 256}, vectorized(x, width), vectorized(y, width));
    const std::vector<float> output = queue().read(y);
    for (std::size_t i = 0; i < input.size(); ++i) {
      ASSERT_NEAR(output[i], input[i] * (std::erf(input[i] / std::sqrt(2.0)) + 1) / 2, 1e-6) << width << " " << i;
    }
  }
}

TEST_P(FourKernels, RowSumFollowsItsComptimeOption) {
  std::vector<float> input(4 * 300);
  for (std::size_t i = 0; i < input.size(); ++i) input[i] = std::floor(static_cast<float>(i) / 300) + 1;
  const Buffer<float> x = queue().upload(input);
  const Buffer<float> y = queue().zeros<float>(4);
  launch<four::row_sum>(queue(), {4, 256}, x, y, 300, {.square = true});
  EXPECT_EQ(queue().read(y), (std::vector<float>{300, 1200, 2700, 4800}));
  launch<four::row_sum>(queue(), {4, 48}, x, y, 300, {});
  EXPECT_EQ(queue().read(y), (std::vector<float>{300, 600, 900, 1200}));
}

TEST_P(FourKernels, Mandelbrot) {
  // With a side of 6 every number is exact, so fused multiply-adds change nothing.
  constexpr unsigned side = 6;
  constexpr unsigned limit = 4;
  const Buffer<unsigned> image = queue().zeros<unsigned>(side * side);
  launch<four::mandelbrot>(queue(), {2, 32}, image, side, limit);
  std::vector<unsigned> expected;
  for (unsigned row = 0; row < side; ++row) {
    for (unsigned column = 0; column < side; ++column) {
      double re = 0;
      double im = 0;
      unsigned n = 0;
      for (; n < limit; ++n) {
        const double next_re = re * re - im * im + column * 0.5 - 2;
        im = 2 * re * im + row * 0.5 - 1.5;
        re = next_re;
        if (re * re + im * im > 4) break;
      }
      expected.push_back(n);
    }
  }
  EXPECT_EQ(queue().read(image), expected);
}

TEST_P(FourKernels, AdvanceTakesStructsOfBuffersScalarsAndFlags) {
  const Buffer<float> x = queue().upload(std::vector<float>{1, 1, 9, 5});
  const Buffer<float> y = queue().upload(std::vector<float>{2, -4, 4, 0});
  launch<four::advance>(queue(), {4, 256}, {.pos = x, .vel = y}, {.dt = 0.5, .ceiling = 10, .bounce = true});
  EXPECT_EQ(queue().read(x), (std::vector<float>{2, 0, 10, 5}));
  EXPECT_EQ(queue().read(y), (std::vector<float>{2, 4, 4, 0}));
}

}  // namespace
