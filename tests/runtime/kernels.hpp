// Kernels and helpers for the runtime's tests.
#pragma once

#include <numeric>

#include <cubist/cubist.hpp>

#include "support/devices.hpp"

namespace cubist::test {

using Words = std::vector<unsigned>;

inline Words count_up(std::size_t count, unsigned first = 0) {
  Words words(count);
  std::iota(words.begin(), words.end(), first);
  return words;
}

inline void add_kernel(Slice<const unsigned> in, Slice<unsigned> out, U32 amount) {
  auto i = absolute_pos();
  if_ (i < out.size()) out[i] = in[i] + amount;
}

inline void add(const Queue& queue, const Buffer<unsigned>& in, const Buffer<unsigned>& out, unsigned amount) {
  launch<add_kernel>(queue, cover(out.size(), 32), in, out, amount);
}

/// As `add_kernel` with 1, but after a long chain of idle steps, so that a GPU is still busy when the call returns.
inline void slow_increment_kernel(Slice<const unsigned> in, Slice<unsigned> out, U32 steps, U32 zero) {
  auto i = absolute_pos();
  U32 noise = 1;
  for (auto step : range(steps)) noise = noise * noise + step;
  if_ (i < out.size()) out[i] = in[i + (noise & zero)] + 1;
}

inline void slow_increment(const Queue& queue, const Buffer<unsigned>& in, const Buffer<unsigned>& out) {
  const unsigned steps = queue.device().properties().features.asynchronous ? 3000000 : 1;
  launch<slow_increment_kernel>(queue, cover(out.size(), 32), in, out, steps, 0);
}

/// Another device that is always there.
inline Device other_than(const Device& device) { return Device::open(device.name() == "check" ? "cpu" : "check"); }

}  // namespace cubist::test
