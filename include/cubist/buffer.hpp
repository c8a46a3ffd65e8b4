// Memory on a device.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace cubist {

class Device;
class Queue;  // NOLINT(bugprone-forward-declaration-namespace): WebGPU has a Queue too

namespace detail {

class DeviceState;
struct Allocation;

/// A run of bytes on a device, and a share in their ownership.
struct Memory {
  std::shared_ptr<Allocation> owner;  ///< Null when empty.
  DeviceState* device = nullptr;      ///< Null for a default-constructed buffer, which any device accepts.
  std::uint64_t address = 0;
  std::size_t bytes = 0;

  /// Elements `offset` to `offset + count`. Throws an Error, with the numbers, unless they are all inside.
  Memory slice(std::size_t offset, std::size_t count, std::size_t element_size) const;
};

}  // namespace detail

/// A handle to an array of `T` on a device. Copies and slices share the memory, which lasts until the last is gone
/// and the work that uses it is done.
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

/// Host memory that a device copies to and from at full speed: a contiguous range, from `Device::pinned`. Copies share
/// it.
template <class T>
class Pinned {
public:
  using value_type = T;

  Pinned() = default;
  Pinned(std::shared_ptr<void> memory, std::size_t count) : memory_(std::move(memory)), size_(count) {}

  T* data() const { return static_cast<T*>(memory_.get()); }
  std::size_t size() const { return size_; }
  T* begin() const { return data(); }
  T* end() const { return data() + size_; }
  T& operator[](std::size_t index) const { return data()[index]; }

private:
  std::shared_ptr<void> memory_;
  std::size_t size_ = 0;
};

}  // namespace cubist
