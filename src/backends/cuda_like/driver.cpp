#include "backends/cuda_like/driver.hpp"

#include "backends/cuda_like/graph.hpp"
#include "backends/cuda_like/stream.hpp"
#include "support/fail.hpp"

namespace cubist::backends::cuda_like {

void Api::fail_with(Result result, std::string_view action) const {
  const std::string message = fmt::format("{} could not {}: {}", name(), action, describe(result));
  if (result == Result::OutOfMemory) throw OutOfMemory(message);
  throw DeviceError(message);
}

/// Even code that does not depend on the driver has only been seen to be accepted by this one.
std::string GpuDriver::version() const {
  int number = 0;
  api_.check(api_.driver_version(&number), querying);
  return fmt::format("{} {}", api_.name(), number);
}

Address GpuDriver::allocate(std::size_t bytes) {
  const OutsideCapture scope(context_);
  DevicePointer pointer = 0;
  const Result result = api_.allocate(&pointer, bytes);
  if (result != Result::Success) {
    api_.fail_with(result, fmt::format("allocate {} bytes on a device with {}", bytes, properties_.memory_bytes));
  }
  return pointer;
}

/// Any stream may still use the memory. A fault in that work stays with the context, and its queue reports it.
void GpuDriver::release(Address address) noexcept {
  const OutsideCapture scope(context_);
  finish_all_work(api_);
  api_.free(address);
}

void GpuDriver::adopt(Address address, std::size_t bytes) {
  const ContextScope scope(context_);
  const std::optional<std::uint64_t> room = api_.room_at(address);
  if (!room) {
    fail("cannot borrow the memory at {:#x}: it is not memory that {} can reach", address, properties_.description);
  }
  if (bytes > *room) fail("cannot borrow {} bytes at {:#x}: the allocation ends after {}", bytes, address, *room);
}

std::shared_ptr<void> GpuDriver::allocate_pinned(std::size_t bytes) {
  const OutsideCapture scope(context_);
  void* memory = nullptr;
  api_.check(api_.allocate_pinned(&memory, bytes, pinned_for_all_contexts),
             fmt::format("pin {} bytes of host memory", bytes));
  return {memory, [context = context_](void* block) {
            const OutsideCapture freeing(context);
            context.api.free_pinned(block);
          }};
}

bool GpuDriver::is_pinned(const void* memory) const {
  const ContextScope scope(context_);
  return api_.is_pinned(memory);
}

void GpuDriver::record_graph(std::unique_ptr<Graph>& graph, FunctionRef<void(Stream&)> work) {
  if (!graph) graph = std::make_unique<GpuGraph>(context_);
  static_cast<GpuGraph&>(*graph).record(work);
}

std::unique_ptr<Stream> GpuDriver::create_stream() { return cuda_like::create_stream(context_); }

std::unique_ptr<Stream> GpuDriver::borrow_stream(void* native) {
  return cuda_like::borrow_stream(context_, static_cast<StreamHandle>(native));
}

}  // namespace cubist::backends::cuda_like
