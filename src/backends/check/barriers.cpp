// Barrier objects, numbered barriers, and waiting for groups of work.
#include <algorithm>

#include "backends/check/machine.hpp"
#include "ir/matrix.hpp"
#include "support/fail.hpp"

namespace cubist::backends::check {
namespace {

using ir::AsyncWork;
using ir::Opcode;

/// A barrier counts arrivals and bytes in 20 bits.
constexpr std::int64_t max_count = (1 << 20) - 1;

}  // namespace

void Machine::async_op(const Instruction& instruction) {
  const ir::Op& op = *instruction.op;
  switch (op.code) {
  case Opcode::BarrierWait: return wait_for_phase(instruction);
  case Opcode::SyncUnits: return sync_units(instruction);
  case Opcode::SyncCluster: return arrive(State::AtCluster);
  case Opcode::WarpgroupFence:
    require_whole_plane(instruction);
    async_.parts[strand_->plane].fenced = true;
    return async_.parts[strand_->plane].touched.clear();
  case Opcode::WarpgroupMma: return warpgroup_mma(instruction);
  case Opcode::SetRegisters: return set_registers(instruction);
  case Opcode::AsyncCommit:
  case Opcode::AsyncWait:
    if (static_cast<AsyncWork>(op.attributes[0]) != AsyncWork::Products) break;
    require_whole_plane(instruction);
    return settle(op, AsyncWork::Products, 0, strand_->active);
  default: break;
  }
  for (Mask rest = strand_->active; rest;) async_lane(instruction, take_lane(rest));
}

void Machine::async_lane(const Instruction& instruction, unsigned lane) {
  const ir::Op& op = *instruction.op;
  switch (op.code) {
  case Opcode::CopyAsync: return copy_async(instruction, lane);
  case Opcode::BulkLoad:
  case Opcode::BulkStore: return bulk_copy(instruction, lane);
  case Opcode::TensorLoad:
  case Opcode::TensorStore: return tensor_copy(instruction, lane);
  case Opcode::AsyncFence: return ordering_.async_fence(unit_of(lane), op.attributes[0] ? Fenced::All : Fenced::Shared);
  case Opcode::AsyncCommit:
  case Opcode::AsyncWait: {
    const auto work = static_cast<AsyncWork>(op.attributes[0]);
    settle(op, work, lane, lane_bit(lane));
    if (work == AsyncWork::Stores) settle(op, AsyncWork::StoreReads, lane, lane_bit(lane));
    if (work == AsyncWork::StoreReads && op.code == Opcode::AsyncCommit) settle(op, AsyncWork::Stores, lane, 0);
    return;
  }
  default: return update_barrier(instruction, lane);
  }
}

/// Commits or waits for the groups that `lane` keeps.
void Machine::settle(const ir::Op& op, AsyncWork work, unsigned lane, Mask waiters) {
  WorkQueue& queue = async_.queues[{unit_of(lane), work}];
  if (op.code == Opcode::AsyncCommit) return queue.committed.push_back(std::exchange(queue.open, {}));
  for (; std::cmp_greater(queue.committed.size(), op.attributes[1]); queue.committed.pop_front()) {
    ordering_.learn(strand_->plane, waiters, queue.committed.front().ends);
  }
}

WorkQueue::Group& Machine::enqueue(const Instruction& instruction, AsyncWork work, unsigned lane,
                                   Ordering::Knowledge end) {
  WorkQueue::Group& group = async_.queues[{unit_of(lane), work}].open;
  group.ends = ordering_.join(group.ends, end);
  group.last = instruction.op;
  return group;
}

BarrierObject& Machine::barrier_at(const Instruction& instruction, std::size_t operand, unsigned lane, unsigned rank) {
  const ir::Op& op = *instruction.op;
  const bool initialises = op.code == Opcode::BarrierInit;
  const Span span = span_at(instruction, operand, lane, 8, rank);
  if (!initialises && !async_.barriers.contains(span.offset)) {
    fail_at(op.location, "{} uses a barrier that is not initialised yet. Put {} after its initialisation",
            describe_lane(lane), rank == own_rank() ? "sync_cube()" : "the cluster's sync()");
  }
  span.binding->storage->mark_written(span.offset, span.bytes);
  touch(instruction, span, begin_event(instruction, initialises) + lane);
  return async_.barriers[span.offset];
}

void Machine::count(const Instruction& instruction, BarrierObject& barrier, std::int64_t arrivals, std::int64_t bytes,
                    Ordering::Knowledge news) {
  barrier.awaited_arrivals -= arrivals;
  barrier.awaited_bytes += bytes;
  barrier.gathered = ordering_.join(barrier.gathered, news);
  if (barrier.awaited_arrivals < 0) {
    fail_at(instruction.op->location, "this barrier has had all {} arrivals of its phase, and still waits for {} bytes",
            barrier.arrivals, barrier.awaited_bytes);
  }
  if (std::abs(barrier.awaited_bytes) > max_count) {
    fail_at(instruction.op->location, "a barrier counts at most {} bytes, not {}", max_count,
            std::abs(barrier.awaited_bytes));
  }
  if (barrier.awaited_arrivals != 0 || barrier.awaited_bytes != 0) return;
  barrier.awaited_arrivals = barrier.arrivals;
  barrier.released = barrier.gathered;
  ++barrier.phase;
  ++changes_;
}

void Machine::update_barrier(const Instruction& instruction, unsigned lane) {
  const Opcode code = instruction.code;
  const auto given = static_cast<std::int64_t>(code == Opcode::BarrierTrack ? 0 : input(instruction, 2, lane));
  const unsigned rank = code == Opcode::BarrierArriveAt ? live_rank(instruction, lane, given) : own_rank();
  BarrierObject& barrier = barrier_at(instruction, 0, lane, rank);
  switch (code) {
  case Opcode::BarrierInit:
    if (given < 1 || given > max_count) {
      fail_at(instruction.op->location, "a barrier's phase has 1 to {} arrivals, not {}", max_count, given);
    }
    barrier = {.arrivals = given, .awaited_arrivals = given};
    return;
  case Opcode::BarrierExpect: return count(instruction, barrier, 0, given, 0);
  case Opcode::BarrierTrack: {
    const WorkQueue& queue = async_.queues[{unit_of(lane), AsyncWork::Copies}];
    for (const WorkQueue::Group& group : queue.committed) count(instruction, barrier, 0, 0, group.ends);
    return count(instruction, barrier, 0, 0, queue.open.ends);
  }
  case Opcode::BarrierArriveAt: return count(instruction, barrier, 1, 0, ordering_.snapshot(unit_of(lane)));
  default:
    lanes(instruction.outputs.front())[lane] = barrier.phase;
    count(instruction, barrier, 1, given, ordering_.snapshot(unit_of(lane)));
  }
}

/// The strand runs this instruction again once something has changed.
void Machine::block(std::string reason) {
  --strand_->next;
  strand_->state = State::Blocked;
  strand_->stalled_at = changes_;
  strand_->blocked_by = std::move(reason);
}

void Machine::wait_for_phase(const Instruction& instruction) {
  const bool by_token = instruction.type == DType::U64;
  const BarrierObject* barrier = nullptr;
  Mask learners = 0;
  std::uint64_t index = 0;
  for (Mask rest = strand_->active; rest;) {
    const unsigned lane = take_lane(rest);
    if (!barrier || input(instruction, 1, lane) != index) {
      if (barrier) ordering_.learn(strand_->plane, std::exchange(learners, 0), barrier->released);
      barrier = &barrier_at(instruction, 0, lane, own_rank());
      index = input(instruction, 1, lane);
    }
    const std::uint64_t phase = input(instruction, 2, lane);
    if (!by_token && phase > 1) fail_at(instruction.op->location, "a phase's parity is 0 or 1, not {}", phase);
    if (by_token && phase + 1 < barrier->phase) {
      fail_at(instruction.op->location, "{} waits with a token of phase {}, but the barrier is already in phase {}",
              describe_lane(lane), phase, barrier->phase);
    }
    if (barrier->phase % 2 == phase % 2) {
      return block(fmt::format("{} waits for phase {} of barrier {}, which lacks {} of its {} arrivals and {} bytes",
                               describe_lane(lane), barrier->phase, index, barrier->awaited_arrivals, barrier->arrivals,
                               barrier->awaited_bytes));
    }
    learners |= lane_bit(lane);
  }
  if (barrier) ordering_.learn(strand_->plane, learners, barrier->released);
}

void Machine::sync_units(const Instruction& instruction) {
  require_whole_plane(instruction);
  const Location where = instruction.op->location;
  const std::uint64_t number = uniform_input(instruction, 0);
  const std::uint64_t units = uniform_input(instruction, 1);
  if (number < 1 || number > 15) fail_at(where, "a barrier's number is from 1 to 15, not {}", number);
  if (units == 0 || units % lanes_used() != 0)
    fail_at(where, "a numbered barrier is for whole planes, not {} units", units);
  Meeting& meeting = async_.meetings[{own_rank(), number}];
  if (meeting.arrived != 0 && meeting.expected != units) {
    fail_at(where, "{} expects {} units at barrier {}, where others expect {}", describe_lane(0), units, number,
            meeting.expected);
  }
  meeting.expected = units;
  meeting.arrived += lanes_used();
  meeting.gathered = ordering_.join(meeting.gathered, ordering_.snapshot(strand_->plane, strand_->active));
  if (instruction.op->attributes[0] == 0) {
    strand_->state = State::AtMeeting;
    strand_->meeting = number;
    strand_->blocked_by = fmt::format("{} waits for {} units at barrier {}", describe_lane(0), units, number);
  }
  if (meeting.arrived < units) return;
  for (Strand& strand : strands_) {
    if (strand.state != State::AtMeeting || strand.meeting != number || rank_of(strand.plane) != own_rank()) continue;
    ordering_.learn(strand.plane, strand.active, meeting.gathered);
    strand.state = State::Yielded;
  }
  meeting = {};
  ++changes_;
}

void Machine::set_registers(const Instruction& instruction) {
  require_whole_plane(instruction);
  const std::int64_t wanted = instruction.op->attributes[0];
  const std::int64_t first = ir::first_registers(units_.count());
  std::int64_t& spare = async_.spare_registers[own_rank()];
  bool& has_set = async_.parts[strand_->plane].has_set_registers;
  if (has_set) fail_at(instruction.op->location, "{} sets its registers a second time", describe_lane(0));
  if (wanted - first > spare) {
    return block(fmt::format("{} waits for {} registers. Each unit starts with {}, and others give up too few",
                             describe_lane(0), wanted, first));
  }
  spare -= wanted - first;
  has_set = true;
  ++changes_;
}

void Machine::require_finished_work() const {
  for (const auto& [owner, queue] : async_.queues) {
    if (owner.second != AsyncWork::StoreReads && owner.second != AsyncWork::Products) continue;
    const ir::Op* unfinished = queue.open.last;
    for (const WorkQueue::Group& group : queue.committed) unfinished = group.last ? group.last : unfinished;
    if (!unfinished) continue;
    fail_at(unfinished->location, "{} ends while this may still read shared memory. Commit it, and wait for it",
            describe(owner.first, ordering_.cube()));
  }
  constexpr unsigned planes = ir::warpgroup_units / ir::fragment_lanes;
  for (const auto& [plane, part] : async_.parts) {
    for (unsigned other = plane / planes * planes; other < (plane / planes + 1) * planes; ++other) {
      const std::uint64_t products = async_.parts.contains(other) ? async_.parts.at(other).products : 0;
      if (products >= part.products) continue;
      fail_at(part.last_product->location,
              "a warpgroup multiplies together, but {} starts {} products and {} starts {}",
              describe(plane * plane_size, ordering_.cube()), part.products,
              describe(other * plane_size, ordering_.cube()), products);
    }
  }
}

}  // namespace cubist::backends::check
