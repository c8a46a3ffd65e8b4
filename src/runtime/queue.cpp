#include <cubist/queue.hpp>

#include "runtime/queue_state.hpp"
#include "support/fail.hpp"

namespace cubist {
namespace {

void require_same_length(std::string_view action, std::size_t from, std::size_t to) {
  if (from != to) fail("cannot {} {} elements into {}: the lengths must be equal", action, from, to);
}

}  // namespace

Queue::Queue() : Queue(Device::open()) {}

Queue::Queue(const Device& device)
    : Queue(device, std::make_shared<detail::QueueState>(device.state(), device.state().driver->create_stream())) {}

Queue::Queue(const Device& device, std::shared_ptr<detail::QueueState> state)
    : device_(device), state_(std::move(state)) {}

Queue Queue::borrow(const Device& device, void* stream) {
  return {device, std::make_shared<detail::QueueState>(device.state(), device.state().driver->borrow_stream(stream))};
}

void* Queue::native() const { return state_->stream->native(); }

void Queue::wait() const {
  state_->stream->wait();
  state_->reports.deliver();
}

detail::Memory Queue::allocate(std::size_t count, std::size_t size) const {
  detail::DeviceState& device = state_->device;
  if (count == 0) return {.device = &device};
  if (count > PTRDIFF_MAX / size) fail<DeviceError>("cannot allocate {} elements of {} bytes", count, size);
  backends::Driver* const driver = device.driver.get();
  const backends::Address address = driver->allocate(count * size);
  return {std::shared_ptr<void>(driver, [driver, address](void*) { driver->release(address); }), &device, address,
          count * size};
}

void Queue::write_memory(const detail::Memory& to, const void* from, std::size_t count, std::size_t size) const {
  state_->device.require_own(to, "the destination");
  require_same_length("write", count, to.bytes / size);
  if (count > 0) state_->stream->write(to.address, from, to.bytes);
}

void Queue::read_memory(const detail::Memory& from, void* to, std::size_t count, std::size_t size) const {
  state_->device.require_own(from, "the source");
  require_same_length("read", from.bytes / size, count);
  if (count == 0) return wait();
  state_->stream->read(to, from.address, from.bytes);
  state_->reports.deliver();
}

void Queue::fill_memory(const detail::Memory& to, const void* pattern, std::size_t size) const {
  state_->device.require_own(to, "the destination");
  if (to.bytes > 0) state_->stream->fill(to.address, {static_cast<const std::byte*>(pattern), size}, to.bytes / size);
}

void Queue::copy_memory(const detail::Memory& from, const detail::Memory& to, std::size_t size) const {
  state_->device.require_own(from, "the source");
  state_->device.require_own(to, "the destination");
  require_same_length("copy", from.bytes / size, to.bytes / size);
  if (from.bytes == 0 || from.address == to.address) return;
  backends::Stream& stream = *state_->stream;
  if (from.address + from.bytes <= to.address || to.address + to.bytes <= from.address) {
    return stream.copy(to.address, from.address, from.bytes);
  }
  const detail::Memory between = allocate(from.bytes, 1);
  stream.copy(between.address, from.address, from.bytes);
  stream.copy(to.address, between.address, from.bytes);
}

}  // namespace cubist
