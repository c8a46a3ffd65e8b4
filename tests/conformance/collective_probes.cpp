// Probes of the ops through which units meet: plane ops and atomics.
#include <optional>

#include "conformance/probes.hpp"
#include "conformance/samples.hpp"
#include "ir/evaluate.hpp"
#include "ir/expr.hpp"

namespace cubist::test {
namespace {

using namespace ir;

std::uint64_t source_lane(Opcode code, std::uint64_t lane, std::uint64_t operand, unsigned plane_size) {
  switch (code) {
  case Opcode::PlaneShuffleXor: return (lane ^ operand) % plane_size;
  case Opcode::PlaneShuffleUp: return lane >= operand ? lane - operand : lane;
  case Opcode::PlaneShuffleDown: return lane + operand < plane_size ? lane + operand : lane;
  default: return operand % plane_size;
  }
}

void probe_shuffle(Batch& batch, Opcode code, Type type) {
  const unsigned plane_size = batch.plane_size();
  const unsigned fixed_lane = 19 % plane_size;
  const Column x = sampled(batch, type, 0);
  const Column operand = batch.input(DType::U32, small_whole_numbers(DType::U32, 0, batch.units(), plane_size + 8));
  const bool is_fixed = code == Opcode::PlaneBroadcast;
  const std::size_t count = word_count(type);
  Words expected(x.words.size());
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const std::size_t unit = i / count;
    const std::size_t lane =
        is_fixed ? fixed_lane : source_lane(code, unit % plane_size, operand.words[unit], plane_size);
    expected[i] = x.words[(unit - unit % plane_size + lane) * count + i % count];
  }
  Builder& builder = batch.builder();
  batch.expect(is_fixed ? builder.emit(code, {x.value}, {fixed_lane}) : builder.emit(code, {x.value, operand.value}),
               expected);
}

enum class Delivery : std::uint8_t { Total, Inclusive, Exclusive };
struct Reduction {
  Opcode step;
  Delivery delivery = Delivery::Total;
};

std::optional<Reduction> reduction_of(Opcode code) {
  switch (code) {
  case Opcode::PlaneAll: return {{Opcode::And}};
  case Opcode::PlaneAny: return {{Opcode::Or}};
  case Opcode::PlaneSum: return {{Opcode::Add}};
  case Opcode::PlaneProd: return {{Opcode::Mul}};
  case Opcode::PlaneMin: return {{Opcode::Min}};
  case Opcode::PlaneMax: return {{Opcode::Max}};
  case Opcode::PlaneInclusiveSum: return {{Opcode::Add, Delivery::Inclusive}};
  case Opcode::PlaneInclusiveProd: return {{Opcode::Mul, Delivery::Inclusive}};
  case Opcode::PlaneExclusiveSum: return {{Opcode::Add, Delivery::Exclusive}};
  case Opcode::PlaneExclusiveProd: return {{Opcode::Mul, Delivery::Exclusive}};
  default: return std::nullopt;
  }
}

/// What each lane receives. The last lane of this scan has followed the reductions' tree.
Words reduce_plane(Reduction reduction, DType type, Words lanes) {
  const auto plane_size = static_cast<unsigned>(lanes.size());
  for (unsigned distance = 1; distance < plane_size; distance *= 2) {
    for (unsigned lane = 0; lane < plane_size; ++lane) {
      if ((lane & distance) == 0) continue;
      lanes[lane] = combine(reduction.step, type, lanes[lane / distance * distance - 1], lanes[lane]);
    }
  }
  if (reduction.delivery == Delivery::Total) return Words(plane_size, lanes.back());
  if (reduction.delivery == Delivery::Exclusive) {
    lanes.insert(lanes.begin(), convert(DType::Bool, type, reduction.step == Opcode::Mul ? 1 : 0));
  }
  return lanes;
}

/// The first plane has edge values. In the others, floats are near 1 and integers are odd, so that no result is
/// trivially NaN or 0 and the order of rounding shows; bools are the same in whole planes.
Words plane_inputs(Type type, unsigned units, unsigned plane_size) {
  Words words = samples(type.dtype(), 0, std::size_t{units} * type.width());
  const std::size_t per_plane = std::size_t{plane_size} * type.width();
  for (std::size_t i = per_plane; i < words.size(); ++i) {
    const std::uint64_t random = random_word(i);
    if (type.is_bool()) words[i] = (i / per_plane + i % type.width()) % 2;
    if (type.is_integer()) words[i] = (random | 1) & low_mask(type.scalar_bits());
    if (type.is_float()) words[i] = encode_float(type.dtype(), 0.5 + static_cast<double>(random) * 0x1p-64);
  }
  return words;
}

void probe_plane_reduction(Batch& batch, Opcode code, Type type) {
  const unsigned plane_size = batch.plane_size();
  const Column x = batch.input(type, plane_inputs(type, batch.units(), plane_size));
  const std::size_t width = type.width();
  Words expected(x.words.size());
  for (std::size_t run = 0; run < expected.size() / plane_size; ++run) {
    const std::size_t first = run / width * width * plane_size + run % width;
    Words lanes;
    for (unsigned lane = 0; lane < plane_size; ++lane) lanes.push_back(x.words[first + lane * width]);
    lanes = reduce_plane(reduction_of(code).value(), type.dtype(), std::move(lanes));
    for (unsigned lane = 0; lane < plane_size; ++lane) expected[first + lane * width] = lanes[lane];
  }
  batch.expect(batch.builder().emit(code, {x.value}), expected, {x});
}

std::optional<Opcode> update_of(Opcode code) {
  switch (code) {
  case Opcode::AtomicAdd: return Opcode::Add;
  case Opcode::AtomicMin: return Opcode::Min;
  case Opcode::AtomicMax: return Opcode::Max;
  case Opcode::AtomicAnd: return Opcode::And;
  case Opcode::AtomicOr: return Opcode::Or;
  case Opcode::AtomicXor: return Opcode::Xor;
  default: return std::nullopt;
  }
}

std::uint64_t after_atomic(Opcode code, DType type, std::uint64_t old, std::uint64_t value, std::uint64_t compared) {
  if (const auto update = update_of(code)) return combine(*update, type, old, value);
  if (code == Opcode::AtomicCompareExchange) return old == compared ? value : old;
  return code == Opcode::AtomicLoad ? old : value;
}

/// Each unit has a cell of its own, beside the other units' cells, and some guards are false.
void probe_own_cell(Batch& batch, Opcode code, Type type) {
  const Column old = sampled(batch, type, 0);
  const Column value = sampled(batch, type, 1);
  Words compared = old.words;
  for (std::size_t i = 0; i < compared.size(); i += 3) compared[i] = value.words[i];
  Words guards(batch.units());
  for (std::size_t unit = 0; unit < guards.size(); ++unit) guards[unit] = unit % 29 == 7 ? 0 : 1;

  Words after = old.words;
  Words returned(after.size());
  for (std::size_t i = 0; i < after.size(); ++i) {
    if (guards[i / type.width()] == 0) continue;
    returned[i] = old.words[i];
    after[i] = after_atomic(code, type.dtype(), old.words[i], value.words[i], compared[i]);
  }
  std::vector<Value*> operands{batch.memory(type, old.words, after), batch.position(),
                               batch.input(DType::Bool, guards).value};
  if (code == Opcode::AtomicCompareExchange) operands.push_back(batch.input(type, compared).value);
  if (code != Opcode::AtomicLoad) operands.push_back(value.value);
  if (code == Opcode::AtomicStore) {
    batch.builder().emit(code, operands);
  } else {
    batch.expect(batch.builder().emit_as(type, code, operands), returned, {old, value});
  }
}

/// All units update a few neighbouring cells, in global and in shared memory.
void probe_contention(Batch& batch, Opcode code, Type type) {
  constexpr unsigned cells = 5;
  const Column value =
      batch.input(type, small_whole_numbers(type.dtype(), 0, batch.units(), type.is_float() ? 1 : 100));
  const Words before(value.words.end() - cells, value.words.end());
  Words after = before;
  for (std::size_t unit = 0; unit < batch.units(); ++unit) {
    after[unit % cells] = after_atomic(code, type.dtype(), after[unit % cells], value.words[unit], 0);
  }
  Builder& builder = batch.builder();
  Value* always = builder.boolean(true);
  Value* cell = Expr(builder, batch.position()) % cells;
  builder.emit(code, {batch.memory(type, before, after), cell, always, value.value});

  Value* is_last = Expr(builder, batch.position()) >= batch.units() - cells;
  Value* shared = builder.emit_as(Type::pointer(Type::array(type, 8), Space::Shared), Opcode::Alloc);
  Value* unit = batch.position();
  builder.emit(Opcode::Store, {shared, unit, (Expr(builder, unit) < 8).value(), builder.constant(type, 0)});
  builder.emit(Opcode::SyncCube);
  builder.emit(Opcode::Store, {shared, (Expr(builder, unit) - (batch.units() - cells)).value(), is_last, value.value});
  builder.emit(Opcode::SyncCube);
  builder.emit(code, {shared, cell, always, value.value}, {0, 0, static_cast<std::int64_t>(Scope::Cube)});
  builder.emit(Opcode::SyncCube);
  Words expected(batch.units());
  for (std::size_t i = 0; i < expected.size(); ++i) expected[i] = after[i % cells];
  batch.expect(builder.emit_as(type, Opcode::Load, {shared, cell, always}), expected);
}

void probe_atomic(Batch& batch, Opcode code, Type type) {
  probe_own_cell(batch, code, type);
  batch.label += " under contention";
  if (update_of(code) && !type.is_vector()) probe_contention(batch, code, type);
}

}  // namespace

Probe plane_probe(Opcode code) {
  switch (code) {
  case Opcode::PlaneBroadcast:
  case Opcode::PlaneShuffle:
  case Opcode::PlaneShuffleXor:
  case Opcode::PlaneShuffleUp:
  case Opcode::PlaneShuffleDown: return probe_shuffle;
  default: return reduction_of(code) ? probe_plane_reduction : nullptr;
  }
}

Probe atomic_probe(Opcode code) {
  const bool only_moves = code == Opcode::AtomicLoad || code == Opcode::AtomicStore || code == Opcode::AtomicExchange ||
                          code == Opcode::AtomicCompareExchange;
  return only_moves || update_of(code) ? probe_atomic : nullptr;
}

}  // namespace cubist::test
