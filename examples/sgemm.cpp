#include "sgemm.hpp"

#include "example.hpp"

void cubist::examples::run(const Queue& queue) {
  const std::size_t n = size_for(queue, 2000, 500, 40);
  const std::vector<float> left = random_floats(n * n, -1, 1);
  const std::vector<float> right = random_floats(n * n, -1, 1);
  const Buffer<float> a = queue.upload(left);
  const Buffer<float> b = queue.upload(right);
  const Buffer<float> c = queue.empty<float>(n * n);
  const auto work = [&] { launch<tiled_sgemm>(queue, sgemm_grid(n, n), a, b, c, n, n, n); };

  work();
  const std::vector<float> product = queue.read(c);
  for (std::size_t i = 0; i < n * n; i += 97) {
    double expected = 0;
    for (std::size_t k = 0; k < n; ++k) expected += double{left[i / n * n + k]} * right[k * n + i % n];
    expect_near(product[i], expected, 1e-3);
  }
  report(queue, "sgemm of " + std::to_string(n) + " x " + std::to_string(n), 2e-9 * static_cast<double>(n * n * n),
         "GFLOP/s", work);
}
