// Sets of a plane's lanes.
#pragma once

#include <cstdint>

namespace cubist::backends::check {

/// The widest plane. Most modules have narrower ones, which leave the upper lanes empty.
inline constexpr unsigned plane_size = 64;

/// Bit i stands for lane i.
using Mask = std::uint64_t;

constexpr Mask lane_bit(unsigned lane) { return Mask{1} << lane; }
/// The lanes below `count`.
constexpr Mask lanes_below(unsigned count) { return count >= plane_size ? ~Mask{0} : lane_bit(count) - 1; }

// These take a mask that is not empty.
constexpr unsigned lowest_lane(Mask mask) { return static_cast<unsigned>(__builtin_ctzll(mask)); }
constexpr unsigned highest_lane(Mask mask) { return plane_size - 1 - static_cast<unsigned>(__builtin_clzll(mask)); }

/// Removes the lowest lane and returns it.
[[gnu::always_inline]] inline unsigned take_lane(Mask& mask) {
  const auto lane = static_cast<unsigned>(__builtin_ctzll(mask));
  mask &= mask - 1;
  return lane;
}

}  // namespace cubist::backends::check
