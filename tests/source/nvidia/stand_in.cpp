// A stand-in for the HIP runtime and hiprtc that hands the work to NVIDIA's driver and NVRTC. With it, the device tests
// run the `hip` backend and its source, unchanged, on a GPU that poses as a gfx1100.
#include <array>
#include <tuple>

#include "backends/cuda/api.hpp"
#include "backends/hip/api.hpp"
#include "support/fail.hpp"
#include "support/shared_library.hpp"

namespace {

using namespace cubist;
using namespace backends;
using namespace cuda_like;

constexpr auto invalid_value = static_cast<Result>(1);

/// In HIP each thread starts on device 0.
const cuda::CudaApi& driver() {
  static const ContextHandle primary = [] {
    ContextHandle context = nullptr;
    cuda::check(cuda::api().retain_primary_context(&context, 0), "open the device");
    return context;
  }();
  cuda::api().enter(primary);
  return cuda::api();
}

int attribute(cuda::DeviceAttribute which) {
  int value = 0;
  driver().device_attribute(&value, which, 0);
  return value;
}

using Word = std::uintptr_t;

/// For a function that takes at most six integers or pointers, which travel in the same registers whatever their types.
template <class Function>
Result pass_on(Function* function, const std::array<Word, 6>& words) {
  using OfWords = Result(Word, Word, Word, Word, Word, Word);
  auto* const untyped = reinterpret_cast<void (*)()>(function);
  return std::apply(reinterpret_cast<OfWords*>(untyped), words);
}

void* nvrtc(const char* symbol) {
  static const SharedLibrary library("NVRTC", std::array<std::string, 2>{"libnvrtc.so.13", "libnvrtc.so.12"});
  return library.find(symbol);
}

constexpr const char* builtins =
#include "builtins.inc"
    ;

}  // namespace

#define SAME(name, function) \
  Result name(Word a, Word b, Word c, Word d, Word e, Word f) { return pass_on(function, {a, b, c, d, e, f}); }

