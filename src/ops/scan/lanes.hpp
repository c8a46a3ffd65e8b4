// The units of a cube that can talk without shared memory.
#pragma once

#include <cubist/ops/cube_scan.hpp>

namespace cubist::ops::scanning {

/// The values of `make(0)` to `make(count - 1)`, made in that order.
template <class Make>
auto tabulate(unsigned count, const Make& make) {
  std::vector<decltype(make(0U))> values;
  values.reserve(count);
  for (unsigned i = 0; i < count; ++i) values.push_back(make(i));
  return values;
}

/// The plane size, or 1 where there are no planes or the cube is one unit: plane ops would widen a CPU's scalar code.
unsigned lanes();
/// The same on the host, for a cube of several units.
inline unsigned lanes_of(const Device& device) {
  return device.properties().features.planes ? device.properties().plane_size : 1;
}
/// The unit's position among those, and theirs in the cube.
U32 own_lane();
U32 own_plane();

/// Some of the lanes.
class LaneSet {
public:
  /// Those in which the condition holds.
  explicit LaneSet(const Bool& condition);
  /// Those that have the same low `bits` bits of `value` as this one.
  static LaneSet matching(const U32& value, unsigned bits);

  U32 count() const;
  /// Of the lanes before this one.
  U32 count_before() const;

private:
  explicit LaneSet(const Vec<unsigned>& words) : words_(words) {}

  Vec<unsigned> words_;
};

/// `sync_plane`, if there are lanes to order.
void sync_lanes();

/// Runs `body(i)` for each `i` below the comptime `count`, spread over the cube's units.
void spread(unsigned count, const std::function<void(const U32&)>& body);

/// Runs `body(first, size)` over `count` items in one unit: in batches of a comptime size, and then one by one. A body
/// that loads a whole batch before it stores keeps a CPU's loads from waiting on the stores' addresses.
void in_batches(const U32& count, const std::function<void(const U32&, unsigned)>& body);

}  // namespace cubist::ops::scanning
