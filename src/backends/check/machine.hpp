// One launch on the `check` device.
//
// Clusters run one after another; without any, each cube is one. Their planes take turns, and are numbered through all
// their cubes. The lanes of a plane run in lockstep under the masks of structured control flow.
#pragma once

#include <deque>
#include <string>

#include "backends/check/async_state.hpp"
#include "backends/check/bytecode.hpp"
#include "backends/check/check.hpp"
#include "backends/check/races.hpp"
#include "backends/check/storage.hpp"

namespace cubist::backends::check {

class Machine {
public:
  Machine(const Bytecode& code, const Options& options, Heap& heap, const Dim3& cubes,
          std::span<const std::uint64_t> arguments);

  /// Throws a KernelError at the first mistake.
  void run();

private:
  /// What a plane needs while it runs. Planes that do not overlap in time share one.
  struct Workspace {
    std::vector<std::uint64_t> registers;
    Storage locals;
  };

  /// A branch, loop or call under way.
  struct Frame {
    const Instruction* instruction;
    Mask pending = 0;         ///< Lanes that wait for their arm, or for the next trip.
    Mask done = 0;            ///< Lanes that wait at the end.
    std::uint64_t round = 0;  ///< The current arm or trip.
    // What the trip began with, to tell a loop that has come back to the same state.
    Mask entered = 0;
    std::uint64_t changes = 0;
    bool carried_changed = false;
  };

  enum class State : std::uint8_t { Running, Yielded, Stalled, Blocked, AtBarrier, AtMeeting, AtCluster, Finished };

  /// Lanes of a plane that run together: all of them, unless a barrier splits off those that must exit.
  struct Strand {
    unsigned plane = 0;
    Mask live = 0;
    Mask active = 0;
    std::uint32_t next = 0;
    State state = State::Yielded;
    std::uint64_t stalled_at = 0;  ///< The count of changes to memory that it waits to see exceeded.
    Workspace* workspace = nullptr;
    std::vector<Frame> frames;
    std::uint64_t meeting = 0;
    std::string blocked_by;  ///< For the report of a deadlock.
  };

  /// A point in a unit's run: each enclosing instruction with its round, and then the instruction itself.
  using Path = std::vector<std::pair<const Instruction*, std::uint64_t>>;
  struct Departure {
    unsigned unit;
    Path path;
  };

  /// A Region in this launch.
  struct Binding {
    Storage* storage = nullptr;  ///< Null for a local array, which is in the workspace.
    Shadow* shadow = nullptr;    ///< Null where there can be no race.
    Region region;
  };
  /// What one lane accesses.
  struct Place {
    const Binding& binding;
    Storage& storage;
    std::size_t offset;
  };
  struct AccessShape;
  /// Bytes of shared or global memory.
  struct Span {
    const Binding* binding;
    std::size_t offset;  ///< In the storage.
    std::size_t bytes;
    std::size_t within;  ///< Its offset in the region.

    std::byte* data() const { return binding->storage->data() + offset; }
    Span part(std::size_t skip, std::size_t size) const { return {binding, offset + skip, size, within + skip}; }
  };

  // schedule.cpp
  void run_cluster();
  bool give_turns();
  void take_turn(Strand& strand);
  void arrive(State state);
  bool release_barriers();
  void release_barrier(unsigned rank);
  [[noreturn]] void report_deadlock() const;
  /// The linear position of a cluster's cube.
  std::uint64_t cube_of(std::uint32_t cluster, unsigned rank) const;
  Path path_of(const Strand& strand) const;
  std::string describe(unsigned unit, std::uint32_t cluster) const;
  std::string describe_lane(unsigned lane) const { return describe(unit_of(lane), ordering_.cube()); }

  // control.cpp
  void execute(const Instruction& instruction);
  void enter(const Instruction& instruction);
  void jump(const Instruction& instruction);
  void exit_lanes();
  void resume();
  void start_arm(Frame& frame);
  void start_trip(Frame& frame);
  void repeat(Frame& frame);

  // compute.cpp
  void move(const Slots& from, const Slots& to);
  bool carry(const Slots& from, const Slots& to);
  void compute(const Instruction& instruction);
  void check_domain(const Instruction& instruction);
  void disguise_nans(const Instruction& instruction);
  void reinterpret(const Instruction& instruction);
  void position(const Instruction& instruction);
  void plane_op(const Instruction& instruction);

  // access.cpp
  void bind_memory(Heap& heap, std::span<const std::uint64_t> arguments);
  void allocate(const Instruction& instruction);
  void misalignment(const Instruction& instruction);
  void access(const Instruction& instruction);
  void access_lane(const Instruction& instruction, const AccessShape& shape, unsigned lane);
  Place locate(const Instruction& instruction, const AccessShape& shape, unsigned lane);
  bool write(const Instruction& instruction, const AccessShape& shape, unsigned lane, std::byte* data);
  [[noreturn]] void report_stray(const Instruction& instruction, unsigned lane);
  [[noreturn]] void report_race(const Instruction& instruction, Touch touch, Touch rival);