extern "C" {

SAME(hipRuntimeGetVersion, driver().driver_version)
SAME(hipDeviceSynchronize, driver().synchronize_context)
SAME(hipModuleUnload, driver().unload_module)
SAME(hipModuleGetFunction, driver().module_function)
SAME(hipMalloc, driver().allocate)
SAME(hipFree, driver().free)
SAME(hipHostMalloc, driver().allocate_pinned)
SAME(hipHostFree, driver().free_pinned)
SAME(hipMemcpyHtoDAsync, driver().copy_to_device)
SAME(hipMemcpyDtoHAsync, driver().copy_to_host)
SAME(hipMemcpyDtoDAsync, driver().copy_on_device)
SAME(hipMemsetD8Async, driver().fill_8)
SAME(hipMemsetD16Async, driver().fill_16)
SAME(hipMemsetD32Async, driver().fill_32)
SAME(hipStreamCreateWithFlags, driver().create_stream)
SAME(hipStreamDestroy, driver().destroy_stream)
SAME(hipStreamSynchronize, driver().synchronize_stream)
SAME(hipStreamQuery, driver().query_stream)
SAME(hipStreamWaitEvent, driver().wait_for_event)
SAME(hipEventCreateWithFlags, driver().create_event)
SAME(hipEventDestroy, driver().destroy_event)
SAME(hipEventRecord, driver().record_event)
SAME(hipEventQuery, driver().query_event)
SAME(hipEventSynchronize, driver().synchronize_event)
SAME(hipEventElapsedTime, driver().milliseconds_between)
SAME(hipThreadExchangeStreamCaptureMode, driver().exchange_capture_mode)
SAME(hipStreamIsCapturing, driver().capture_status)
SAME(hipStreamBeginCapture, driver().begin_capture)
SAME(hipStreamEndCapture, driver().end_capture)
SAME(hipGraphDestroy, driver().destroy_graph)
SAME(hipGraphInstantiateWithFlags, driver().instantiate)
SAME(hipGraphLaunch, driver().launch_executable)
SAME(hipGraphExecDestroy, driver().destroy_executable)
SAME(hipGetDeviceCount, driver().device_count)

SAME(hiprtcGetProgramLogSize, nvrtc("nvrtcGetProgramLogSize"))
SAME(hiprtcGetProgramLog, nvrtc("nvrtcGetProgramLog"))
SAME(hiprtcDestroyProgram, nvrtc("nvrtcDestroyProgram"))
SAME(hiprtcGetCodeSize, nvrtc("nvrtcGetCUBINSize"))
SAME(hiprtcGetCode, nvrtc("nvrtcGetCUBIN"))

const char* hipGetErrorName(Result result) {
  const char* name = "";
  driver().error_name(result, &name);
  return name;
}

const char* hipGetErrorString(Result result) {
  const char* text = "";
  driver().error_text(result, &text);
  return text;
}

Result hipGetDevice(DeviceHandle* device) {
  *device = 0;
  return Result::Success;
}
Result hipSetDevice(DeviceHandle device) { return device == 0 ? Result::Success : invalid_value; }
Result hipStreamGetDevice(StreamHandle /*stream*/, DeviceHandle* device) { return hipGetDevice(device); }

Result hipGetDevicePropertiesR0600(hip::Properties* properties, DeviceHandle device) {
  *properties = {.shared_bytes = std::size_t{48} * 1024,
                 .wave_size = 32,
                 .max_units = 1024,
                 .max_cube_dim = {1024, 1024, 64},
                 .max_cube_count = {0x7fffffff, 0xffff, 0xffff},
                 .architecture = {"gfx1100:xnack-"}};
  driver().device_name(properties->name.data(), properties->name.size(), device);
  return driver().device_memory(&properties->memory_bytes, device);
}

Result hipDeviceGetAttribute(int* value, hip::DeviceAttribute which, DeviceHandle /*device*/) {
  const bool is_cache = which == hip::DeviceAttribute::L2CacheBytes;
  *value = attribute(is_cache ? cuda::DeviceAttribute::L2CacheBytes : cuda::DeviceAttribute::MultiprocessorCount);
  return Result::Success;
}

Result hipPointerGetAttributes(hip::PointerAttributes* attributes, const void* memory) {
  const auto address = reinterpret_cast<DevicePointer>(memory);
  *attributes = {};
  if (!driver().room_at(address)) return Result::Success;
  *attributes = {.type = driver().is_pinned(memory) ? hip::MemoryType::Host : hip::MemoryType::Device,
                 .on_device = address};
  return Result::Success;
}

Result hipMemGetAddressRange(DevicePointer* start, std::size_t* bytes, DevicePointer address) {
  driver().pointer_attribute(start, cuda::PointerAttribute::RangeStart, address);
  return driver().pointer_attribute(bytes, cuda::PointerAttribute::RangeSize, address);
}

Result hipGraphExecUpdate(ExecutableHandle executable, GraphHandle graph, void** /*node*/, int* /*result*/) {
  return driver().update(executable, graph) ? Result::Success : invalid_value;
}

Result hipModuleLoadData(ModuleHandle* module, const void* image) {
  return driver().load_module(module, image, 0, nullptr, nullptr);
}

/// It keeps HIP's rules: the list ends with a 3, and an axis has fewer than 2^32 units.
Result hipModuleLaunchKernel(FunctionHandle function, unsigned cubes_x, unsigned cubes_y, unsigned cubes_z,
                             unsigned units_x, unsigned units_y, unsigned units_z, unsigned shared_bytes,
                             StreamHandle stream, void** parameters, void** extra) {
  if (extra[4] != as_pointer(3) || (std::uint64_t{cubes_x} * units_x) >> 32 != 0) return invalid_value;
  std::array<void*, 5> list{extra[0], extra[1], extra[2], extra[3], nullptr};
  return driver().launch(function, cubes_x, cubes_y, cubes_z, units_x, units_y, units_z, shared_bytes, stream,
                         parameters, list.data());
}

const char* hiprtcGetErrorString(int /*result*/) { return "NVRTC failed"; }

Result hiprtcCreateProgram(Word program, const char* source, Word name, int /*headers*/, Word /*texts*/,
                           Word /*names*/) {
  const std::string text = builtins + std::string(source);
  return pass_on(nvrtc("nvrtcCreateProgram"), {program, reinterpret_cast<Word>(text.c_str()), name});
}

Result hiprtcCompileProgram(Word program, int /*count*/, Word /*options*/) {
  const std::array options{"-arch=sm_90", "-std=c++20", "-default-device", "--fmad=false", "-minimal", "-w"};
  return pass_on(nvrtc("nvrtcCompileProgram"), {program, options.size(), reinterpret_cast<Word>(options.data())});
}

}  // extern "C"
