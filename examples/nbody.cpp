#include "nbody.hpp"

#include <cmath>

#include "example.hpp"

namespace cubist::examples {
namespace {

Pull<double> pull_on_host(const Body<float>& me, const std::vector<Body<float>>& bodies) {
  Pull<double> pull{};
  for (const Body<float>& other : bodies) {
    const double x = other.x - me.x;
    const double y = other.y - me.y;
    const double z = other.z - me.z;
    const double strength = other.mass * std::pow(softening + x * x + y * y + z * z, -1.5);
    pull = {pull.x + x * strength, pull.y + y * strength, pull.z + z * strength};
  }
  return pull;
}

}  // namespace

void run(const Queue& queue) {
  const std::size_t count = size_for(queue, 100000, 10000, 300);
  const std::vector<float> at = random_floats(3 * count, -1, 1);
  std::vector<Body<float>> input(count);
  for (std::size_t i = 0; i < count; ++i)
    input[i] = {at[3 * i], at[3 * i + 1], at[3 * i + 2], 1 / static_cast<float>(count)};
  const Buffer<Body<float>> bodies = queue.upload(input);
  const Buffer<Pull<float>> pulls = queue.empty<Pull<float>>(count);
  const auto work = [&] { launch<gravity>(queue, cover(count), bodies, pulls); };

  work();
  const std::vector<Pull<float>> output = queue.read(pulls);
  for (std::size_t i = 0; i < count; i += count / 50) {
    const Pull<double> expected = pull_on_host(input[i], input);
    expect_near(std::hypot(output[i].x - expected.x, output[i].y - expected.y, output[i].z - expected.z), 0, 1e-4);
  }
  report(queue, "gravity of " + std::to_string(count) + " bodies", 1e-9 * static_cast<double>(count * count),
         "G pairs/s", work);
}

}  // namespace cubist::examples
