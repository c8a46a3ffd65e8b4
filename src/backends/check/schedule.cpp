// Giving planes their turns, and barriers.
#include <algorithm>

#include "backends/check/machine.hpp"
#include "ir/evaluate.hpp"
#include "support/fail.hpp"

namespace cubist::backends::check {
namespace {

std::string describe_position(std::uint64_t linear, const Dim3& extent) {
  if (extent.y == 1 && extent.z == 1) return std::to_string(linear);
  return fmt::format("({}, {}, {})", coordinate(linear, extent, 0), coordinate(linear, extent, 1),
                     coordinate(linear, extent, 2));
}

/// Whether a unit that exits at one point does so without first going past the other.
template <class Path>
bool exits_in_time(const Path& exit, const Path& barrier) {
  const auto [left, waited] = std::mismatch(exit.begin(), exit.end(), barrier.begin(), barrier.end());
  if (left->first != waited->first) return left->first < waited->first;
  return left->first->step == Step::Branch || left->second < waited->second;
}

}  // namespace

std::uint64_t coordinate(std::uint64_t linear, const Dim3& extent, unsigned axis) {
  for (unsigned faster = 0; faster < axis; ++faster) linear /= static_cast<std::uint64_t>(extent[faster]);
  return linear % static_cast<std::uint64_t>(extent[axis]);
}

std::string describe_line(const ir::Op& op) { return fmt::format("{}:{}", op.location.file, op.location.line); }

Machine::Machine(const Bytecode& code, const Options& options, Heap& heap, const Dim3& cubes,
                 std::span<const std::uint64_t> arguments)
    : code_(code),
      options_(options),
      cubes_(cubes),
      units_(code.module->facts.units),
      fixed_values_(code.fixed.size() * lanes_used_),
      fixed_(fixed_values_.data()),
      shared_(code.shared_bytes),
      tables_(code.tables.size()),
      races_(ordering_, code.instructions.size()) {
  const auto& parameters = code.module->kernel().parameters();
  for (std::size_t i = 0; i < code.fixed.size(); ++i) {
    std::uint64_t bits = code.fixed[i];
    if (i < parameters.size() && !parameters[i]->type.is_pointer()) {
      bits = arguments[i] & ir::low_mask(static_cast<unsigned>(parameters[i]->type.size()) * 8);
    }
    std::fill_n(fixed_ + i * lanes_used_, lanes_used_, bits);
  }
  bind_memory(heap, arguments);
}

void Machine::run() {
  constexpr std::int64_t max_cubes = 0xffffffff;
  if (cubes_.count() > max_cubes) fail("the check device runs at most {} cubes, not {}", max_cubes, cubes_.count());
  const auto count = static_cast<std::uint32_t>(cubes_.count());
  const unsigned planes = static_cast<unsigned>(units_.count() - 1) / lanes_used() + 1;
  for (std::uint32_t i = 0; i < count; ++i) {
    ordering_.start_cube(options_.contrary ? count - 1 - i : i, planes * plane_size);
    run_cube();
  }
}

void Machine::run_cube() {
  shared_.discard(0, shared_.size());
  if (shared_shadow_) shared_shadow_->clear();
  departures_.clear();
  const auto units = static_cast<unsigned>(units_.count());
  for (unsigned first = 0; first < units; first += lanes_used()) {
    const Mask live = lanes_below(std::min(units - first, lanes_used()));
    strands_.push_back({.plane = first / lanes_used(), .live = live, .active = live, .next = code_.entry});
  }
  if (options_.contrary) std::ranges::reverse(strands_);

  while (!strands_.empty()) {
    if (give_turns()) continue;
    for (const Strand& strand : strands_) {
      if (strand.state == State::Stalled) report_deadlock(strand);
    }
    release_barrier();
  }
}

/// Returns whether any strand could run.
bool Machine::give_turns() {
  bool any = false;
  // NOLINTNEXTLINE(modernize-loop-convert): a turn may add a strand.
  for (std::size_t i = 0; i < strands_.size(); ++i) {
    Strand& strand = strands_[i];
    if (strand.state == State::Yielded || (strand.state == State::Stalled && strand.stalled_at != changes_)) {
      take_turn(strand);
      any = true;
    }
  }
  std::erase_if(strands_, [](const Strand& strand) { return strand.state == State::Finished; });
  return any;
}

void Machine::take_turn(Strand& strand) {
  if (!strand.workspace) {
    if (idle_workspaces_.empty()) {
      workspaces_.push_back({std::vector<std::uint64_t>(std::size_t{code_.slot_count} * lanes_used_),
                             Storage(code_.local_bytes * lanes_used_)});
      idle_workspaces_.push_back(&workspaces_.back());
    }
    strand.workspace = idle_workspaces_.back();
    idle_workspaces_.pop_back();
  }
  strand_ = &strand;
  registers_ = strand.workspace->registers.data();
  strand.state = State::Running;
  if (strand.active == 0) resume();
  const Instruction* instructions = code_.instructions.data();
  while (strand.state == State::Running) execute(instructions[strand.next++]);

  const auto needs_workspace = [&](const Strand& other) {
    return other.workspace == strand.workspace && other.state != State::Finished;
  };
  if (std::ranges::none_of(strands_, needs_workspace)) idle_workspaces_.push_back(strand.workspace);
}

/// Live lanes that are not here may be about to exit in an arm that has yet to run. They go on alone: in a correct
/// kernel they never meet the others again.
void Machine::arrive() {
  Strand& strand = *strand_;
  if (strand.active != strand.live) {
    Strand& rest = strands_.emplace_back(strand);
    rest.live &= ~strand.active;
    rest.active = 0;
    rest.state = State::Yielded;
    strand.live = strand.active;
  }
  strand.state = State::AtBarrier;
}

void Machine::release_barrier() {
  const auto first_unit = [](const Strand& strand) { return strand.plane * plane_size + lowest_lane(strand.live); };
  const Path barrier = path_of(strands_.front());
  const auto report = [&](unsigned absent, std::string_view deed, const Path& path) {
    fail_at(barrier.back().first->op->location,
            "only some live units reach this barrier: {} waits here, but {} {} at {}",
            describe(first_unit(strands_.front()), ordering_.cube()), describe(absent, ordering_.cube()), deed,
            describe_line(*path.back().first->op));
  };
  for (const Departure& departure : departures_) {
    if (!exits_in_time(departure.path, barrier)) report(departure.unit, "skips it and ends", departure.path);
  }
  for (Strand& strand : strands_) {
    if (const Path path = path_of(strand); path != barrier) {
      const bool same_op = path.back() == barrier.back();
      report(first_unit(strand), same_op ? "waits in another trip or call" : "waits at another barrier", path);
    }
    strand.state = State::Yielded;
  }
  departures_.clear();
  ordering_.sync_cube();
  ++changes_;
}

void Machine::report_deadlock(const Strand& strand) const {
  fail_at(
      strand.frames.back().instruction->op->location,
      "deadlock: {} repeats this loop with nothing changing, and no unit that could end it can run. The other lanes "
      "of its plane wait for the loop to end, and a later cube need not start until this one has finished",
      describe(strand.plane * plane_size + lowest_lane(strand.active), ordering_.cube()));
}

Machine::Path Machine::path_of(const Strand& strand) const {
  Path path;
  path.reserve(strand.frames.size() + 1);
  for (const Frame& frame : strand.frames) path.emplace_back(frame.instruction, frame.round);
  path.emplace_back(&code_.instructions[strand.next - 1], 0);
  return path;
}

std::string Machine::describe(unsigned unit, std::uint32_t cube) const {
  return fmt::format("unit {} of cube {}", describe_position(position_of(unit), units_),
                     describe_position(cube, cubes_));
}

}  // namespace cubist::backends::check
