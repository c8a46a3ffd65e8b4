// Positions, barriers and the plane ops that have no typed operand.
#include <cubist/lang/units.hpp>

#include "lang/tracer.hpp"
#include "support/fail.hpp"

namespace cubist {
namespace {

using lang::Emitter;
using lang::Opcode;

template <class V>
V query(Opcode code, lang::Attributes attributes, Location where) {
  const Emitter at(where);
  return V(at.variable(at.op(code, at.resolve(lang::element_type<V>), {}, attributes)));
}

template <class V>
V position(Opcode code, Axis axis, Location where) {
  return query<V>(code, {static_cast<std::int64_t>(axis)}, where);
}

const ir::LaunchFacts& facts(Location where) { return Emitter(where).tracer().module.facts; }

}  // namespace

U32 unit_pos(Axis axis, Location where) { return position<U32>(Opcode::UnitPos, axis, where); }
Index cube_pos(Axis axis, Location where) { return position<Index>(Opcode::CubePos, axis, where); }
Index cube_count(Axis axis, Location where) { return position<Index>(Opcode::CubeCount, axis, where); }
Index absolute_pos(Axis axis, Location where) { return position<Index>(Opcode::AbsolutePos, axis, where); }
U32 lane_pos(Location where) { return query<U32>(Opcode::LanePos, {}, where); }
U32 plane_pos(Location where) { return query<U32>(Opcode::PlanePos, {}, where); }

unsigned cube_dim(Axis axis, Location where) {
  const Dim3& units = facts(where).units;
  return static_cast<unsigned>(axis == Axis::Linear ? units.count() : units[static_cast<unsigned>(axis)]);
}
unsigned plane_size(Location where) { return facts(where).plane_size; }
unsigned plane_count(Location where) { return (cube_dim(Axis::Linear, where) - 1) / plane_size(where) + 1; }
unsigned index_bits(Location where) { return facts(where).wide_index ? 64 : 32; }
const DeviceProperties& device_properties(Location where) { return Emitter(where).tracer().device; }

void sync_cube(Location where) { Emitter(where).op(Opcode::SyncCube, {}); }
void sync_plane(Location where) { Emitter(where).op(Opcode::SyncPlane, {}); }

void fence(Order order, Scope scope, Location where) {
  Emitter(where).op(Opcode::Fence, {}, {}, {static_cast<std::int64_t>(order), static_cast<std::int64_t>(scope)});
}

Bool plane_elect(Location where) { return query<Bool>(Opcode::PlaneElect, {}, where); }

Vec<unsigned> plane_ballot(lang::Operand<Bool> condition) {
  const Emitter at(condition.where);
  return Vec<unsigned>(
      at.variable(at.op(Opcode::PlaneBallot, ir::Type::vector(DType::U32, 4), {at.read(condition.handle)})));
}

lang::Handle lang::broadcast(const Handle& value, std::int64_t lane, Location where) {
  if (lane < 0 || lane >= plane_size(where)) fail_at(where, "a plane of {} has no lane {}", plane_size(where), lane);
  return apply(Opcode::PlaneBroadcast, {value}, where, {lane});
}

}  // namespace cubist
