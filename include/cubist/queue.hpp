// Sending work to a device.
#pragma once

#include <iterator>
#include <memory>
#include <type_traits>
#include <vector>

#include <cubist/device.hpp>

namespace cubist {

namespace detail {

class QueueState;

template <class Range>
using ElementOf = std::remove_cvref_t<decltype(*std::data(std::declval<const Range&>()))>;

}  // namespace detail

/// Work that runs in order on one device. Copies of a queue are the same queue.
class Queue {
public:
  /// A new queue on `Device::open()`.
  Queue();
  explicit Queue(const Device& device);
  /// Sends work to another library's stream (a `CUstream`), which must outlast the queue.
  static Queue borrow(const Device& device, void* stream);

  const Device& device() const { return device_; }
  /// The device's own stream handle; null for a device that has none.
  void* native() const;

  /// A buffer whose contents are unspecified.
  template <class T>
  Buffer<T> empty(std::size_t count) const {
    static_assert(std::is_trivially_copyable_v<T>, "a buffer holds plain values: use float, not F32");
    return Buffer<T>(allocate(count, sizeof(T)));
  }

  template <class T>
  Buffer<T> zeros(std::size_t count) const {
    Buffer<T> buffer = empty<T>(count);
    const std::byte zero{};
    fill_memory(buffer.memory(), &zero, 1);
    return buffer;
  }

  /// A new buffer with a copy of any contiguous range.
  template <class Range>
  Buffer<detail::ElementOf<Range>> upload(const Range& values) const {
    auto buffer = empty<detail::ElementOf<Range>>(std::size(values));
    write(buffer, values);
    return buffer;
  }

  /// Overwrites a buffer with a range of the same length. The range may be reused at once.
  template <class Range>
  void write(const Buffer<detail::ElementOf<Range>>& to, const Range& values) const {
    write_memory(to.memory(), std::data(values), std::size(values), sizeof(detail::ElementOf<Range>));
  }

  /// Waits, and returns the buffer's contents.
  template <class T>
  std::vector<T> read(const Buffer<T>& from) const {
    if constexpr (std::is_same_v<T, bool>) {  // std::vector<bool> has no bytes to read into.
      const std::vector<unsigned char> bytes = read(Buffer<unsigned char>(from.memory()));
      return {bytes.begin(), bytes.end()};
    } else {
      std::vector<T> values(from.size());
      read(from, values);
      return values;
    }
  }

  /// Waits, and copies the buffer into a contiguous range of the same length.
  template <class Range>
  void read(const Buffer<detail::ElementOf<Range>>& from, Range&& to) const {
    read_memory(from.memory(), std::data(to), std::size(to), sizeof(detail::ElementOf<Range>));
  }

  template <class T>
  void fill(const Buffer<T>& to, const std::type_identity_t<T>& value) const {
    fill_memory(to.memory(), std::addressof(value), sizeof(T));
  }

  /// Copies between buffers of the same length, which may overlap.
  template <class T>
  void copy(const Buffer<T>& from, const Buffer<T>& to) const {
    copy_memory(from.memory(), to.memory(), sizeof(T));
  }

  /// Waits for all work so far, and throws if any of it failed.
  void wait() const;

  detail::QueueState& state() const { return *state_; }

private:
  Queue(const Device& device, std::shared_ptr<detail::QueueState> state);

  detail::Memory allocate(std::size_t count, std::size_t size) const;
  void write_memory(const detail::Memory& to, const void* from, std::size_t count, std::size_t size) const;
  void read_memory(const detail::Memory& from, void* to, std::size_t count, std::size_t size) const;
  void fill_memory(const detail::Memory& to, const void* pattern, std::size_t size) const;
  void copy_memory(const detail::Memory& from, const detail::Memory& to, std::size_t size) const;

  Device device_;
  std::shared_ptr<detail::QueueState> state_;
};

}  // namespace cubist
