// Barrier objects, linear copies, clusters and warpgroups.
#include <cubist/lang/async.hpp>

#include <cubist/lang/control.hpp>
#include <cubist/lang/functions.hpp>
#include <cubist/lang/units.hpp>

#include "ir/matrix.hpp"
#include "lang/memory.hpp"
#include "support/fail.hpp"

namespace cubist {
namespace {

using lang::Emitter;
using lang::Node;
using lang::Opcode;
using lang::Spot;

Spot spot_of(const Emitter& at, const Barrier& barrier) {
  lang::check_array(at, barrier.array());
  return {barrier.array().memory, at.read(barrier.index().handle())};
}

Node* on_barrier(Opcode code, const Barrier& barrier, const lang::Handle& operand, Location where,
                 ir::Type result = {}) {
  const Emitter at(where);
  const Spot spot = spot_of(at, barrier);
  return at.op(code, result, {spot.memory, spot.index, at.read(operand)});
}

void on_units(lang::Operand<U32> number, lang::Operand<U32> units, bool passing) {
  const Emitter at(number.where);
  at.op(Opcode::SyncUnits, {}, {at.read(number.handle), at.read(units.handle)}, {passing});
}

std::vector<Node*> bulk_operands(const Emitter& at, const Slice<Any>& to, const Slice<const Any>& from) {
  const Index room = to.size(at.where());
  const U32 bytes = cast<unsigned>(min(room, from.size(at.where()))) * element_bytes(to.type());
  const Spot target = lang::spot_in(at, to.array(), at.constant(DType::U32, 0));
  const Spot source = lang::spot_in(at, from.array(), at.constant(DType::U32, 0));
  return {target.memory, target.index, source.memory, source.index, at.read(bytes.handle())};
}

Spot spot_of(const Emitter& at, const SharedFactor& factor) {
  return lang::spot_in(at, factor.memory.array(), at.read(factor.index.handle()));
}

void start_product(const Emitter& at, const lang::Array& sums, lang::Nodes a, unsigned a_swizzle, unsigned a_panel,
                   const SharedFactor& b, const Bool& add) {
  lang::check_array(at, sums);
  const Spot right = spot_of(at, b);
  std::vector<Node*> operands{sums.memory, at.read(add.handle()), right.memory, right.index};
  operands.insert(operands.end(), a.begin(), a.end());
  at.op(Opcode::WarpgroupMma, {}, operands, {a_swizzle, a_panel, b.swizzle, b.panel_bytes});
}

}  // namespace

void async_commit(AsyncWork work, Location where) {
  Emitter(where).op(Opcode::AsyncCommit, {}, {}, {std::to_underlying(work)});
}

void async_wait(AsyncWork work, unsigned pending, Location where) {
  Emitter(where).op(Opcode::AsyncWait, {}, {}, {std::to_underlying(work), pending});
}

void async_fence(Space space, Location where) {
  Emitter(where).op(Opcode::AsyncFence, {}, {}, {space == Space::Global});
}

void Barrier::wait(const BarrierToken& token, Location where) const {
  on_barrier(Opcode::BarrierWait, *this, token.bits.handle(), where);
}
void Barrier::wait(lang::Operand<U32> parity) const {
  on_barrier(Opcode::BarrierWait, *this, parity.handle, parity.where);
}
void Barrier::expect(lang::Operand<U32> bytes) const {
  on_barrier(Opcode::BarrierExpect, *this, bytes.handle, bytes.where);
}
void Barrier::arrive_at(lang::Operand<U32> rank) const {
  on_barrier(Opcode::BarrierArriveAt, *this, rank.handle, rank.where);
}

BarrierToken Barrier::arrive_expecting(lang::Operand<U32> bytes) const {
  Node* token = on_barrier(Opcode::BarrierArrive, *this, bytes.handle, bytes.where, DType::U64);
  return {U64(Emitter(bytes.where).variable(token))};
}

void Barrier::track_copies(Location where) const {
  const Emitter at(where);
  const Spot spot = spot_of(at, *this);
  at.op(Opcode::BarrierTrack, {}, {spot.memory, spot.index});
}

Barriers::Barriers(unsigned count, lang::Operand<U32> arrivals) {
  const Location where = arrivals.where;
  if (count == 0) fail_at(where, "there must be at least one barrier");
  const Emitter at(where);
  const ir::Type array = ir::Type::array(ir::Type::barrier(ir::BarrierLevel::Cube), count);
  array_.run = at.replay().run();
  array_.memory = at.op(Opcode::Alloc, ir::Type::pointer(array, Space::Shared), {}, {0});
  // The hardware makes one at a time, so more units would only take turns.
  if_ (unit_pos(Axis::Linear, where) == 0) {
    for (const U32& i : range(U32(count), where)) on_barrier(Opcode::BarrierInit, (*this)[i], arrivals.handle, where);
    if (device_properties().features.tensor_maps) async_fence(Space::Shared, where);
  }
  sync_cube(where);
}

void sync_units(lang::Operand<U32> number, lang::Operand<U32> units) { on_units(number, units, false); }
void arrive_units(lang::Operand<U32> number, lang::Operand<U32> units) { on_units(number, units, true); }

void copy_async(const Slice<Any>& to, lang::Integer to_index, const Slice<const Any>& from, lang::Integer from_index,
                unsigned count) {
  const Emitter at(to_index.where);
  const Slice<const Any> taken = from.slice(from_index, count);
  const auto size = static_cast<unsigned>(element_bytes(from.type()));
  const U32 bytes = cast<unsigned>(taken.size()) * size;
  const Spot target = lang::spot_in(at, to.array(), at.cast(at.read(to_index.handle), DType::U32));
  const Spot source = lang::spot_in(at, taken.array(), at.constant(DType::U32, 0));
  // Even a copy of nothing has an address, which must be aligned.
  const Bool any = bytes != 0;
  Node* index = at.op(Opcode::Select, source.index->type,
                      {at.read(any.handle()), source.index, at.constant(source.index->type, 0)});
  at.op(Opcode::CopyAsync, {}, {target.memory, target.index, source.memory, index, at.read(bytes.handle())},
        {std::int64_t{count} * size});
}

void bulk_load(const Slice<Any>& to, const Slice<const Any>& from, const Barrier& barrier, Location where) {
  const Emitter at(where);
  std::vector<Node*> operands = bulk_operands(at, to, from);
  const Spot spot = spot_of(at, barrier);
  operands.insert(operands.end(), {spot.memory, spot.index});
  at.op(Opcode::BulkLoad, {}, operands);
}

void bulk_store(const Slice<Any>& to, const Slice<const Any>& from, Location where) {
  const Emitter at(where);
  at.op(Opcode::BulkStore, {}, bulk_operands(at, to, from));
}

Cluster::Cluster(const Dim3& shape, Location where) : shape_(shape) {
  Emitter(where).op(Opcode::Cluster, {}, {}, {shape.x, shape.y, shape.z});
}

U32 Cluster::pos(Axis axis, Location where) const {
  if (axis != Axis::Linear) return cast<unsigned>(cube_pos(axis, where) % shape_[std::to_underlying(axis)]);
  U32 rank = 0;
  for (const Axis each : {Axis::Z, Axis::Y, Axis::X}) {
    rank *= shape_[std::to_underlying(each)];
    rank += pos(each, where);
  }
  return rank;
}

void Cluster::sync(Location where) const { Emitter(where).op(Opcode::SyncCluster, {}); }

// The broadcast shows the assembler that the lanes agree, so that it keeps addresses in the plane's own registers.
U32 warpgroup_pos(Location where) {
  return plane_broadcast(unit_pos(Axis::Linear, where) / ir::warpgroup_units, 0, where);
}

void set_registers(unsigned count, Location where) { Emitter(where).op(Opcode::SetRegisters, {}, {}, {count}); }
void warpgroup_fence(Location where) { Emitter(where).op(Opcode::WarpgroupFence, {}); }

Accumulator::Accumulator(DType type, unsigned columns, Location where) : columns_(columns) {
  const Matrix zeros(MatrixRole::Accumulator, type, 16, columns, where);
  const Emitter at(where);
  array_.run = at.replay().run();
  array_.storage = lang::storage_for(type);
  array_.memory = at.op(Opcode::Alloc, ir::Type::pointer(ir::Type::array(type, columns / 2), Space::Register), {}, {0});
  set(zeros, where);
}

Matrix Accumulator::get(Location where) const {
  const Emitter at(where);
  lang::check_array(at, array_);
  const ir::Type fragment = ir::Type::vector(array_.storage.type, 4);
  std::vector<AnyVec> fragments;
  fragments.reserve(columns_ / 8);
  for (unsigned column = 0; column < columns_; column += 8) {
    fragments.emplace_back(
        at.variable(at.op(Opcode::Load, fragment,
                          {array_.memory, at.constant(DType::U32, column / 2), at.constant(DType::Bool, 1)}, {0})));
  }
  return {MatrixRole::Accumulator, 16, columns_, std::move(fragments), where};
}

void Accumulator::set(const Matrix& rows, Location where) {
  const Emitter at(where);
  lang::check_array(at, array_);
  Matrix fitted(MatrixRole::Accumulator, array_.storage.type, 16, columns_, where);
  fitted = rows;
  for (unsigned column = 0; column < columns_; column += 8) {
    at.op(Opcode::Store, {},
          {array_.memory, at.constant(DType::U32, column / 2), at.constant(DType::Bool, 1),
           at.read(fitted.fragment(0, column).handle())},
          {0});
  }
}

void Accumulator::warpgroup_mma(const SharedFactor& a, const SharedFactor& b, const Bool& add, Location where) {
  const Emitter at(where);
  const Spot left = spot_of(at, a);
  start_product(at, array_, {left.memory, left.index}, a.swizzle, a.panel_bytes, b, add);
}

void Accumulator::warpgroup_mma(const AnyVec& a, const SharedFactor& b, const Bool& add, Location where) {
  const Emitter at(where);
  start_product(at, array_, {at.read(a.handle())}, 0, 0, b, add);
}

}  // namespace cubist
