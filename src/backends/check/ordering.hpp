// Which accesses happen before which.
//
// What a unit knows to have happened is a node in a graph that only grows. A node says that some units' earlier
// accesses have happened, as has all that its two parents say. So synchronising costs the same however many units there
// are, where vector clocks would grow with the grid, and the graph is searched only for accesses that conflict.
#pragma once

#include <array>
#include <cstdint>
#include <unordered_map>
#include <vector>

#include <cubist/ir/opcode.hpp>

#include "backends/check/lanes.hpp"

namespace cubist::backends::check {

/// Which memory's writes an `async_fence` shows to the engines that copy and multiply.
enum class Fenced : std::uint8_t { None, Shared, All };

/// Cubes run one at a time, and `unit` is always a linear position in the current one. A cluster counts as one cube.
class Ordering {
public:
  /// The number of nodes so far.
  using Time = std::uint32_t;

  /// Things that have happened: a node, of which 0 says nothing.
  using Knowledge = Time;
  /// Numbers an asynchronous copy or product, from 1 on.
  using Agent = std::uint32_t;

  /// When a unit did something.
  struct Moment {
    std::uint32_t cube;
    unsigned unit;
    Time time;
    Agent agent = 0;  ///< If set, the unit only started it.
    bool operator==(const Moment&) const = default;
  };

  Ordering() : nodes_(1) {}

  void start_cube(std::uint32_t cube, unsigned units);
  std::uint32_t cube() const { return cube_; }
  Time now() const { return static_cast<Time>(nodes_.size()); }

  void sync_cube();
  void sync_plane(unsigned plane, Mask lanes);
  void fence(unsigned unit, ir::Order order, ir::Scope scope);
  void read_atomically(unsigned unit, const void* address, ir::Order order, ir::Scope scope);
  /// An `update` reads too, so it passes on what earlier writes released.
  void write_atomically(unsigned unit, const void* address, ir::Order order, ir::Scope scope, bool update);
  void async_fence(unsigned unit, Fenced fenced);

  /// All that the unit knows and has done.
  Knowledge snapshot(unsigned unit) { return snapshot(unit / plane_size, lane_bit(unit % plane_size)); }
  Knowledge snapshot(unsigned plane, Mask lanes);
  Knowledge join(Knowledge older, Knowledge newer);
  void learn(unsigned plane, Mask lanes, Knowledge news);
  Agent new_agent() { return ++agents_; }
  /// That the agent's accesses so far have happened.
  Knowledge end_of(Agent agent) { return add(0, first_agent + agent, ~Mask{0}); }

  /// Whether `past` happens before what `unit` does now, by program order or a cube barrier.
  bool plainly_precedes(const Moment& past, unsigned unit) const {
    return past.agent == 0 && past.cube == cube_ && (past.unit == unit || past.time <= barrier_);
  }
  /// The same, by any means that pass through such a fence.
  bool precedes(const Moment& past, unsigned unit, Fenced through = Fenced::None);

private:
  /// Node 0 says nothing. A node's number is the time at which it was made.
  using NodeId = Time;
  static constexpr std::uint32_t every_plane = ~std::uint32_t{0};
  /// A node's `plane` may be an agent, counted from here.
  static constexpr std::uint32_t first_agent = 1 << 16;
  /// Releases are tracked twice: as the cube sees them, and as the device does.
  static constexpr unsigned scope_count = 2;

  struct Node {
    std::array<NodeId, 2> parents{};
    std::uint32_t cube = 0;
    std::uint32_t plane = 0;
    Mask lanes = 0;
    /// Twice the search's number, plus one if it had passed its fence.
    std::uint64_t last_search = 0;
    Fenced fenced = Fenced::None;
  };

  /// A search that succeeded. A copy asks the same of each of its bytes.
  struct Answer {
    Moment past{};
    NodeId known = 0;
    Fenced through = Fenced::None;
    bool operator==(const Answer&) const = default;
  };

  struct Unit {
    NodeId known = 0;
    /// What its last release fence lets a relaxed write publish.
    std::array<NodeId, scope_count> fenced{};
    /// What its relaxed reads saw, which an acquire fence makes known.
    std::array<NodeId, scope_count> glimpsed{};
  };

  NodeId add(NodeId parent, std::uint32_t plane, Mask lanes);

  std::vector<Node> nodes_;
  std::vector<Unit> units_;
  std::array<std::unordered_map<const void*, NodeId>, scope_count> published_;
  std::uint32_t cube_ = 0;
  NodeId barrier_ = 0;
  std::uint64_t searches_ = 0;
  Agent agents_ = 0;
  std::vector<std::pair<NodeId, bool>> to_search_;
  std::array<Answer, 61> answers_{};
};

}  // namespace cubist::backends::check
