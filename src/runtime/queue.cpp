#include <cubist/queue.hpp>

#include <algorithm>

#include "runtime/capture.hpp"
#include "runtime/reading.hpp"
#include "support/fail.hpp"

namespace cubist {
namespace {

using detail::Capture;
using detail::Memory;
using detail::QueueState;

void require_same_length(std::string_view action, std::size_t from, std::size_t to) {
  if (from != to) fail("cannot {} {} elements into {}: the lengths must be equal", action, from, to);
}

/// Goes through the host, a piece at a time. The other device gets a queue of its own.
void copy_between_devices(QueueState& queue, const Memory& from, const Memory& to) {
  const bool leaves = from.device == &queue.device;
  QueueState other(leaves ? *to.device : *from.device);
  QueueState& source = leaves ? queue : other;
  QueueState& destination = leaves ? other : queue;

  constexpr std::size_t piece = std::size_t{64} << 20;
  const auto host = std::make_unique_for_overwrite<std::byte[]>(std::min(piece, from.bytes));
  for (std::size_t done = 0; done < from.bytes; done += piece) {
    const std::size_t size = std::min(piece, from.bytes - done);
    source.read(host.get(), from.slice(done, size, 1));
    destination.write(to.slice(done, size, 1), host.get());
  }
}

}  // namespace

Queue::Queue() : Queue(Device::open()) {}

Queue::Queue(const Device& device) : Queue(device, std::make_shared<QueueState>(device.state())) {}

Queue::Queue(const Device& device, std::shared_ptr<QueueState> state) : device_(device), state_(std::move(state)) {}

Queue Queue::borrow(const Device& device, void* stream, std::shared_ptr<Allocator> allocator) {
  return {device, std::make_shared<QueueState>(device.state(), device.state().driver->borrow_stream(stream),
                                               std::move(allocator))};
}

void* Queue::native() const { return state_->stream.native(); }

void Queue::wait() const {
  Capture::refuse(*state_, "wait for");
  state_->wait();
}

Memory Queue::allocate(std::size_t count, std::size_t size) const {
  if (count == 0) return {.device = &state_->device};
  const std::size_t bytes = detail::checked_bytes(count, size);
  Capture* capture = Capture::of(*state_);
  return capture ? capture->allocate(bytes) : state_->allocate(bytes);
}

void Queue::write_memory(const Memory& to, const void* from, std::size_t count, std::size_t size) const {
  state_->device.require_own(to, "the destination");
  require_same_length("write", count, to.bytes / size);
  if (count == 0) return;
  Capture* capture = Capture::of(*state_);
  if (!capture) return state_->write(to, from);
  const Memory kept = state_->allocate(to.bytes);
  state_->write(kept, from);
  capture->add(detail::Step::copy(to, kept));
}

void Queue::read_memory(const Memory& from, void* to, std::size_t count, std::size_t size) const {
  Capture::refuse(*state_, "read from");
  state_->device.require_own(from, "the source");
  require_same_length("read", from.bytes / size, count);
  if (count == 0) return wait();
  state_->read(to, from);
  state_->reports.deliver();
}

Reading Queue::start_reading(const Memory& from, void* to, std::size_t count, std::size_t size) const {
  Capture::refuse(*state_, "read from");
  state_->device.require_own(from, "the source");
  require_same_length("read", from.bytes / size, count);
  return Reading(std::make_shared<detail::ReadingState>(state_, to, from));
}

void Queue::fill_memory(const Memory& to, const void* pattern, std::size_t size) const {
  state_->device.require_own(to, "the destination");
  if (to.bytes == 0) return;
  const std::span bytes(static_cast<const std::byte*>(pattern), size);
  if (Capture* capture = Capture::of(*state_)) return capture->add(detail::Step::fill(to, bytes));
  const detail::Submission submission(*state_->timeline, {{&to, true}});
  state_->stream.fill(to.address, bytes, to.bytes / size);
}

void Queue::copy_memory(const Memory& from, const Memory& to, std::size_t size) const {
  require_same_length("copy", from.bytes / size, to.bytes / size);
  if (from.bytes == 0) return;
  if (from.device != &state_->device)
    state_->device.require_own(to, "neither buffer is on the queue's device: the destination");
  if (from.device != to.device) {
    Capture::refuse(*state_, "copy between devices on");
    copy_between_devices(*state_, from, to);
    return state_->reports.deliver();
  }
  if (from.address == to.address) return;
  if (overlap(from, to)) {
    const Memory between = allocate(from.bytes, 1);
    copy_memory(from, between, size);
    return copy_memory(between, to, size);
  }
  Capture* capture = Capture::of(*state_);
  capture ? capture->add(detail::Step::copy(to, from)) : state_->copy(to, from);
}

Event Queue::record() const {
  Capture::refuse(*state_, "record an event on");
  const detail::Submission turn(*state_->timeline, std::span<const detail::BufferUse>());
  return {state_->device, state_->stream.record(/*timed=*/true)};
}

void Queue::wait_for(const Event& event) const {
  Capture::refuse(*state_, "wait for an event on");
  event.device_ == &state_->device ? state_->stream.wait_for(*event.event_) : event.wait();
}

}  // namespace cubist
