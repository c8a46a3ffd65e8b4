// Runs of bytes that one op touches, and asynchronous copies.
#include <cmath>
#include <cstring>

#include "backends/check/machine.hpp"
#include "ir/evaluate.hpp"
#include "ir/matrix.hpp"
#include "support/fail.hpp"

namespace cubist::backends::check {
namespace {

using ir::AsyncWork;
using ir::Opcode;
using Coordinates = std::array<std::int64_t, ir::max_tensor_rank>;

/// A tensor map with the launch's arguments, and the rows of one of its boxes.
struct Box {
  ir::TensorMapLayout layout;
  std::size_t rank = layout.axes.size();
  Coordinates shape{};
  Coordinates strides{};
  Coordinates start{};
  Coordinates taps{};

  /// Moves to the next row. A tiled box ends at its own edges, and an im2col one wraps at the windows' last positions.
  void advance(Coordinates& at) const {
    for (std::size_t axis = rank - 1; axis-- > 0;) {
      const auto& along = layout.axes[axis];
      at[axis] += along.step;
      const std::int64_t end = layout.pixels ? shape[axis] + along.upper : start[axis] + along.box * along.step;
      if (axis == 0 || at[axis] < end) return;
      at[axis] = layout.pixels ? along.lower : start[axis];
    }
  }

  /// Where the row would have its element 0, if the tensor has that row.
  std::optional<std::int64_t> row_at(const Coordinates& at) const {
    std::int64_t offset = 0;
    for (std::size_t axis = 0; axis + 1 < rank; ++axis) {
      const std::int64_t position = at[axis] + taps[axis];
      if (position < 0 || position >= shape[axis]) return {};
      offset += position * strides[axis];
    }
    return offset;
  }

