#include "reduce.hpp"

#include <numeric>

#include "example.hpp"

void cubist::examples::run(const Queue& queue) {
  const std::size_t count = size_for(queue, 1 << 27, 1 << 23, 10000);
  const std::vector<float> input = random_floats(count, 0, 1);
  const auto total = [](const std::vector<float>& values) {
    return std::accumulate(values.begin(), values.end(), 0.0);
  };
  const double expected = total(input);
  const Buffer<float> x = queue.upload(input);
  const std::string size = " of " + std::to_string(count) + " floats";
  const double gigabytes = 4e-9 * static_cast<double>(count);

  const Buffer<float> sums = queue.empty<float>(cover(count).cubes.x);
  const auto by_tree = [&] { launch<tree_sum>(queue, cover(count), x, sums); };
  by_tree();
  expect_near(total(queue.read(sums)), expected, 1e-6 * expected);
  report(queue, "tree sum" + size, gigabytes, "GB/s", by_tree);

  expect_near(queue.read(sum(queue, x))[0], expected, 1e-6 * expected);
  report(queue, "plane sum" + size, gigabytes, "GB/s", [&] { sum(queue, x); });
}
