#include "backends/hip/api.hpp"

#include <cstdlib>
#include <vector>

#include "support/fail.hpp"
#include "support/shared_library.hpp"

namespace cubist::backends::hip {
namespace {

DeviceHandle device_of(ContextHandle context) {
  return static_cast<DeviceHandle>(reinterpret_cast<std::uintptr_t>(context));
}

}  // namespace

const char* chosen_runtime() {
  const char* name = std::getenv("CUBIST_HIP");
  return name && *name ? name : nullptr;
}

HipApi::HipApi() {
  std::vector<std::string> names{"libamdhip64.so.7", "libamdhip64.so.6"};
  if (const char* chosen = chosen_runtime()) names = {chosen};
  const SharedLibrary library("the HIP runtime", names);
  library.bind(error_name, "hipGetErrorName");
  library.bind(error_text, "hipGetErrorString");
  library.bind(driver_version, "hipRuntimeGetVersion");
  library.bind(device_count, "hipGetDeviceCount");
  library.bind(properties, "hipGetDevicePropertiesR0600");
  library.bind(device_attribute, "hipDeviceGetAttribute");
  library.bind(current_device, "hipGetDevice");
  library.bind(set_device, "hipSetDevice");
  library.bind(synchronize_context, "hipDeviceSynchronize");
  library.bind(load_module, "hipModuleLoadData");
  library.bind(unload_module, "hipModuleUnload");
  library.bind(module_function, "hipModuleGetFunction");
  library.bind(launch, "hipModuleLaunchKernel");
  library.bind(allocate, "hipMalloc");
  library.bind(free, "hipFree");
  library.bind(allocate_pinned, "hipHostMalloc");
  library.bind(free_pinned, "hipHostFree");
  library.bind(pointer_attributes, "hipPointerGetAttributes");
  library.bind(address_range, "hipMemGetAddressRange");
  library.bind(copy_to_device, "hipMemcpyHtoDAsync");
  library.bind(copy_to_host, "hipMemcpyDtoHAsync");
  library.bind(copy_on_device, "hipMemcpyDtoDAsync");
  library.bind(fill_8, "hipMemsetD8Async");
  library.bind(fill_16, "hipMemsetD16Async");
  library.bind(fill_32, "hipMemsetD32Async");
  library.bind(create_stream, "hipStreamCreateWithFlags");
  library.bind(destroy_stream, "hipStreamDestroy");
  library.bind(synchronize_stream, "hipStreamSynchronize");
  library.bind(stream_device, "hipStreamGetDevice");
  library.bind(query_stream, "hipStreamQuery");
  library.bind(wait_for_event, "hipStreamWaitEvent");
  library.bind(create_event, "hipEventCreateWithFlags");
  library.bind(destroy_event, "hipEventDestroy");
  library.bind(record_event, "hipEventRecord");
  library.bind(query_event, "hipEventQuery");
  library.bind(synchronize_event, "hipEventSynchronize");
  library.bind(milliseconds_between, "hipEventElapsedTime");
  library.bind(exchange_capture_mode, "hipThreadExchangeStreamCaptureMode");
  library.bind(capture_status, "hipStreamIsCapturing");
  library.bind(begin_capture, "hipStreamBeginCapture");
  library.bind(end_capture, "hipStreamEndCapture");
  library.bind(destroy_graph, "hipGraphDestroy");
  library.bind(instantiate, "hipGraphInstantiateWithFlags");
  library.bind(update_executable, "hipGraphExecUpdate");
  library.bind(launch_executable, "hipGraphLaunch");
  library.bind(destroy_executable, "hipGraphExecDestroy");
  end_of_extra = 3;
}

std::string HipApi::describe(Result result) const {
  return fmt::format("{} ({})", error_text(result), error_name(result));
}

std::optional<ContextHandle> HipApi::enter(ContextHandle context) const noexcept {
  DeviceHandle current = 0;
  current_device(&current);
  if (current == device_of(context) || set_device(device_of(context)) != Result::Success) return std::nullopt;
  return context_of_device(current);
}

void HipApi::leave(ContextHandle previous) const noexcept { set_device(device_of(previous)); }

ContextHandle HipApi::context_of(StreamHandle stream) const {
  DeviceHandle device = 0;
  check(stream_device(stream, &device), "borrow a stream");
  return context_of_device(device);
}

// These avoid hipPointerGetAttribute, which has read through unknown pointers and given sizes in 32 bits.

bool HipApi::is_pinned(const void* memory) const {
  PointerAttributes attributes{};
  return pointer_attributes(&attributes, memory) == Result::Success && attributes.type == MemoryType::Host;
}

std::optional<std::uint64_t> HipApi::room_at(DevicePointer address) const {
  PointerAttributes attributes{};
  DevicePointer start = 0;
  std::size_t bytes = 0;
  if (pointer_attributes(&attributes, as_pointer(address)) != Result::Success || attributes.on_device != address ||
      address_range(&start, &bytes, address) != Result::Success) {
    return std::nullopt;
  }
  return start + bytes - address;
}

bool HipApi::update(ExecutableHandle executable, GraphHandle graph) const {
  void* node = nullptr;
  int result = 0;
  return update_executable(executable, graph, &node, &result) == Result::Success;
}

const HipApi& api() {
  static const HipApi runtime;
  return runtime;
}

}  // namespace cubist::backends::hip
