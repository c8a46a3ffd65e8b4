// Tells the time that a first call spends on compiling and tuning from the time that each call will take.
#pragma once

#include <chrono>

namespace cubist::detail {

/// Seconds from an arbitrary start.
inline double steady_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

/// Counts its lifetime as this thread's setup time. Timers may nest.
class SetupTimer {
public:
  SetupTimer() = default;
  SetupTimer(const SetupTimer&) = delete;
  SetupTimer& operator=(const SetupTimer&) = delete;
  ~SetupTimer() { total_ = steady_seconds() - start_; }

  /// Like `steady_seconds`, but what a finished timer has counted is left out.
  static double working_seconds() { return steady_seconds() - total_; }

private:
  static inline thread_local double total_ = 0;
  double start_ = working_seconds();
};

}  // namespace cubist::detail