  // matrix.cpp
  void matrix_op(const Instruction& instruction);
  void move_blocks(const Instruction& instruction);
  void warpgroup_mma(const Instruction& instruction);
  void use_registers(const Instruction& access);
  void require_whole_plane(const Instruction& instruction) const;
  std::uint64_t input(const Instruction& instruction, std::size_t operand, unsigned lane, unsigned component = 0) const;
  std::uint64_t uniform_input(const Instruction& instruction, std::size_t operand) const;

  // barriers.cpp
  void async_op(const Instruction& instruction);
  void async_lane(const Instruction& instruction, unsigned lane);
  void settle(const ir::Op& op, ir::AsyncWork work, unsigned lane, Mask waiters);
  WorkQueue::Group& enqueue(const Instruction& instruction, ir::AsyncWork work, unsigned lane, Ordering::Knowledge end);
  BarrierObject& barrier_at(const Instruction& instruction, std::size_t operand, unsigned lane, unsigned rank);
  void count(const Instruction& instruction, BarrierObject& barrier, std::int64_t arrivals, std::int64_t bytes,
             Ordering::Knowledge news);
  void update_barrier(const Instruction& instruction, unsigned lane);
  void block(std::string reason);
  void wait_for_phase(const Instruction& instruction);
  void sync_units(const Instruction& instruction);
  void set_registers(const Instruction& instruction);
  void require_finished_work() const;

  // copies.cpp
  Span span_in(const Instruction& instruction, unsigned lane, std::uint64_t pointer, std::uint64_t skip,
               std::size_t bytes, unsigned rank) const;
  /// At the element that an operand and the index after it name.
  Span span_at(const Instruction& instruction, std::size_t operand, unsigned lane, std::size_t bytes,
               unsigned rank) const;
  void require_aligned(const Instruction& instruction, unsigned lane, const Span& span, unsigned alignment) const;
  Touch begin_event(const Instruction& instruction, bool writes, Ordering::Agent agent = 0);
  /// Checks an access, and returns its bytes.
  std::byte* touch(const Instruction& instruction, const Span& span, Touch touch);
  [[noreturn]] void report_async_race(const Instruction& instruction, ir::Space space, Touch touch, Touch rival);
  unsigned live_rank(const Instruction& instruction, unsigned lane, std::int64_t rank) const;
  void copy_async(const Instruction& instruction, unsigned lane);
  void bulk_copy(const Instruction& instruction, unsigned lane);
  void tensor_copy(const Instruction& instruction, unsigned lane);
  void copy_box(const Instruction& instruction, unsigned lane, unsigned rank);

  /// The slot's value in each lane of the running strand.
  [[gnu::always_inline]] std::uint64_t* lanes(Slot slot) const {
    return (slot & fixed_slot ? fixed_ : registers_) + std::size_t{slot & ~fixed_slot} * lanes_used_;
  }
  /// Counts the empty lanes of narrow planes too, as the race detector does; `position_of` gives the `unit_pos`.
  unsigned unit_of(unsigned lane) const { return strand_->plane * plane_size + lane; }
  unsigned position_of(unsigned unit) const { return unit / plane_size % planes_ * lanes_used() + unit % plane_size; }
  unsigned rank_of(unsigned plane) const { return plane / planes_; }
  unsigned own_rank() const { return rank_of(strand_->plane); }
  unsigned lanes_used() const { return lanes_used_; }

  const Bytecode& code_;
  const Options& options_;
  const Dim3 cubes_;
  const Dim3 units_;
  const unsigned lanes_used_ = code_.module->facts.plane_size;
  const unsigned planes_ = static_cast<unsigned>(units_.count() - 1) / lanes_used_ + 1;  ///< In a cube.
  const Dim3 cluster_;

  std::vector<std::uint64_t> fixed_values_;
  std::uint64_t* fixed_ = nullptr;
  std::deque<Workspace> workspaces_;
  std::vector<Workspace*> idle_workspaces_;
  std::vector<std::uint64_t> scratch_;

  std::deque<Strand> strands_;
  std::vector<Departure> departures_;  ///< Since the last barrier.
  Strand* strand_ = nullptr;
  std::uint64_t* registers_ = nullptr;
  std::uint64_t trips_ = 0;
  std::uint64_t changes_ = 0;  ///< Counts the writes that changed memory, and the barriers.

  Storage shared_;
  Storage tables_;
  Storage nothing_{nullptr, 0};
  Shadow* shared_shadow_ = nullptr;
  std::vector<Binding> bindings_;
  Ordering ordering_;
  RaceDetector races_;
  AsyncState async_;
};

/// The position along an axis of the item numbered `linear`, x fastest.
std::uint64_t coordinate(std::uint64_t linear, const Dim3& extent, unsigned axis);
/// As `file:line`.
std::string describe_line(const ir::Op& op);

}  // namespace cubist::backends::check
