// Where a unit is, and how it works with the others of its plane and cube.
#pragma once

#include <cubist/device.hpp>
#include <cubist/lang/value.hpp>

namespace cubist {

/// `X`, `Y`, `Z`, or `Linear`, which counts through all three with x fastest.
using ir::Axis;
/// `Relaxed`, `Acquire`, `Release` or `AcquireRelease`, as in C++.
using ir::Order;
/// The units for which an atomic op or a fence holds: those of the `Device`, the `Cube` or the `System`.
using ir::Scope;

/// The unit's position in its cube.
U32 unit_pos(Axis axis = Axis::Linear, Location where = Location::here());
/// The cube's position in the grid.
Index cube_pos(Axis axis = Axis::Linear, Location where = Location::here());
Index cube_count(Axis axis = Axis::Linear, Location where = Location::here());
/// The unit's position in the whole grid. The linear one is x + y * X + z * X * Y, with X and Y counted in units.
Index absolute_pos(Axis axis = Axis::Linear, Location where = Location::here());
/// The unit's position in its plane.
U32 lane_pos(Location where = Location::here());
/// The plane's position in its cube.
U32 plane_pos(Location where = Location::here());

// These are comptime: a kernel is compiled for each device and cube size.

unsigned cube_dim(Axis axis = Axis::Linear, Location where = Location::here());
unsigned plane_size(Location where = Location::here());
/// The planes in a cube, the last of which may be partly filled.
unsigned plane_count(Location where = Location::here());
/// 32 or 64.
unsigned index_bits(Location where = Location::here());
const DeviceProperties& device_properties(Location where = Location::here());

/// Waits for every unit of the cube that has not ended, and orders their shared and global accesses.
void sync_cube(Location where = Location::here());
/// The same for the active lanes of the plane.
void sync_plane(Location where = Location::here());
/// Orders this unit's accesses, without waiting.
void fence(Order order = Order::AcquireRelease, Scope scope = Scope::Device, Location where = Location::here());

// Plane ops combine the lanes that control flow brings to them, and act on each component of a vector.

#define CUBIST_PLANE(name, code)                                    \
  template <lang::Traced V>                                         \
  V name(const V& x, Location where = Location::here()) {           \
    return V(lang::apply(lang::Opcode::code, {x.handle()}, where)); \
  }
CUBIST_PLANE(plane_all, PlaneAll)
CUBIST_PLANE(plane_any, PlaneAny)
CUBIST_PLANE(plane_sum, PlaneSum)
CUBIST_PLANE(plane_prod, PlaneProd)
CUBIST_PLANE(plane_min, PlaneMin)
CUBIST_PLANE(plane_max, PlaneMax)
CUBIST_PLANE(plane_inclusive_sum, PlaneInclusiveSum)
CUBIST_PLANE(plane_inclusive_prod, PlaneInclusiveProd)
CUBIST_PLANE(plane_exclusive_sum, PlaneExclusiveSum)
CUBIST_PLANE(plane_exclusive_prod, PlaneExclusiveProd)
#undef CUBIST_PLANE

// `x` in the lane `n`, in lane (own xor n), and `n` lanes below or above. The last two give a lane its own `x` where
// that falls outside the plane.
#define CUBIST_SHUFFLE(name, code)                                              \
  template <lang::Traced V>                                                     \
  V name(const V& x, lang::Operand<U32> n) {                                    \
    return V(lang::apply(lang::Opcode::code, {x.handle(), n.handle}, n.where)); \
  }
CUBIST_SHUFFLE(plane_shuffle, PlaneShuffle)
CUBIST_SHUFFLE(plane_shuffle_xor, PlaneShuffleXor)
CUBIST_SHUFFLE(plane_shuffle_up, PlaneShuffleUp)
CUBIST_SHUFFLE(plane_shuffle_down, PlaneShuffleDown)
#undef CUBIST_SHUFFLE

namespace lang {
Handle broadcast(const Handle& value, std::int64_t lane, Location where);
}

/// `x` in a comptime lane.
template <lang::Traced V>
V plane_broadcast(const V& x, std::int64_t lane, Location where = Location::here()) {
  return V(lang::broadcast(x.handle(), lane, where));
}
/// True in the lowest active lane alone.
Bool plane_elect(Location where = Location::here());
/// Four words, in which bit i is set if lane i is active and its `condition` holds.
Vec<unsigned> plane_ballot(lang::Operand<Bool> condition);

}  // namespace cubist
