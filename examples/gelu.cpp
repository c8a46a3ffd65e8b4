#include "gelu.hpp"

#include "example.hpp"

void cubist::examples::run(const Queue& queue) {
  const std::size_t count = size_for(queue, 1 << 26, 1 << 22, 1 << 12);
  const std::vector<float> input = random_floats(count, -4, 4);
  const Buffer<float> x = queue.upload(input);
  const Buffer<float> y = queue.empty<float>(count);
  const auto work = [&] {
    launch<gelu_kernel<Vec<float>>>(queue, cover(count / 4), vectorized(x, 4), vectorized(y, 4));
  };

  work();
  const std::vector<float> output = queue.read(y);
  for (std::size_t i = 0; i < count; ++i) expect_near(output[i], gelu(input[i]), 2e-6);
  report(queue, "gelu of " + std::to_string(count) + " floats", 8e-9 * static_cast<double>(count), "GB/s", work);
}
