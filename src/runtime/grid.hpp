// What a launch's grid and buffers say about it.
#pragma once

#include "runtime/queue_state.hpp"

namespace cubist::detail {

/// Throws an Error, with the limits, unless the device can run the grid. Returns its number of units.
std::uint64_t check_grid(const DeviceState& device, const Dim3& cubes, const Dim3& units);

/// The cube counts in a buffer, read on the host, inside a Submission that has it.
Dim3 read_counts(QueueState& queue, const Memory& counts, const Dim3& units);

/// The facts of a launch that come from where its buffers are.
struct Placement {
  bool overlap = false;
  bool aligned = true;
  bool operator==(const Placement&) const = default;
};

inline Placement placement_of(std::span<const BufferUse> buffers) {
  Placement placement;
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    const Memory& memory = *buffers[i].memory;
    placement.aligned &= memory.bytes == 0 || memory.address % 16 == 0;
    for (std::size_t j = 0; j < i; ++j) {
      placement.overlap |= (buffers[i].writable || buffers[j].writable) && overlap(memory, *buffers[j].memory);
    }
  }
  return placement;
}

}  // namespace cubist::detail
