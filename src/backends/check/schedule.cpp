// Giving planes their turns, and barriers.
#include <algorithm>
#include <ranges>

#include "backends/check/machine.hpp"
#include "ir/evaluate.hpp"
#include "ir/matrix.hpp"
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
      cluster_(ir::cluster_shape(*code.module)),
      fixed_values_(code.fixed.size() * lanes_used_),
      fixed_(fixed_values_.data()),
      shared_(code.shared_bytes * static_cast<std::size_t>(cluster_.count())),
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
  const auto count = static_cast<std::uint32_t>(cubes_.count() / cluster_.count());
  const auto planes = planes_ * static_cast<unsigned>(cluster_.count());
  for (std::uint32_t i = 0; i < count; ++i) {
    ordering_.start_cube(options_.contrary ? count - 1 - i : i, planes * plane_size);
    run_cluster();
  }
}

void Machine::run_cluster() {
  shared_.discard(0, shared_.size());
  if (shared_shadow_) shared_shadow_->clear();
  departures_.clear();
  async_ = {};
  const auto units = static_cast<unsigned>(units_.count());
  for (unsigned plane = 0; plane < planes_ * cluster_.count(); ++plane) {
    const Mask live = lanes_below(std::min(units - plane % planes_ * lanes_used(), lanes_used()));
    strands_.push_back({.plane = plane, .live = live, .active = live, .next = code_.entry});
  }
  if (options_.contrary) std::ranges::reverse(strands_);

  while (!strands_.empty()) {
    if (!give_turns() && !release_barriers()) report_deadlock();
  }
  require_finished_work();
}

std::uint64_t Machine::cube_of(std::uint32_t cluster, unsigned rank) const {
  if (cluster_.count() == 1) return cluster;
  const Dim3 clusters{cubes_.x / cluster_.x, cubes_.y / cluster_.y, cubes_.z / cluster_.z};
  std::uint64_t cube = 0;
  for (unsigned axis = 3; axis-- > 0;) {
    cube =
        cube * cubes_[axis] + coordinate(cluster, clusters, axis) * cluster_[axis] + coordinate(rank, cluster_, axis);
  }
  return cube;
}

/// Returns whether any strand could run.
bool Machine::give_turns() {
  bool any = false;
  // NOLINTNEXTLINE(modernize-loop-convert): a turn may add a strand.
  for (std::size_t i = 0; i < strands_.size(); ++i) {
    Strand& strand = strands_[i];
    const bool awaits_change = strand.state == State::Stalled || strand.state == State::Blocked;
    if (strand.state == State::Yielded || (awaits_change && strand.stalled_at != changes_)) {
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
void Machine::arrive(State state) {
  Strand& strand = *strand_;
  if (strand.active != strand.live) {
    Strand& rest = strands_.emplace_back(strand);
    rest.live &= ~strand.active;
    rest.active = 0;
    rest.state = State::Yielded;
    strand.live = strand.active;
  }
  strand.state = state;
}

/// Returns whether all of some cube, or all of the cluster, were waiting for each other.
bool Machine::release_barriers() {
  if (std::ranges::all_of(strands_, [](const Strand& strand) { return strand.state == State::AtCluster; })) {
    for (Strand& strand : strands_) strand.state = State::Yielded;
    ordering_.sync_cube();
    ++changes_;
    return true;
  }
  const std::uint64_t before = changes_;
  for (unsigned rank = 0; rank < cluster_.count(); ++rank) {
    auto own = strands_ | std::views::filter([&](const Strand& strand) { return rank_of(strand.plane) == rank; });
    const auto waits = [](const Strand& strand) { return strand.state == State::AtBarrier; };
    if (!own.empty() && std::ranges::all_of(own, waits)) release_barrier(rank);
  }
  return changes_ != before;
}

void Machine::release_barrier(unsigned rank) {
  auto own = strands_ | std::views::filter([&](const Strand& strand) { return rank_of(strand.plane) == rank; });
  const auto is_own = [&](const Departure& departure) { return rank_of(departure.unit / plane_size) == rank; };
  const auto first_unit = [](const Strand& strand) { return strand.plane * plane_size + lowest_lane(strand.live); };
  const Path barrier = path_of(own.front());
  const auto report = [&](unsigned absent, std::string_view deed, const Path& path) {
    fail_at(barrier.back().first->op->location,
            "only some live units reach this barrier: {} waits here, but {} {} at {}",
            describe(first_unit(own.front()), ordering_.cube()), describe(absent, ordering_.cube()), deed,
            describe_line(*path.back().first->op));
  };
  for (const Departure& departure : departures_ | std::views::filter(is_own)) {
    if (!exits_in_time(departure.path, barrier)) report(departure.unit, "skips it and ends", departure.path);
  }
  for (Strand& strand : own) {
    if (const Path path = path_of(strand); path != barrier) {
      const bool same_op = path.back() == barrier.back();
      report(first_unit(strand), same_op ? "waits in another trip or call" : "waits at another barrier", path);
    }
    strand.state = State::Yielded;
  }
  std::erase_if(departures_, is_own);
  ++changes_;
  if (cluster_.count() == 1) return ordering_.sync_cube();
  Ordering::Knowledge known = 0;
  const auto planes = std::views::iota(rank * planes_, (rank + 1) * planes_);
  for (const unsigned plane : planes)
    known = ordering_.join(known, ordering_.snapshot(plane, lanes_below(lanes_used())));
  for (const unsigned plane : planes) ordering_.learn(plane, lanes_below(lanes_used()), known);
}

void Machine::report_deadlock() const {
  const auto find = [&](State state) { return std::ranges::find(strands_, state, &Strand::state); };
  if (find(State::Stalled) == strands_.end()) {
    std::string waits;
    std::vector<const ir::Op*> listed;
    for (const Strand& strand : strands_) {
      const bool blocked = strand.state == State::Blocked;
      const ir::Op* op = code_.instructions[strand.next - (blocked ? 0 : 1)].op;
      if (std::ranges::contains(listed, op)) continue;
      listed.push_back(op);
      const std::string unit = describe(strand.plane * plane_size + lowest_lane(strand.active), ordering_.cube());
      const bool has_reason = blocked || strand.state == State::AtMeeting;
      waits += fmt::format(". At {}, {}", describe_line(*op),
                           has_reason ? strand.blocked_by : fmt::format("{} waits in {}", unit, op->info().name));
    }
    fail_at(listed.front()->location, "deadlock: no unit can go on{}", waits);
  }
  const Strand& strand = *find(State::Stalled);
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

std::string Machine::describe(unsigned unit, std::uint32_t cluster) const {
  return fmt::format("unit {} of cube {}", describe_position(position_of(unit), units_),
                     describe_position(cube_of(cluster, rank_of(unit / plane_size)), cubes_));
}

}  // namespace cubist::backends::check
