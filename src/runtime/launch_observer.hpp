// Watching launches, as a profiler does.
#pragma once

#include <atomic>

#include "runtime/queue_state.hpp"

namespace cubist::detail {

struct ObservedLaunch {
  std::string_view kernel;
  Dim3 cubes;
  Dim3 units;
  const DeviceState& device;
  /// Tells queues apart, while they live.
  const void* queue;
  /// Timed, and perhaps not yet ready.
  cubist::Event start;
  cubist::Event end;
};

class LaunchObserver {
public:
  virtual ~LaunchObserver() = default;
  /// Called on the launching thread, one call at a time, with the queue locked: it must not use any queue.
  virtual void launched(const ObservedLaunch& launch) = 0;
};

/// While there is an observer, graphs replay a launch at a time, so that it sees those too.
void add_observer(LaunchObserver& observer);
/// No call is under way once this returns.
void remove_observer(LaunchObserver& observer);

extern std::atomic<bool> any_observer;
inline bool is_observed() { return any_observer.load(std::memory_order_relaxed); }

/// Runs `send` between two events, and tells the observers.
void observe(QueueState& queue, std::string_view kernel, const Dim3& cubes, const Dim3& units,
             FunctionRef<void()> send);

}  // namespace cubist::detail
