// Memory on a device.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace cubist {

class Device;
class Queue;

namespace detail {

class DeviceState;

/// A run of bytes on a device, and a share in their ownership.
struct Memory {
  std::shared_ptr<void> owner;    ///< Null when borrowed or empty.
  DeviceState* device = nullptr;  ///< Null for a default-constructed buffer, which any device accepts.
  std::uint64_t address = 0;
  std::size_t bytes = 0;

  /// Elements `offset` to `offset + count`. Throws an Error, with the numbers, unless they are all inside.
  Memory slice(std::size_t offset, std::size_t count, std::size_t element_size) const;
};

}  // namespace detail

/// A handle to an array of `T` on a device. Copies and slices share the memory, which lasts until the last is gone.
template <class T>
class Buffer {
public:
  using value_type = T;

  Buffer() = default;
  explicit Buffer(detail::Memory memory) : memory_(std::move(memory)) {}

  std::size_t size() const { return memory_.bytes / sizeof(T); }
  std::size_t size_bytes() const { return memory_.bytes; }
  bool empty() const { return memory_.bytes == 0; }

  /// The `count` elements from `offset` on.
  Buffer slice(std::size_t offset, std::size_t count) const { return Buffer(memory_.slice(offset, count, sizeof(T))); }

  /// The pointer that the device's own API takes: a CUDA device pointer, or host memory for the CPU.
  T* native() const { return reinterpret_cast<T*>(memory_.address); }

  const detail::Memory& memory() const { return memory_; }

private:
  detail::Memory memory_;
};

}  // namespace cubist
