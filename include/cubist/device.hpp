// Finding and opening devices.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include <cubist/buffer.hpp>
#include <cubist/grid.hpp>

namespace cubist {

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
};

/// A device that is present, or a backend that has none.
struct DeviceListing {
  std::string name;
  std::string unavailable;  ///< The reason; empty if `Device::open(name)` works.
};

/// A handle to a device: cheap to copy, and safe to share among threads.
class Device {
public:
  /// The device that CUBIST_DEVICE names, or else the fastest one present.
  static Device open();
  /// A backend, with an optional index: "cuda", "cuda:1", "cpu", "check".
  static Device open(std::string_view name);
  /// Fastest first.
  static std::vector<DeviceListing> list();

  /// The name that `open` takes, such as "cuda:0".
  const std::string& name() const;
  const DeviceProperties& properties() const;

  /// Wraps another library's memory on this device, which must outlast the work that uses it.
  template <class T>
  Buffer<T> borrow(T* pointer, std::size_t count) const {
    return Buffer<T>(borrow_memory(pointer, count, sizeof(T), alignof(T)));
  }

  friend bool operator==(const Device&, const Device&) = default;

  detail::DeviceState& state() const { return *state_; }

private:
  explicit Device(detail::DeviceState& state) : state_(&state) {}

  detail::Memory borrow_memory(const void* pointer, std::size_t count, std::size_t size, std::size_t alignment) const;

  detail::DeviceState* state_;
};

}  // namespace cubist
