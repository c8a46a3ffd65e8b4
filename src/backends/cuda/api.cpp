#include "backends/cuda/api.hpp"

#include <array>

#include "support/fail.hpp"
#include "support/shared_library.hpp"

namespace cubist::backends::cuda {
namespace {

/// The first that reads PTX 8.1.
constexpr int oldest_driver = 12010;

std::string describe(const Api& driver, Result result) {
  const char* name = nullptr;
  const char* text = nullptr;
  driver.error_name(result, &name);
  driver.error_text(result, &text);
  return name && text ? fmt::format("{} ({})", text, name) : fmt::format("CUDA error {}", static_cast<int>(result));
}

Api load() {
  const SharedLibrary library("the NVIDIA driver", std::array{std::string("libcuda.so.1")});
  Api driver{};
  library.bind(driver.init, "cuInit");
  library.bind(driver.error_name, "cuGetErrorName");
  library.bind(driver.error_text, "cuGetErrorString");
  library.bind(driver.driver_version, "cuDriverGetVersion");
  library.bind(driver.device_count, "cuDeviceGetCount");
  library.bind(driver.device, "cuDeviceGet");
  library.bind(driver.device_name, "cuDeviceGetName");
  library.bind(driver.device_attribute, "cuDeviceGetAttribute");
  library.bind(driver.device_memory, "cuDeviceTotalMem_v2");
  library.bind(driver.retain_primary_context, "cuDevicePrimaryCtxRetain");
  library.bind(driver.current_context, "cuCtxGetCurrent");
  library.bind(driver.push_context, "cuCtxPushCurrent_v2");
  library.bind(driver.pop_context, "cuCtxPopCurrent_v2");
  library.bind(driver.synchronize_context, "cuCtxSynchronize");
  library.bind(driver.load_module, "cuModuleLoadDataEx");
  library.bind(driver.unload_module, "cuModuleUnload");
  library.bind(driver.module_function, "cuModuleGetFunction");
  library.bind(driver.set_function_attribute, "cuFuncSetAttribute");
  library.bind(driver.launch, "cuLaunchKernel");
  library.bind(driver.allocate, "cuMemAlloc_v2");
  library.bind(driver.free, "cuMemFree_v2");
  library.bind(driver.pointer_attribute, "cuPointerGetAttribute");
  library.bind(driver.copy_to_device, "cuMemcpyHtoDAsync_v2");
  library.bind(driver.copy_to_host, "cuMemcpyDtoHAsync_v2");
  library.bind(driver.copy_on_device, "cuMemcpyDtoDAsync_v2");
  library.bind(driver.fill_8, "cuMemsetD8Async");
  library.bind(driver.fill_16, "cuMemsetD16Async");
  library.bind(driver.fill_32, "cuMemsetD32Async");
  library.bind(driver.create_stream, "cuStreamCreate");
  library.bind(driver.destroy_stream, "cuStreamDestroy_v2");
  library.bind(driver.synchronize_stream, "cuStreamSynchronize");
  library.bind(driver.stream_context, "cuStreamGetCtx");
  library.bind(driver.allocate_pinned, "cuMemHostAlloc");
  library.bind(driver.free_pinned, "cuMemFreeHost");
  library.bind(driver.query_stream, "cuStreamQuery");
  library.bind(driver.wait_for_event, "cuStreamWaitEvent");
  library.bind(driver.create_event, "cuEventCreate");
  library.bind(driver.destroy_event, "cuEventDestroy_v2");
  library.bind(driver.record_event, "cuEventRecord");
  library.bind(driver.query_event, "cuEventQuery");
  library.bind(driver.synchronize_event, "cuEventSynchronize");
  library.bind(driver.milliseconds_between, "cuEventElapsedTime");
  library.bind(driver.exchange_capture_mode, "cuThreadExchangeStreamCaptureMode");
  library.bind(driver.capture_status, "cuStreamIsCapturing");
  library.bind(driver.begin_capture, "cuStreamBeginCapture_v2");
  library.bind(driver.end_capture, "cuStreamEndCapture");
  library.bind(driver.destroy_graph, "cuGraphDestroy");
  library.bind(driver.instantiate, "cuGraphInstantiateWithFlags");
  library.bind(driver.update_executable, "cuGraphExecUpdate_v2");
  library.bind(driver.launch_executable, "cuGraphLaunch");
  library.bind(driver.destroy_executable, "cuGraphExecDestroy");

  if (const Result result = driver.init(0); result != Result::Success) {
    fail<DeviceError>("could not start the NVIDIA driver: {}", describe(driver, result));
  }
  int version = 0;
  driver.driver_version(&version);
  if (version < oldest_driver) {
    fail<DeviceError>("the NVIDIA driver supports CUDA {}.{}, and cubist needs 12.1 (driver 530) or later",
                      version / 1000, version % 1000 / 10);
  }
  return driver;
}

}  // namespace

const Api& api() {
  static const Api driver = load();
  return driver;
}

std::string describe(Result result) { return describe(api(), result); }

void fail_with(Result result, std::string_view action) {
  const std::string message = fmt::format("CUDA could not {}: {}", action, describe(result));
  if (result == Result::OutOfMemory) throw OutOfMemory(message);
  throw DeviceError(message);
}

}  // namespace cubist::backends::cuda
