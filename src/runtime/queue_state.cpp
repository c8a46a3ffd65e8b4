#include "runtime/queue_state.hpp"

#include "support/fail.hpp"

namespace cubist::detail {

Memory QueueState::allocate(std::size_t bytes) {
  if (allocator_) return allocate_foreign(bytes);
  std::shared_ptr<Allocation> block = device.pool.allocate(bytes, *timeline);
  const backends::Address address = block->address;
  return {std::move(block), &device, address, bytes};
}

Memory QueueState::allocate_foreign(std::size_t bytes) {
  void* pointer = allocator_->allocate(bytes);
  if (!pointer) fail<OutOfMemory>("the queue's allocator has no room for {} bytes", bytes);
  const auto address = reinterpret_cast<backends::Address>(pointer);
  // The allocator trusts the stream to order reuse, so work on other queues must be over.
  const auto release = [allocator = allocator_, home = timeline, pointer](Allocation* allocation) {
    if (!allocation->usage.belongs_to(*home)) allocation->usage.wait_for_users();
    allocator->release(pointer);
    delete allocation;
  };
  Memory memory{{new Allocation{address, bytes}, release}, &device, address, bytes};
  // For the same reason, its earlier work may still use the memory.
  const Submission claim(*timeline, {{&memory, true}});
  return memory;
}

void QueueState::write(const Memory& to, const void* from) {
  const Submission submission(*timeline, {{&to, true}});
  device.staging.write(stream, to.address, from, to.bytes);
}

void QueueState::read(void* to, const Memory& from) {
  const Submission submission(*timeline, {{&from, false}});
  device.staging.read(stream, to, from.address, from.bytes);
}

void QueueState::copy(const Memory& to, const Memory& from) {
  const Submission submission(*timeline, {{&from, false}, {&to, true}});
  stream.copy(to.address, from.address, from.bytes);
}

void QueueState::wait() {
  // On a device whose calls do their work, this waits for a call that another thread is in.
  {
    const Submission turn(*timeline, std::span<const BufferUse>());
  }
  stream.wait();
  reports.deliver();
}

}  // namespace cubist::detail
