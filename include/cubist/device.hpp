// Finding and opening devices.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include <cubist/buffer.hpp>
#include <cubist/dtype.hpp>
#include <cubist/grid.hpp>

namespace cubist {

class DTypeSet {
public:
  constexpr DTypeSet() = default;
  constexpr DTypeSet(std::initializer_list<DType> types) {
    for (const DType type : types) insert(type);
  }

  constexpr void insert(DType type) { bits_ |= 1U << static_cast<unsigned>(type); }
  constexpr bool contains(DType type) const { return (bits_ >> static_cast<unsigned>(type) & 1) != 0; }

private:
  std::uint32_t bits_ = 0;
};

/// What a device does in hardware: what is fast, and what a kernel may rely on. Any other type or op is supplied in
/// software.
struct DeviceFeatures {
  DTypeSet arithmetic;  ///< Types with instructions of their own to add and multiply.
  DTypeSet conversion;  ///< Narrow floats with instructions to convert from and to f32.
  DTypeSet atomic_add;  ///< Types whose `atomic_add` is one instruction, not a loop.
  DTypeSet matrix;      ///< Types that `mma` multiplies on matrix units.
  /// A cube that has started keeps running, so another may wait for it.
  bool forward_progress = true;
  /// f32 arithmetic, and so bf16's, takes and gives subnormals. Otherwise it may treat them as 0.
  bool subnormals = true;

  // A kernel that needs one of these ten where it is missing is refused at its launch.
  bool float64 = true;
  bool int64 = true;
  bool atomics64 = true;  ///< Atomic ops on 64-bit types.
  bool planes = true;     ///< Plane ops.
  /// Fences, and atomics that acquire or release.
  bool acquire_release = true;
  bool inline_ptx = false;
  bool async_copies = false;  ///< Barrier objects, `sync_units` and `copy_async`.
  bool tensor_maps = false;   ///< Tensor and bulk copies, and barriers that count bytes.
  bool clusters = false;
  bool warpgroups = false;  ///< Warpgroup products and `set_registers`.

  /// Calls return before their work is done.
  bool asynchronous = false;
  /// A graph replays as one call to the driver.
  bool graphs = false;
  /// Buffers are ordinary host memory.
  bool host_memory = true;
};

/// A kernel reads these at comptime, through `device_properties()`.
struct DeviceProperties {
  std::string description;  ///< Such as "NVIDIA H100 80GB HBM3".
  std::string target;       ///< What kernels compile to, such as "ptx:sm_90".
  bool is_gpu = false;
  unsigned processors = 1;  ///< Multiprocessors or threads.
  unsigned plane_size = 32;
  unsigned load_bytes = 16;  ///< The widest vector that is worth loading in one unit.
  unsigned max_units = 1024;
  Dim3 max_cube_dim{1024, 1024, 1024};
  Dim3 max_cube_count{0x7fffffff, 0x7fffffff, 0x7fffffff};
  std::size_t max_shared_bytes = 0;
  std::size_t memory_bytes = 0;
  std::size_t max_buffer_bytes = ~std::size_t{0};  ///< Where the driver limits one buffer's size.
  std::size_t cache_bytes = 0;                     ///< Of the last level; 0 if unknown.
  DeviceFeatures features;
};

/// The state of a device's memory pool. Borrowed memory is not in it.
struct MemoryStatistics {
  std::size_t buffers = 0;
  std::size_t used_bytes = 0;      ///< By those buffers, with their padding.
  std::size_t reserved_bytes = 0;  ///< Taken from the driver: used, or kept for reuse.
  std::size_t peak_used_bytes = 0;
  std::size_t peak_reserved_bytes = 0;
  std::size_t driver_allocations = 0;  ///< How often the pool has had to ask the driver.
  std::size_t staging_bytes = 0;       ///< Pinned host memory for large transfers.
};

/// A device that is present, or a backend that has none.
struct DeviceListing {
  std::string name;
  std::string unavailable;  ///< The reason; empty if `Device::open(name)` works.
};

/// A handle to a device: cheap to copy, and safe to share among threads.
class Device {
public:
  /// The device that CUBIST_DEVICE names, or else the fastest one present. That is never a GPU driver that runs on the
  /// CPU.
  static Device open();
  /// A backend, with an optional index: "cuda", "cuda:1", "cpu", "check".
  static Device open(std::string_view name);
  /// Fastest first.
  static std::vector<DeviceListing> list();

  /// The name that `open` takes, such as "cuda:0".
  const std::string& name() const;
  const DeviceProperties& properties() const;

  /// Wraps another library's memory on this device, with no copy. It must outlast the work that uses it; or else pass
  /// what owns it as `keep`, which is dropped once the buffer is gone and that work is done.
  template <class T>
  Buffer<T> borrow(T* pointer, std::size_t count, std::shared_ptr<void> keep = {}) const {
    return Buffer<T>(borrow_memory(pointer, count, sizeof(T), alignof(T), std::move(keep)));
  }

  /// Host memory, with no first value, that this device's transfers need not stage.
  template <class T>
  Pinned<T> pinned(std::size_t count) const {
    static_assert(std::is_trivially_copyable_v<T>, "pinned memory holds plain values");
    return {allocate_pinned(count, sizeof(T)), count};
  }

  MemoryStatistics memory() const;
  /// Caps the bytes that the pool reserves. An allocation that would pass the cap throws an OutOfMemory.
  void limit_memory(std::size_t bytes) const;
  /// Gives the driver back all memory that no buffer holds, waiting for work that still uses it.
  void trim_memory() const;

  friend bool operator==(const Device&, const Device&) = default;

  detail::DeviceState& state() const { return *state_; }

private:
  explicit Device(detail::DeviceState& state) : state_(&state) {}

  detail::Memory borrow_memory(const void* pointer, std::size_t count, std::size_t size, std::size_t alignment,
                               std::shared_ptr<void> keep) const;
  std::shared_ptr<void> allocate_pinned(std::size_t count, std::size_t size) const;

  detail::DeviceState* state_;
};

}  // namespace cubist
