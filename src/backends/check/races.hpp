// Finding data races.
#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "backends/check/ordering.hpp"
#include "ir/module.hpp"

namespace cubist::backends::check {

/// One run of an access op by a plane.
struct Event {
  const ir::Op* op = nullptr;
  std::uint32_t cube = 0;
  Ordering::Time time = 0;
  unsigned plane = 0;
  bool writes = false;
  bool atomic = false;
  bool cube_scope = false;  ///< Atomic only among the units of its cube.
  /// Made by an engine that sees the units' writes only after an `async_fence`.
  bool needs_fence = false;
  Ordering::Agent agent = 0;
};

/// One unit's part in an event: the event's number times the plane size, plus the lane. 0 is none.
using Touch = std::uint32_t;

/// The recent touches of a block of memory. Pages are made on first use, and are only as fine as their accesses need.
class Shadow {
public:
  /// Oldest first. Three can hold a write and two reads by different units, and any later write races with one of those
  /// reads unless it is ordered after both.
  struct Cell {
    static constexpr unsigned capacity = 3;
    Touch touches[capacity];
  };
  static constexpr std::size_t page_bytes = 4096;

  Shadow(std::size_t bytes, Fenced by) : fence(by), pages_(bytes / page_bytes + 1) {}

  Fenced fence;  ///< The least that covers this memory.

  /// The cells of a range within one page.
  std::span<Cell> cells(std::size_t offset, std::size_t bytes);
  void clear();

private:
  struct Page {
    std::vector<Cell> cells;
    unsigned shift = 0;  ///< A cell stands for 2^shift bytes.
  };

  std::vector<Page> pages_;
};

class RaceDetector {
public:
  RaceDetector(Ordering& ordering, std::size_t instructions)
      : ordering_(ordering), events_(1), last_event_(instructions) {}

  Shadow& add_shadow(std::size_t bytes, Fenced by) { return shadows_.emplace_back(bytes, by); }

  /// Lane 0's touch in an event that happens now. `instruction` numbers the op.
  Touch begin(std::size_t instruction, const ir::Op& op, unsigned plane);
  Touch begin(const Event& event);
  /// Records the touch, and returns an earlier one that races with it, or 0. A `silent` write changes nothing.
  Touch record(Shadow& shadow, std::size_t offset, std::size_t bytes, Touch touch, bool silent);

  const Event& event(Touch touch) const { return events_[touch / plane_size]; }
  unsigned unit(Touch touch) const { return event(touch).plane * plane_size + touch % plane_size; }
  /// Whether the two are ordered, fences aside.
  bool precedes(Touch past, Touch now) { return ordering_.precedes(moment_of(past), unit(now)); }

private:
  Ordering::Moment moment_of(Touch touch) const {
    const Event& past = event(touch);
    return {past.cube, unit(touch), past.time, past.agent};
  }
  Touch record(Shadow::Cell& cell, Touch touch, bool silent, Fenced fence);
  /// 0 for one unit, 1 within a plane, 2 within a cube, else 3.
  unsigned distance(Touch a, Touch b) const;

  Ordering& ordering_;
  std::deque<Shadow> shadows_;
  std::vector<Event> events_;
  std::vector<std::uint32_t> last_event_;  ///< By instruction, so that a loop's trips share an event.
};

}  // namespace cubist::backends::check
