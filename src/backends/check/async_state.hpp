// What the interpreter keeps of a cluster's asynchronous work.
//
// A copy or a product moves its data as soon as it starts. Its accesses belong to an agent of their own, and are
// ordered before only those units that learn of its end, from a barrier or a wait. So a missing wait is a race.
#pragma once

#include <deque>
#include <map>

#include "backends/check/ordering.hpp"
#include "ir/module.hpp"

namespace cubist::backends::check {

struct BarrierObject {
  std::int64_t arrivals = 0;  ///< In each phase.
  std::int64_t awaited_arrivals = 0;
  std::int64_t awaited_bytes = 0;
  std::uint64_t phase = 0;
  Ordering::Knowledge gathered = 0;
  Ordering::Knowledge released = 0;  ///< By the phases that have ended.
};

/// A numbered barrier of `sync_units`.
struct Meeting {
  std::uint64_t expected = 0;
  std::uint64_t arrived = 0;
  Ordering::Knowledge gathered = 0;
};

/// One unit's work of one kind that it has not waited for.
struct WorkQueue {
  struct Group {
    Ordering::Knowledge ends = 0;
    const ir::Op* last = nullptr;           ///< Null if it is empty.
    std::vector<std::size_t> accumulators;  ///< The regions that its products write.
  };

  Group open;
  std::deque<Group> committed;
};

/// One plane's part in its warpgroup.
struct WarpgroupPart {
  bool fenced = false;
  std::vector<std::size_t> touched;  ///< The accumulators that it has accessed since its last fence.
  std::uint64_t products = 0;
  const ir::Op* last_product = nullptr;
  bool has_set_registers = false;
};

struct AsyncState {
  std::map<std::size_t, BarrierObject> barriers;                   ///< By offset in the cluster's shared memory.
  std::map<std::pair<unsigned, std::uint64_t>, Meeting> meetings;  ///< By rank and number.
  /// By unit. Lane 0 keeps its plane's products.
  std::map<std::pair<unsigned, ir::AsyncWork>, WorkQueue> queues;
  std::map<unsigned, WarpgroupPart> parts;           ///< By plane.
  std::map<unsigned, std::int64_t> spare_registers;  ///< By rank: what its planes have given up, for one lane of each.
};

}  // namespace cubist::backends::check
