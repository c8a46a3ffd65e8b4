// The calls that CUDA's driver and the HIP runtime have in common. They are declared here, so that no toolkit is needed
// to build or to run.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace cubist::backends::cuda_like {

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

enum class CaptureMode : int { Global = 0, Relaxed = 2 };

inline constexpr unsigned non_blocking_stream = 1;
inline constexpr unsigned untimed_event = 2;
inline constexpr unsigned pinned_for_all_contexts = 1;

/// A loaded library. What is alike in both is a pointer to its function, and what differs is virtual.
class Api {
public:
  Result (*driver_version)(int*) = nullptr;
  Result (*device_count)(int*) = nullptr;
  Result (*synchronize_context)() = nullptr;

  Result (*unload_module)(ModuleHandle) = nullptr;
  Result (*module_function)(FunctionHandle*, ModuleHandle, const char* name) = nullptr;
  Result (*launch)(FunctionHandle, unsigned cubes_x, unsigned cubes_y, unsigned cubes_z, unsigned units_x,
                   unsigned units_y, unsigned units_z, unsigned shared_bytes, StreamHandle, void** parameters,
                   void** extra) = nullptr;
  /// The key that ends a launch's `extra` list.
  std::uintptr_t end_of_extra = 0;

  Result (*allocate)(DevicePointer*, std::size_t) = nullptr;
  Result (*free)(DevicePointer) = nullptr;
  Result (*allocate_pinned)(void**, std::size_t, unsigned flags) = nullptr;
  Result (*free_pinned)(void*) = nullptr;
  Result (*copy_to_device)(DevicePointer, const void*, std::size_t, StreamHandle) = nullptr;
  Result (*copy_to_host)(void*, DevicePointer, std::size_t, StreamHandle) = nullptr;
  Result (*copy_on_device)(DevicePointer to, DevicePointer from, std::size_t, StreamHandle) = nullptr;
  Result (*fill_8)(DevicePointer, std::uint8_t, std::size_t count, StreamHandle) = nullptr;
  Result (*fill_16)(DevicePointer, std::uint16_t, std::size_t count, StreamHandle) = nullptr;
  Result (*fill_32)(DevicePointer, std::uint32_t, std::size_t count, StreamHandle) = nullptr;

  Result (*create_stream)(StreamHandle*, unsigned flags) = nullptr;
  Result (*destroy_stream)(StreamHandle) = nullptr;
  Result (*synchronize_stream)(StreamHandle) = nullptr;
  Result (*query_stream)(StreamHandle) = nullptr;
  Result (*wait_for_event)(StreamHandle, EventHandle, unsigned flags) = nullptr;

  Result (*create_event)(EventHandle*, unsigned flags) = nullptr;
  Result (*destroy_event)(EventHandle) = nullptr;
  Result (*record_event)(EventHandle, StreamHandle) = nullptr;
  Result (*query_event)(EventHandle) = nullptr;
  Result (*synchronize_event)(EventHandle) = nullptr;
  Result (*milliseconds_between)(float*, EventHandle start, EventHandle end) = nullptr;

  Result (*exchange_capture_mode)(CaptureMode*) = nullptr;
  Result (*capture_status)(StreamHandle, int* status) = nullptr;
  Result (*begin_capture)(StreamHandle, CaptureMode) = nullptr;
  Result (*end_capture)(StreamHandle, GraphHandle*) = nullptr;
  Result (*destroy_graph)(GraphHandle) = nullptr;
  Result (*instantiate)(ExecutableHandle*, GraphHandle, unsigned long long flags) = nullptr;
  Result (*launch_executable)(ExecutableHandle, StreamHandle) = nullptr;
  Result (*destroy_executable)(ExecutableHandle) = nullptr;

  /// "CUDA" or "HIP".
  virtual std::string_view name() const = 0;
  /// The library's name for a failure, and its explanation.
  virtual std::string describe(Result result) const = 0;

  /// Makes a context current on this thread. Gives what `leave` takes, or nothing if nothing changed.
  virtual std::optional<ContextHandle> enter(ContextHandle context) const noexcept = 0;
  virtual void leave(ContextHandle previous) const noexcept = 0;

  // For these, a context is current.
  virtual ContextHandle context_of(StreamHandle stream) const = 0;
  /// Whether this is page-locked host memory.
  virtual bool is_pinned(const void* memory) const = 0;
  /// The bytes from here to the end of the allocation, or nothing if the device cannot reach it.
  virtual std::optional<std::uint64_t> room_at(DevicePointer address) const = 0;
  /// Gives an executable the graph's arguments, if that is all that differs.
  virtual bool update(ExecutableHandle executable, GraphHandle graph) const = 0;

  /// Throws a DeviceError unless the call worked. `action` completes "could not ...".
  void check(Result result, std::string_view action) const {
    if (result != Result::Success) [[unlikely]]
      fail_with(result, action);
  }
  [[noreturn]] void fail_with(Result result, std::string_view action) const;

protected:
  /// It is not virtual, so that a static Api outlives every other static.
  ~Api() = default;
};

struct Context {
  const Api& api;
  ContextHandle handle;
};

/// Makes a context current on this thread for a while, and then puts back whatever was. If that fails, so does the next
/// call that needs the context.
class ContextScope {
public:
  ContextScope(const Api& api, ContextHandle context) noexcept : api_(api), previous_(api.enter(context)) {}
  explicit ContextScope(Context context) noexcept : ContextScope(context.api, context.handle) {}
  ~ContextScope() {
    if (previous_) api_.leave(*previous_);
  }
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;

private:
  const Api& api_;
  std::optional<ContextHandle> previous_;
};

/// A ContextScope for calls that enqueue nothing, such as allocating. The driver refuses those while any library is
/// capturing a graph, unless the thread says that it knows what it is doing.
class OutsideCapture {
public:
  explicit OutsideCapture(Context context) noexcept : api_(context.api), scope_(context) {
    api_.exchange_capture_mode(&mode_);
  }
  ~OutsideCapture() { api_.exchange_capture_mode(&mode_); }
  OutsideCapture(const OutsideCapture&) = delete;
  OutsideCapture& operator=(const OutsideCapture&) = delete;

private:
  const Api& api_;
  ContextScope scope_;
  CaptureMode mode_ = CaptureMode::Relaxed;
};

/// These libraries take small integers in lists of pointers.
template <class Integer>
void* as_pointer(Integer value) {
  return reinterpret_cast<void*>(static_cast<std::uintptr_t>(value));
}

}  // namespace cubist::backends::cuda_like
