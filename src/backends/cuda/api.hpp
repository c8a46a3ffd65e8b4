// The part of the CUDA driver API that we use, declared here so that no toolkit is needed to build or to run.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace cubist::backends::cuda {

enum class Result : int { Success = 0, OutOfMemory = 2, InvalidPtx = 218, NotReady = 600 };

using DeviceHandle = int;
using DevicePointer = std::uint64_t;
using ContextHandle = struct OpaqueContext*;
using ModuleHandle = struct OpaqueModule*;
using FunctionHandle = struct OpaqueFunction*;
using StreamHandle = struct OpaqueStream*;
using EventHandle = struct OpaqueEvent*;
using GraphHandle = struct OpaqueGraph*;
using ExecutableHandle = struct OpaqueExecutable*;

enum class DeviceAttribute : int {
  MaxThreadsPerBlock = 1,
  MaxBlockDimX = 2,
  MaxBlockDimY = 3,
  MaxBlockDimZ = 4,
  MaxGridDimX = 5,
  MaxGridDimY = 6,
  MaxGridDimZ = 7,
  MultiprocessorCount = 16,
  L2CacheBytes = 38,
  ComputeCapabilityMajor = 75,
  ComputeCapabilityMinor = 76,
  MaxSharedMemoryPerBlockOptIn = 97,
};
enum class FunctionAttribute : int { MaxDynamicSharedBytes = 8 };
enum class PointerAttribute : int { MemoryType = 2, AddressOnDevice = 3, RangeStart = 11, RangeSize = 12 };
enum class JitOption : int { ErrorLog = 5, ErrorLogBytes = 6, GenerateLineInfo = 13 };
/// The keys of a launch's `extra` list.
enum class LaunchKey : std::uintptr_t { End = 0, ParameterBuffer = 1, ParameterBytes = 2 };

enum class CaptureMode : int { Global = 0, Relaxed = 2 };

struct GraphUpdateReport {
  int result;
  void* node;
  void* from_node;
};

inline constexpr unsigned non_blocking_stream = 1;
inline constexpr unsigned untimed_event = 2;
inline constexpr unsigned pinned_for_all_contexts = 1;
inline constexpr unsigned host_memory_type = 1;

struct Api {
  Result (*init)(unsigned flags);
  Result (*error_name)(Result, const char**);
  Result (*error_text)(Result, const char**);
  Result (*driver_version)(int*);

  Result (*device_count)(int*);
  Result (*device)(DeviceHandle*, int index);
  Result (*device_name)(char*, int capacity, DeviceHandle);
  Result (*device_attribute)(int*, DeviceAttribute, DeviceHandle);
  Result (*device_memory)(std::size_t*, DeviceHandle);

  Result (*retain_primary_context)(ContextHandle*, DeviceHandle);
  Result (*current_context)(ContextHandle*);
  Result (*push_context)(ContextHandle);
  Result (*pop_context)(ContextHandle*);
  Result (*synchronize_context)();

  Result (*load_module)(ModuleHandle*, const void* image, unsigned count, JitOption* options, void** values);
  Result (*unload_module)(ModuleHandle);
  Result (*module_function)(FunctionHandle*, ModuleHandle, const char* name);
  Result (*set_function_attribute)(FunctionHandle, FunctionAttribute, int);
  Result (*launch)(FunctionHandle, unsigned cubes_x, unsigned cubes_y, unsigned cubes_z, unsigned units_x,
                   unsigned units_y, unsigned units_z, unsigned shared_bytes, StreamHandle, void** parameters,
                   void** extra);

  Result (*allocate)(DevicePointer*, std::size_t);
  Result (*free)(DevicePointer);
  Result (*allocate_pinned)(void**, std::size_t, unsigned flags);
  Result (*free_pinned)(void*);
  Result (*pointer_attribute)(void* value, PointerAttribute, DevicePointer);
  Result (*copy_to_device)(DevicePointer, const void*, std::size_t, StreamHandle);
  Result (*copy_to_host)(void*, DevicePointer, std::size_t, StreamHandle);
  Result (*copy_on_device)(DevicePointer to, DevicePointer from, std::size_t, StreamHandle);
  Result (*fill_8)(DevicePointer, std::uint8_t, std::size_t count, StreamHandle);
  Result (*fill_16)(DevicePointer, std::uint16_t, std::size_t count, StreamHandle);
  Result (*fill_32)(DevicePointer, std::uint32_t, std::size_t count, StreamHandle);

  Result (*create_stream)(StreamHandle*, unsigned flags);
  Result (*destroy_stream)(StreamHandle);
  Result (*synchronize_stream)(StreamHandle);
  Result (*stream_context)(StreamHandle, ContextHandle*);
  Result (*query_stream)(StreamHandle);
  Result (*wait_for_event)(StreamHandle, EventHandle, unsigned flags);

  Result (*create_event)(EventHandle*, unsigned flags);
  Result (*destroy_event)(EventHandle);
  Result (*record_event)(EventHandle, StreamHandle);
  Result (*query_event)(EventHandle);
  Result (*synchronize_event)(EventHandle);
  Result (*milliseconds_between)(float*, EventHandle start, EventHandle end);

  Result (*exchange_capture_mode)(CaptureMode*);
  Result (*capture_status)(StreamHandle, int* status);
  Result (*begin_capture)(StreamHandle, CaptureMode);
  Result (*end_capture)(StreamHandle, GraphHandle*);
  Result (*destroy_graph)(GraphHandle);
  Result (*instantiate)(ExecutableHandle*, GraphHandle, unsigned long long flags);
  Result (*update_executable)(ExecutableHandle, GraphHandle, GraphUpdateReport*);
  Result (*launch_executable)(ExecutableHandle, StreamHandle);
  Result (*destroy_executable)(ExecutableHandle);
};

/// The loaded and initialised driver. Throws a DeviceError with the reason if there is none.
const Api& api();

/// The driver's name for a failure, and its explanation.
std::string describe(Result result);

[[noreturn]] void fail_with(Result result, std::string_view action);

/// Throws a DeviceError unless the call worked. `action` completes "could not ...".
inline void check(Result result, std::string_view action) {
  if (result != Result::Success) [[unlikely]]
    fail_with(result, action);
}

/// Makes a context current on this thread for a while, and then puts back whatever was. If that fails, so does the next
/// call that needs the context.
class ContextScope {
public:
  ContextScope(const Api& driver, ContextHandle context) noexcept : api_(driver) {
    ContextHandle current = nullptr;
    api_.current_context(&current);
    pushed_ = current != context && api_.push_context(context) == Result::Success;
  }
  ~ContextScope() {
    ContextHandle popped = nullptr;
    if (pushed_) api_.pop_context(&popped);
  }
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;

private:
  const Api& api_;
  bool pushed_;
};

/// A ContextScope for calls that enqueue nothing, such as allocating. The driver refuses those while any library is
/// capturing a graph, unless the thread says that it knows what it is doing.
class OutsideCapture {
public:
  explicit OutsideCapture(ContextHandle context) noexcept : scope_(api(), context) {
    api().exchange_capture_mode(&mode_);
  }
  ~OutsideCapture() { api().exchange_capture_mode(&mode_); }
  OutsideCapture(const OutsideCapture&) = delete;
  OutsideCapture& operator=(const OutsideCapture&) = delete;

private:
  ContextScope scope_;
  CaptureMode mode_ = CaptureMode::Relaxed;
};

}  // namespace cubist::backends::cuda
