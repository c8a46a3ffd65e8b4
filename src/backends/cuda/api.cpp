#include "backends/cuda/api.hpp"

#include <array>

#include "support/fail.hpp"
#include "support/shared_library.hpp"

namespace cubist::backends::cuda {

CudaApi::CudaApi() {
  constexpr int oldest_driver = 12010;  // The first that reads PTX 8.1.
  const SharedLibrary library("the NVIDIA driver", std::array{std::string("libcuda.so.1")});
  library.bind(init, "cuInit");
  library.bind(error_name, "cuGetErrorName");
  library.bind(error_text, "cuGetErrorString");
  library.bind(driver_version, "cuDriverGetVersion");
  library.bind(device_count, "cuDeviceGetCount");
  library.bind(device, "cuDeviceGet");
  library.bind(device_name, "cuDeviceGetName");
  library.bind(device_attribute, "cuDeviceGetAttribute");
  library.bind(device_memory, "cuDeviceTotalMem_v2");
  library.bind(retain_primary_context, "cuDevicePrimaryCtxRetain");
  library.bind(current_context, "cuCtxGetCurrent");
  library.bind(push_context, "cuCtxPushCurrent_v2");
  library.bind(pop_context, "cuCtxPopCurrent_v2");
  library.bind(synchronize_context, "cuCtxSynchronize");
  library.bind(load_module, "cuModuleLoadDataEx");
  library.bind(unload_module, "cuModuleUnload");
  library.bind(module_function, "cuModuleGetFunction");
  library.bind(set_function_attribute, "cuFuncSetAttribute");
  library.bind(launch, "cuLaunchKernel");
  library.bind(allocate, "cuMemAlloc_v2");
  library.bind(free, "cuMemFree_v2");
  library.bind(pointer_attribute, "cuPointerGetAttribute");
  library.bind(copy_to_device, "cuMemcpyHtoDAsync_v2");
  library.bind(copy_to_host, "cuMemcpyDtoHAsync_v2");
  library.bind(copy_on_device, "cuMemcpyDtoDAsync_v2");
  library.bind(fill_8, "cuMemsetD8Async");
  library.bind(fill_16, "cuMemsetD16Async");
  library.bind(fill_32, "cuMemsetD32Async");
  library.bind(create_stream, "cuStreamCreate");
  library.bind(destroy_stream, "cuStreamDestroy_v2");
  library.bind(synchronize_stream, "cuStreamSynchronize");
  library.bind(stream_context, "cuStreamGetCtx");
  library.bind(allocate_pinned, "cuMemHostAlloc");
  library.bind(free_pinned, "cuMemFreeHost");
  library.bind(query_stream, "cuStreamQuery");
  library.bind(wait_for_event, "cuStreamWaitEvent");
  library.bind(create_event, "cuEventCreate");
  library.bind(destroy_event, "cuEventDestroy_v2");
  library.bind(record_event, "cuEventRecord");
  library.bind(query_event, "cuEventQuery");
  library.bind(synchronize_event, "cuEventSynchronize");
  library.bind(milliseconds_between, "cuEventElapsedTime");
  library.bind(exchange_capture_mode, "cuThreadExchangeStreamCaptureMode");
  library.bind(capture_status, "cuStreamIsCapturing");
  library.bind(begin_capture, "cuStreamBeginCapture_v2");
  library.bind(end_capture, "cuStreamEndCapture");
  library.bind(destroy_graph, "cuGraphDestroy");
  library.bind(instantiate, "cuGraphInstantiateWithFlags");
  library.bind(update_executable, "cuGraphExecUpdate_v2");
  library.bind(launch_executable, "cuGraphLaunch");
  library.bind(destroy_executable, "cuGraphExecDestroy");
  library.bind(encode_tiled, "cuTensorMapEncodeTiled");
  library.bind(encode_im2col, "cuTensorMapEncodeIm2col");

  if (const Result result = init(0); result != Result::Success) {
    fail<DeviceError>("could not start the NVIDIA driver: {}", describe(result));
  }
  int version = 0;
  driver_version(&version);
  if (version < oldest_driver) {
    fail<DeviceError>("the NVIDIA driver supports CUDA {}.{}, and cubist needs 12.1 (driver 530) or later",
                      version / 1000, version % 1000 / 10);
  }
}

std::string CudaApi::describe(Result result) const {
  const char* symbol = nullptr;
  const char* text = nullptr;
  error_name(result, &symbol);
  error_text(result, &text);
  return symbol && text ? fmt::format("{} ({})", text, symbol) : fmt::format("CUDA error {}", static_cast<int>(result));
}

std::optional<ContextHandle> CudaApi::enter(ContextHandle context) const noexcept {
  ContextHandle current = nullptr;
  current_context(&current);
  if (current == context || push_context(context) != Result::Success) return std::nullopt;
  return current;
}

void CudaApi::leave(ContextHandle /*previous*/) const noexcept {
  ContextHandle popped = nullptr;
  pop_context(&popped);
}

ContextHandle CudaApi::context_of(StreamHandle stream) const {
  ContextHandle owner = nullptr;
  check(stream_context(stream, &owner), "borrow a stream");
  return owner;
}

std::uint64_t CudaApi::query(PointerAttribute attribute, DevicePointer address) const {
  std::uint64_t value = 0;
  return pointer_attribute(&value, attribute, address) == Result::Success ? value : 0;
}

bool CudaApi::is_pinned(const void* memory) const {
  constexpr unsigned host_memory_type = 1;
  return query(PointerAttribute::MemoryType, reinterpret_cast<DevicePointer>(memory)) == host_memory_type;
}

std::optional<std::uint64_t> CudaApi::room_at(DevicePointer address) const {
  if (query(PointerAttribute::AddressOnDevice, address) != address) return std::nullopt;
  return query(PointerAttribute::RangeStart, address) + query(PointerAttribute::RangeSize, address) - address;
}

bool CudaApi::update(ExecutableHandle executable, GraphHandle graph) const {
  GraphUpdateReport report{};
  return update_executable(executable, graph, &report) == Result::Success;
}

const CudaApi& api() {
  static const CudaApi driver;
  return driver;
}

}  // namespace cubist::backends::cuda
