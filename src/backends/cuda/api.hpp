// The part of the CUDA driver API that we use, declared here so that no toolkit is needed to build or to run.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace cubist::backends::cuda {

enum class Result : int { Success = 0, OutOfMemory = 2, InvalidPtx = 218 };

using DeviceHandle = int;
using DevicePointer = std::uint64_t;
using ContextHandle = struct OpaqueContext*;
using ModuleHandle = struct OpaqueModule*;
using FunctionHandle = struct OpaqueFunction*;
using StreamHandle = struct OpaqueStream*;

enum class DeviceAttribute : int {
  MaxThreadsPerBlock = 1,
  MaxBlockDimX = 2,
  MaxBlockDimY = 3,
  MaxBlockDimZ = 4,
  MaxGridDimX = 5,
  MaxGridDimY = 6,
  MaxGridDimZ = 7,
  MultiprocessorCount = 16,
  ComputeCapabilityMajor = 75,
  ComputeCapabilityMinor = 76,
  MaxSharedMemoryPerBlockOptIn = 97,
};
enum class FunctionAttribute : int { MaxDynamicSharedBytes = 8 };
enum class PointerAttribute : int { AddressOnDevice = 3, RangeStart = 11, RangeSize = 12 };
enum class JitOption : int { ErrorLog = 5, ErrorLogBytes = 6, GenerateLineInfo = 13 };
/// The keys of a launch's `extra` list.
enum class LaunchKey : std::uintptr_t { End = 0, ParameterBuffer = 1, ParameterBytes = 2 };

inline constexpr unsigned non_blocking_stream = 1;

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

}  // namespace cubist::backends::cuda
