// Points in a queue's work.
#pragma once

#include <memory>

namespace cubist {

namespace backends {
class Event;
}
namespace detail {
class DeviceState;
class ReadingState;
}  // namespace detail

/// The end of the work that a queue had when `Queue::record` was called. Copies are the same event.
class Event {
public:
  /// Marks no work, and is always ready.
  Event() = default;
  Event(detail::DeviceState& device, std::shared_ptr<const backends::Event> event)
      : device_(&device), event_(std::move(event)) {}

  bool ready() const;
  /// Throws if the device has failed. A failed `assert_` is left for its queue to throw.
  void wait() const;
  /// The time on the device from an event of the same device to this one. Waits for both.
  double seconds_since(const Event& earlier) const;

private:
  friend class Queue;

  detail::DeviceState* device_ = nullptr;
  std::shared_ptr<const backends::Event> event_;
};

/// A read that is under way. Its destination must be left alone until `wait` returns or this is destroyed, which waits.
class Reading {
public:
  explicit Reading(std::shared_ptr<detail::ReadingState> state) : state_(std::move(state)) {}

  /// Whether the copy is over.
  bool ready() const;
  /// Throws if the read, or the work before it, failed.
  void wait() const;

private:
  std::shared_ptr<detail::ReadingState> state_;
};

}  // namespace cubist
