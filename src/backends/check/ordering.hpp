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

/// Cubes run one at a time, and `unit` is always a linear position in the current one.
class Ordering {
public:
  /// The number of nodes so far.
  using Time = std::uint32_t;

  /// When a unit did something.
  struct Moment {
    std::uint32_t cube;
    unsigned unit;
    Time time;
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

  /// Whether `past` happens before what `unit` does now, by program order or a cube barrier.
  bool plainly_precedes(const Moment& past, unsigned unit) const {
    return past.cube == cube_ && (past.unit == unit || past.time <= barrier_);
  }
  /// The same, by any means.
  bool precedes(const Moment& past, unsigned unit);

private:
  /// Node 0 says nothing. A node's number is the time at which it was made.
  using NodeId = Time;
  static constexpr std::uint32_t every_plane = ~std::uint32_t{0};
  /// Releases are tracked twice: as the cube sees them, and as the device does.
  static constexpr unsigned scope_count = 2;

  struct Node {
    std::array<NodeId, 2> parents{};
    std::uint32_t cube = 0;
    std::uint32_t plane = 0;
    Mask lanes = 0;
    std::uint64_t last_search = 0;
  };

  struct Unit {
    NodeId known = 0;
    /// What its last release fence lets a relaxed write publish.
    std::array<NodeId, scope_count> fenced{};
    /// What its relaxed reads saw, which an acquire fence makes known.
    std::array<NodeId, scope_count> glimpsed{};
  };

  NodeId add(NodeId parent, std::uint32_t plane, Mask lanes);
  NodeId join(NodeId older, NodeId newer);
  /// All that the unit knows and has done.
  NodeId snapshot(unsigned unit);

  std::vector<Node> nodes_;
  std::vector<Unit> units_;
  std::array<std::unordered_map<const void*, NodeId>, scope_count> published_;
  std::uint32_t cube_ = 0;
  NodeId barrier_ = 0;
  std::uint64_t searches_ = 0;
  std::vector<NodeId> to_search_;
};

}  // namespace cubist::backends::check
