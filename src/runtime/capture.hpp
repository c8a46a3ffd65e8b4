#pragma once

#include <unordered_map>

#include "runtime/step.hpp"

namespace cubist::detail {

/// While it lives, what this thread sends to a queue is recorded here. The queue's stream knows nothing of it, so
/// compiling and allocating go on as usual, and so do other threads.
class Capture {
public:
  explicit Capture(QueueState& queue);
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;
  ~Capture() { innermost = outer_; }

  static Capture* of(const QueueState& queue) {
    Capture* capture = innermost;
    while (capture && &capture->queue_ != &queue) capture = capture->outer_;
    return capture;
  }
  /// Throws an Error if the queue is being captured. `action` completes "cannot ... a queue".
  static void refuse(const QueueState& queue, std::string_view action);

  void add(Step step) {
    ++writes_sent;
    steps_.push_back(std::move(step));
  }
  /// Memory for the graph to keep. What an earlier call gave, and only recorded steps still hold, is given again.
  Memory allocate(std::size_t bytes);

  std::vector<Step> take_steps() { return std::move(steps_); }

private:
  static inline constinit thread_local Capture* innermost = nullptr;

  void count_holds();

  QueueState& queue_;
  Capture* outer_;
  std::vector<Step> steps_;
  std::vector<Memory> scratch_;
  /// How many operands of the first `counted_steps_` steps share each allocation.
  std::unordered_map<const Allocation*, long> holds_;
  std::size_t counted_steps_ = 0;
};

}  // namespace cubist::detail
