// Structured control flow under masks.
#include <algorithm>

#include "backends/check/machine.hpp"
#include "ir/evaluate.hpp"
#include "support/fail.hpp"

namespace cubist::backends::check {
namespace {

/// A plane gives way this often, in case it is waiting for another.
constexpr std::uint64_t trips_per_turn = 256;

std::size_t arm_for(const ir::Op& branch, std::uint64_t tag) {
  if (branch.code == ir::Opcode::If) return tag ? 0 : 1;
  const std::uint64_t mask = ir::low_mask(branch.operands[0]->type.scalar_bits());
  const auto& cases = branch.attributes;
  const auto matches = [&](std::int64_t value) { return (static_cast<std::uint64_t>(value) & mask) == tag; };
  return static_cast<std::size_t>(std::ranges::find_if(cases, matches) - cases.begin());
}

}  // namespace

void Machine::execute(const Instruction& instruction) {
  switch (instruction.step) {
  case Step::Compute: return compute(instruction);
  case Step::Move: return move(instruction.inputs, instruction.outputs);
  case Step::Reinterpret: return reinterpret(instruction);
  case Step::Misalignment: return misalignment(instruction);
  case Step::Position: return position(instruction);
  case Step::Plane: return plane_op(instruction);
  case Step::Allocate: return allocate(instruction);
  case Step::Access: return access(instruction);
  case Step::Fence:
    for (Mask rest = strand_->active; rest;) {
      const auto& attributes = instruction.op->attributes;
      ordering_.fence(unit_of(take_lane(rest)), static_cast<ir::Order>(attributes[0]),
                      static_cast<ir::Scope>(attributes[1]));
    }
    return;
  case Step::SyncPlane: return ordering_.sync_plane(strand_->plane, strand_->active);
  case Step::SyncCube: return arrive(State::AtBarrier);
  case Step::Matrix: return matrix_op(instruction);
  case Step::Async: return async_op(instruction);
  case Step::Branch: return start_arm(strand_->frames.emplace_back(Frame{&instruction, strand_->active}));
  case Step::Enter: return enter(instruction);
  case Step::Leave:
  case Step::Continue: return jump(instruction);
  case Step::Exit: return exit_lanes();
  case Step::Unreachable:
    fail_at(instruction.op->location, "{} reaches `unreachable`", describe_lane(lowest_lane(strand_->active)));
  }
}

void Machine::enter(const Instruction& instruction) {
  move(instruction.inputs, instruction.extra);
  start_trip(strand_->frames.emplace_back(Frame{&instruction, strand_->active}));
}

void Machine::jump(const Instruction& instruction) {
  Frame& target = strand_->frames[strand_->frames.size() - 1 - instruction.depth];
  if (instruction.step == Step::Continue) {
    target.carried_changed |= carry(instruction.inputs, target.instruction->extra);
    target.pending |= strand_->active;
  } else {
    move(instruction.inputs, target.instruction->outputs);
    target.done |= strand_->active;
  }
  resume();
}

void Machine::exit_lanes() {
  if (code_.has_barrier) departures_.push_back({unit_of(lowest_lane(strand_->active)), path_of(*strand_)});
  strand_->live &= ~strand_->active;
  resume();
}

/// The current block has no lanes left, so finds the next that has some.
void Machine::resume() {
  Strand& strand = *strand_;
  while (!strand.frames.empty()) {
    Frame& frame = strand.frames.back();
    frame.pending &= strand.live;
    if (frame.pending) return frame.instruction->step == Step::Branch ? start_arm(frame) : repeat(frame);
    strand.active = frame.done & strand.live;
    strand.next = frame.instruction->end;
    strand.frames.pop_back();
    if (strand.active) return;
  }
  strand.state = State::Finished;
}

/// Runs the arm of the lowest lane that is still waiting.
void Machine::start_arm(Frame& frame) {
  const Instruction& branch = *frame.instruction;
  const std::uint64_t* tags = lanes(branch.inputs.front());
  const std::uint64_t tag = tags[lowest_lane(frame.pending)];
  const std::size_t arm = arm_for(*branch.op, tag);
  // Only a switch's last arm is reached by different tags.
  const bool is_default = branch.code == ir::Opcode::Switch && arm + 1 == branch.blocks.size();
  Mask taken = 0;
  for (Mask rest = frame.pending; rest;) {
    const unsigned lane = take_lane(rest);
    if (tags[lane] == tag || (is_default && arm_for(*branch.op, tags[lane]) == arm)) taken |= Mask{1} << lane;
  }
  frame.pending &= ~taken;
  frame.round = arm;
  strand_->active = taken;
  strand_->next = branch.blocks[arm];
}

void Machine::start_trip(Frame& frame) {
  strand_->active = frame.entered = frame.pending;
  strand_->next = frame.instruction->blocks.front();
  frame.pending = 0;
  frame.changes = changes_;
  frame.carried_changed = false;
}

void Machine::repeat(Frame& frame) {
  if (++trips_ > options_.max_trips) fail_at(frame.instruction->op->location, "loops ran over {} trips", trips_ - 1);
  // A trip that changed nothing will be followed by its like until another plane writes.
  if (frame.pending == frame.entered && !frame.carried_changed && frame.changes == changes_) {
    strand_->state = State::Stalled;
    strand_->stalled_at = changes_;
  } else if (trips_ % trips_per_turn == 0) {
    strand_->state = State::Yielded;
  }
  ++frame.round;
  start_trip(frame);
}

}  // namespace cubist::backends::check
