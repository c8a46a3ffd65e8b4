#include "runtime/grid.hpp"

#include <algorithm>

#include "support/fail.hpp"

namespace cubist {
namespace {

std::string text(const Dim3& extent) { return fmt::format("{} x {} x {}", extent.x, extent.y, extent.z); }

bool is_within(const Dim3& extent, std::int64_t least, const Dim3& most) {
  return std::min({extent.x, extent.y, extent.z}) >= least && extent.x <= most.x && extent.y <= most.y &&
         extent.z <= most.z;
}

}  // namespace

Grid indirect(const Buffer<std::uint32_t>& counts, const Dim3& units) {
  if (counts.size() != 3) fail("an indirect grid needs a buffer of 3 cube counts, not {}", counts.size());
  return {1, units, counts.memory()};
}

namespace detail {

std::uint64_t check_grid(const DeviceState& device, const Dim3& cubes, const Dim3& units) {
  const DeviceProperties& limits = device.properties;
  if (!is_within(units, 1, limits.max_cube_dim) || units.count() > limits.max_units) {
    fail("cannot launch cubes of {} units: {} allows 1 to {} units, and at most {} along the axes", text(units),
         device.name, limits.max_units, text(limits.max_cube_dim));
  }
  if (!is_within(cubes, 0, limits.max_cube_count)) {
    fail("cannot launch {} cubes: {} allows 0 to {}", text(cubes), device.name, text(limits.max_cube_count));
  }
  std::int64_t total = 0;
  if (__builtin_mul_overflow(cubes.x * cubes.y, cubes.z * units.count(), &total)) {
    fail("cannot launch {} cubes of {} units: that is over 2^63 units", text(cubes), units.count());
  }
  return static_cast<std::uint64_t>(total);
}

Dim3 read_counts(QueueState& queue, const Memory& counts, const Dim3& units) {
  std::array<std::uint32_t, 3> values{};
  queue.stream.read(values.data(), counts.address, sizeof values);
  const Dim3 cubes{values[0], values[1], values[2]};
  check_grid(queue.device, cubes, units);
  return cubes;
}

}  // namespace detail
}  // namespace cubist
