#include "runtime/reading.hpp"

#include <cubist/error.hpp>

namespace cubist {
namespace detail {

ReadingState::ReadingState(std::shared_ptr<QueueState> queue, void* to, const Memory& from) : queue_(std::move(queue)) {
  if (from.bytes == 0 || queue_->device.driver->is_pinned(to)) {
    const Submission submission(*queue_->timeline, {{&from, false}});
    if (from.bytes > 0) queue_->stream.start_read(to, from.address, from.bytes);
    copied_ = queue_->stream.record(/*timed=*/false);
    return;
  }
  Memory snapshot = queue_->allocate(from.bytes);
  queue_->copy(snapshot, from);
  auto reader = std::make_shared<QueueState>(queue_->device);
  // Ordered here and now, the reader waits for the snapshot and for nothing after it.
  {
    const Submission ordered(*reader->timeline, {{&snapshot, false}});
  }
  thread_ = std::async(std::launch::async, [reader = std::move(reader), snapshot = std::move(snapshot), to]() mutable {
    reader->read(to, snapshot);
    snapshot = {};
  });
}

ReadingState::~ReadingState() {
  try {
    copied_ ? copied_->wait() : thread_.wait();
  } catch (const Error&) {
    return;  // A device's fault stays with it, and the next wait throws it.
  }
}

bool ReadingState::ready() const {
  return copied_ ? copied_->ready() : thread_.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

void ReadingState::wait() const {
  copied_ ? copied_->wait() : thread_.get();
  queue_->reports.deliver();
}

}  // namespace detail

bool Reading::ready() const { return !state_ || state_->ready(); }

void Reading::wait() const {
  if (state_) state_->wait();
}

}  // namespace cubist
