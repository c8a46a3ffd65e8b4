#pragma once

#include <cubist/queue.hpp>

#include "runtime/device_state.hpp"
#include "runtime/report_buffer.hpp"

namespace cubist::detail {

/// What copies of a Queue share. Its functions act at once, whether or not the queue is being captured, and take
/// arguments that are checked and not empty.
class QueueState : public std::enable_shared_from_this<QueueState> {
public:
  explicit QueueState(DeviceState& on) : QueueState(on, on.driver->create_stream(), nullptr) {}
  QueueState(DeviceState& on, std::unique_ptr<backends::Stream> work, std::shared_ptr<Allocator> allocator)
      : owned_stream_(std::move(work)),
        allocator_(std::move(allocator)),
        device(on),
        stream(*owned_stream_),
        timeline(std::make_shared<Timeline>(stream)),
        reports(*device.driver, stream) {}
  QueueState(const QueueState&) = delete;
  QueueState& operator=(const QueueState&) = delete;
  ~QueueState() { timeline->retire(); }

  Memory allocate(std::size_t bytes);
  void write(const Memory& to, const void* from);
  void read(void* to, const Memory& from);
  /// The ranges do not overlap.
  void copy(const Memory& to, const Memory& from);
  void wait();

private:
  Memory allocate_foreign(std::size_t bytes);

  const std::unique_ptr<backends::Stream> owned_stream_;
  const std::shared_ptr<Allocator> allocator_;

public:
  DeviceState& device;
  /// Work is sent to it inside a Submission on the timeline.
  backends::Stream& stream;
  const std::shared_ptr<Timeline> timeline;
  ReportBuffer reports;
};

inline bool overlap(const Memory& a, const Memory& b) {
  return a.bytes > 0 && b.bytes > 0 && a.address < b.address + b.bytes && b.address < a.address + a.bytes;
}

}  // namespace cubist::detail