  std::string fault(std::int64_t size, bool loads) const {
    if (start[rank - 1] * size % 16 != 0) {
      return fmt::format("starts {} bytes along the last axis, which is not a multiple of 16", start[rank - 1] * size);
    }
    for (std::size_t axis = 0; axis < rank; ++axis) {
      const auto& along = layout.axes[axis];
      if (!loads && start[axis] < 0) return fmt::format("stores at the negative coordinate {}", start[axis]);
      if (layout.pixels == 0 || axis == 0 || axis + 1 == rank) continue;
      if (start[axis] >= along.lower && start[axis] < shape[axis] + along.upper) continue;
      return fmt::format("starts at {}, but windows start from {} to {}", start[axis], along.lower,
                         shape[axis] + along.upper - 1);
    }
    return {};
  }
};

}  // namespace

Machine::Span Machine::span_in(const Instruction& instruction, unsigned lane, std::uint64_t pointer, std::uint64_t skip,
                               std::size_t bytes, unsigned rank) const {
  const Binding& binding = bindings_[pointer >> pointer_offset_bits];
  const Region& region = binding.region;
  const std::uint64_t within = (pointer & ir::low_mask(pointer_offset_bits)) + skip;
  if (within > region.size || bytes > region.size - within) {
    fail_at(instruction.op->location, "{} is out of range: {} uses {} bytes from byte {} on, of {} in {} memory",
            instruction.op->info().name, describe_lane(lane), bytes, within, region.size, ir::name(region.space));
  }
  const std::size_t cube = region.space == ir::Space::Shared ? rank * code_.shared_bytes : 0;
  return {&binding, cube + region.begin + within, bytes, within};
}

Machine::Span Machine::span_at(const Instruction& instruction, std::size_t operand, unsigned lane, std::size_t bytes,
                               unsigned rank) const {
  const std::uint64_t size = instruction.op->operands[operand]->type.element().size();
  const std::uint64_t index = std::min(input(instruction, operand + 1, lane), std::uint64_t{1} << pointer_offset_bits);
  return span_in(instruction, lane, input(instruction, operand, lane), index * size, bytes, rank);
}

void Machine::require_aligned(const Instruction& instruction, unsigned lane, const Span& span,
                              unsigned alignment) const {
  const Region& region = span.binding->region;
  // Only what a shared array asks for holds on other devices.
  const std::uint64_t address = region.space == ir::Space::Shared ? span.within | region.alignment
                                                                  : reinterpret_cast<std::uintptr_t>(span.data());
  if (address % alignment == 0) return;
  fail_at(instruction.op->location, "{} needs {} memory that is aligned to {} bytes, but that of {} is aligned to {}",
          instruction.op->info().name, ir::name(region.space), alignment, describe_lane(lane), address & -address);
}

Touch Machine::begin_event(const Instruction& instruction, bool writes, Ordering::Agent agent) {
  return races_.begin({.op = instruction.op,
                       .cube = ordering_.cube(),
                       .time = ordering_.now(),
                       .plane = strand_->plane,
                       .writes = writes,
                       .needs_fence = agent != 0 && instruction.code != Opcode::CopyAsync,
                       .agent = agent});
}

std::byte* Machine::touch(const Instruction& instruction, const Span& span, Touch touch) {
  const Binding& binding = *span.binding;
  const bool writes = races_.event(touch).writes;
  const unsigned lane = touch % plane_size;
  if (binding.shadow) {
    if (const Touch rival = races_.record(*binding.shadow, span.offset, span.bytes, touch, false)) {
      report_async_race(instruction, binding.region.space, touch, rival);
    }
  }
  if (writes) {
    binding.storage->mark_written(span.offset, span.bytes);
  } else if (options_.watch_memory && !binding.storage->is_initialised(span.offset, span.bytes)) {
    fail_at(instruction.op->location, "the {} of {} reads uninitialised {} memory, at byte {}",
            instruction.op->info().name, describe_lane(lane), ir::name(binding.region.space), span.within);
  }
  return span.data();
}

void Machine::report_async_race(const Instruction& instruction, ir::Space space, Touch touch, Touch rival) {
  const Event& now = races_.event(touch);
  const Event& past = races_.event(rival);
  std::string_view kind = "data race";
  std::string_view remedy = "Put a barrier between them";
  if (races_.precedes(rival, touch)) {
    kind = "missing fence";
    remedy = space == ir::Space::Shared ? "Put async_fence() after the write, before the barrier"
                                        : "Put async_fence(Space::Global) after the write, before the barrier";
  } else if (past.agent != 0) {
    kind = "missing wait";
    remedy = "Wait for that to end, and put a barrier after the wait if another unit waits";
  }
  fail_at(instruction.op->location, "{} in {} memory: the {} of {} {} bytes that the {} of {} {} at {}. {}", kind,
          ir::name(space), now.op->info().name, describe(races_.unit(touch), now.cube), now.writes ? "writes" : "reads",
          past.op->info().name, describe(races_.unit(rival), past.cube), past.writes ? "writes" : "reads",
          describe_line(*past.op), remedy);
}

unsigned Machine::live_rank(const Instruction& instruction, unsigned lane, std::int64_t rank) const {
  if (rank >= cluster_.count()) {
    fail_at(instruction.op->location, "{} names cube {} of a cluster of {}", describe_lane(lane), rank,
            cluster_.count());
  }
  for (const Strand& strand : strands_) {
    if (rank_of(strand.plane) == rank && strand.state != State::Finished) return static_cast<unsigned>(rank);
  }
  fail_at(
      instruction.op->location,
      "{} uses the shared memory of its cluster's cube {}, which has ended. End the kernel with the cluster's sync()",
      describe_lane(lane), rank);
}

void Machine::copy_async(const Instruction& instruction, unsigned lane) {
  const auto bytes = static_cast<unsigned>(instruction.op->attributes[0]);
  const std::uint64_t taken = input(instruction, 4, lane);
  if (taken > bytes) fail_at(instruction.op->location, "copy_async cannot take {} bytes to fill {}", taken, bytes);
  const Ordering::Agent agent = ordering_.new_agent();
  const Span to = span_at(instruction, 0, lane, bytes, own_rank());
  require_aligned(instruction, lane, to, bytes);
  std::memset(touch(instruction, to, begin_event(instruction, true, agent) + lane), 0, bytes);
  if (taken > 0) {
    const Span from = span_at(instruction, 2, lane, taken, own_rank());
    require_aligned(instruction, lane, from, bytes);
    std::memcpy(to.data(), touch(instruction, from, begin_event(instruction, false, agent) + lane), taken);
  }
  enqueue(instruction, AsyncWork::Copies, lane, ordering_.end_of(agent));
}

void Machine::bulk_copy(const Instruction& instruction, unsigned lane) {
  const std::uint64_t bytes = input(instruction, 4, lane);
  if (bytes % 16 != 0) fail_at(instruction.op->location, "a bulk copy moves a multiple of 16 bytes, not {}", bytes);
  const Span to = span_at(instruction, 0, lane, bytes, own_rank());
  const Span from = span_at(instruction, 2, lane, bytes, own_rank());
  for (const Span& span : {to, from}) require_aligned(instruction, lane, span, 16);
  const bool loads = instruction.code == Opcode::BulkLoad;
  const Ordering::Agent reader = ordering_.new_agent();
  const Ordering::Agent writer = loads ? reader : ordering_.new_agent();
  const std::byte* data = touch(instruction, from, begin_event(instruction, false, reader) + lane);
  std::memcpy(touch(instruction, to, begin_event(instruction, true, writer) + lane), data, bytes);
  if (loads) {
    BarrierObject& barrier = barrier_at(instruction, 5, lane, own_rank());
    return count(instruction, barrier, 0, -static_cast<std::int64_t>(bytes), ordering_.end_of(reader));
  }
  enqueue(instruction, AsyncWork::StoreReads, lane, ordering_.end_of(reader));
  enqueue(instruction, AsyncWork::Stores, lane, ordering_.end_of(writer));
}

void Machine::tensor_copy(const Instruction& instruction, unsigned lane) {
  if (instruction.code == Opcode::TensorStore || instruction.op->attributes[0] == 0) {
    return copy_box(instruction, lane, own_rank());
  }
  for (Mask rest = input(instruction, 5, lane); rest;) {
    copy_box(instruction, lane, live_rank(instruction, lane, take_lane(rest)));
  }
}

void Machine::copy_box(const Instruction& instruction, unsigned lane, unsigned rank) {
  const ir::Op& op = *instruction.op;
  const bool loads = op.code == Opcode::TensorLoad;
  const DType type = op.operands[1]->type.dtype();
  const auto size = static_cast<std::int64_t>(ir::Type(type).size());
  const auto argument = [&](std::size_t i) { return static_cast<std::int64_t>(*lanes(instruction.extra[i])); };
  const auto coordinate = [&](std::size_t i) {
    return ir::sign_extend(input(instruction, (loads ? 6 : 3) + i, lane), 32);
  };
  Box box{*ir::TensorMapLayout::read(op.operands[0]->op->attributes)};
  const std::size_t last = box.rank - 1;
  for (std::size_t axis = 0; axis <= last; ++axis) {
    box.shape[axis] = argument(2 + axis);
    box.start[axis] = coordinate(axis);
    if (axis < last) box.strides[axis] = argument(2 + box.rank + axis);
    if (box.layout.pixels != 0 && axis > 0 && axis < last) box.taps[axis] = coordinate(last + axis);
  }
  if (const std::string fault = box.fault(size, loads); !fault.empty()) {
    fail_at(op.location, "the {} of {} {}", op.info().name, describe_lane(lane), fault);
  }

  const auto swizzle = static_cast<unsigned>(box.layout.swizzle);
  const std::int64_t bytes = box.layout.box_elements() * size;
  const Span tile = span_at(instruction, 1, lane, static_cast<std::size_t>(bytes), rank);
  require_aligned(instruction, lane, tile, std::max(8 * swizzle, 128U));
  const Ordering::Agent reader = ordering_.new_agent();
  const Ordering::Agent writer = loads ? reader : ordering_.new_agent();
  const Touch reading = begin_event(instruction, false, reader) + lane;
  const Touch writing = begin_event(instruction, true, writer) + lane;
  const std::uint64_t filler = box.layout.nan_fill ? ir::encode_float(type, NAN) : 0;
  const std::int64_t run = 16 / size;
  std::uint64_t done = 0;
  for (Coordinates at = box.start; std::cmp_less(done, bytes); box.advance(at)) {
    const std::optional<std::int64_t> row = box.row_at(at);
    for (std::int64_t column = at[last]; column < at[last] + box.layout.axes[last].box; column += run, done += 16) {
      const Span near = tile.part(ir::swizzled(done, swizzle), 16);
      if (loads) touch(instruction, near, writing);
      for (std::int64_t i = 0; loads && i < run; ++i) std::memcpy(near.data() + i * size, &filler, size);
      if (!row || column < 0 || column >= box.shape[last]) continue;
      const auto inside = static_cast<std::size_t>(std::min(run, box.shape[last] - column) * size);
      const Span far = span_in(instruction, lane, argument(0), (argument(1) + *row + column) * size, inside, rank);
      const std::byte* data = touch(instruction, loads ? far : near.part(0, inside), reading);
      std::memcpy(loads ? near.data() : touch(instruction, far, writing), data, inside);
    }
  }
  if (loads) return count(instruction, barrier_at(instruction, 3, lane, rank), 0, -bytes, ordering_.end_of(reader));
  enqueue(instruction, AsyncWork::StoreReads, lane, ordering_.end_of(reader));
  enqueue(instruction, AsyncWork::Stores, lane, ordering_.end_of(writer));
}

}  // namespace cubist::backends::check
