// What the example programs share: a queue, random input, a line of results and a picture.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include <cubist/queue.hpp>

namespace cubist::examples {

/// Each program defines this. The queue is on `Device::open()`.
void run(const Queue& queue);

/// A problem size that suits the device: the `check` device interprets, and wants a small one.
std::size_t size_for(const Queue& queue, std::size_t gpu, std::size_t cpu, std::size_t check);

std::vector<float> random_floats(std::size_t count, float low, float high);

/// Throws unless `got` is within `tolerance` of `expected`.
void expect_near(double got, double expected, double tolerance);

/// Times `work`, which does `billions` of the unit's items, and prints the time and the rate.
void report(const Queue& queue, const std::string& what, double billions, const char* unit,
            const std::function<void()>& work);

/// Saves rows of red, green and blue bytes, from the top down.
void save_png(const char* path, const std::vector<std::uint8_t>& pixels, unsigned width, unsigned height);

}  // namespace cubist::examples
