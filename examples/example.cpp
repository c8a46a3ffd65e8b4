#include "example.hpp"

#include <png.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <print>
#include <random>

#include <cubist/error.hpp>

namespace cubist::examples {

std::size_t size_for(const Queue& queue, std::size_t gpu, std::size_t cpu, std::size_t check) {
  return queue.device().name() == "check" ? check : queue.device().properties().is_gpu ? gpu : cpu;
}

std::vector<float> random_floats(std::size_t count, float low, float high) {
  static std::minstd_rand engine;
  std::vector<float> values(count);
  for (float& value : values) value = std::uniform_real_distribution(low, high)(engine);
  return values;
}

void expect_near(double got, double expected, double tolerance) {
  if (std::abs(got - expected) <= tolerance) return;
  throw std::runtime_error("wrong result: " + std::to_string(got) + " where the host has " + std::to_string(expected));
}

void report(const Queue& queue, const std::string& what, double billions, const char* unit,
            const std::function<void()>& work) {
  using Clock = std::chrono::steady_clock;
  std::vector<double> seconds;
  const Clock::time_point end = Clock::now() + std::chrono::milliseconds(200);
  while (seconds.size() < 3 || Clock::now() < end) {
    const Clock::time_point start = Clock::now();
    work();
    queue.wait();
    seconds.push_back(std::chrono::duration<double>(Clock::now() - start).count());
  }
  std::ranges::sort(seconds);
  const double median = seconds[seconds.size() / 2];
  std::println("{:34} on {:7} right {:10.3f} ms {:10.4g} {}", what, queue.device().name(), median * 1e3,
               billions / median, unit);
}

void save_png(const char* path, const std::vector<std::uint8_t>& pixels, unsigned width, unsigned height) {
  png_image image{.version = PNG_IMAGE_VERSION, .width = width, .height = height, .format = PNG_FORMAT_RGB};
  if (!png_image_write_to_file(&image, path, 0, pixels.data(), 0, nullptr)) {
    throw std::runtime_error(std::string("cannot write ") + path + ": " + image.message);
  }
  std::println("saved {}", path);
}

}  // namespace cubist::examples

int main() {
  try {
    cubist::examples::run(cubist::Queue());
    return 0;
  } catch (const std::exception& error) {
    std::println(stderr, "error: {}", error.what());
    return 1;
  }
}
