#include "matmul.hpp"

#include <print>

#include "example.hpp"

void cubist::examples::run(const Queue& queue) {
  if (!queue.device().properties().features.warpgroups) {
    return std::println("matmul is skipped: {} lacks the feature `warpgroups`", queue.device().name());
  }
  const std::size_t n = size_for(queue, 4096, 0, 72);
  const auto random_matrix = [&] {
    const std::vector<float> values = random_floats(n * n, -1, 1);
    return std::vector<bf16>(values.begin(), values.end());
  };
  const std::vector<bf16> left = random_matrix();
  const std::vector<bf16> right = random_matrix();
  const Tensor<bf16> a(queue.upload(left), {n, n});
  const Tensor<bf16> b(queue.upload(right), {n, n});
  const Tensor<bf16> c(queue.empty<bf16>(n * n), {n, n});
  const auto work = [&] { matmul(queue, a, b, c); };

  work();
  const std::vector<bf16> product = queue.read(c.buffer());
  for (std::size_t i = 0; i < n * n; i += n * n / 1000 + 1) {
    double expected = 0;
    for (std::size_t k = 0; k < n; ++k) expected += double{left[i / n * n + k]} * double{right[k * n + i % n]};
    expect_near(double{product[i]}, expected, std::abs(expected) / 256 + 1e-2);
  }
  report(queue, "bf16 matmul of " + std::to_string(n) + " x " + std::to_string(n),
         2e-9 * static_cast<double>(n * n * n), "GFLOP/s", work);
}
