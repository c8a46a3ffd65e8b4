#pragma once

#include <future>

#include "runtime/queue_state.hpp"

namespace cubist::detail {

/// An asynchronous read. The device copies into pinned memory by itself. Other memory needs a host thread, which reads
/// a snapshot through a queue of its own, so that later work need not wait for it.
class ReadingState {
public:
  ReadingState(std::shared_ptr<QueueState> queue, void* to, const Memory& from);
  ReadingState(const ReadingState&) = delete;
  ReadingState& operator=(const ReadingState&) = delete;
  ~ReadingState();

  bool ready() const;
  void wait() const;

private:
  std::shared_ptr<QueueState> queue_;
  std::unique_ptr<backends::Event> copied_;
  std::shared_future<void> thread_;
};

}  // namespace cubist::detail
