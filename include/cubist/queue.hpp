// Sending work to a device.
#pragma once

#include <iterator>
#include <memory>
#include <type_traits>
#include <vector>

#include <cubist/device.hpp>
#include <cubist/event.hpp>
#include <cubist/graph.hpp>

namespace cubist {

namespace detail {

class QueueState;

template <class Range>
using ElementOf = std::remove_cvref_t<decltype(*std::data(std::declval<const Range&>()))>;

}  // namespace detail

/// Another library's allocator, from which a borrowed queue takes its buffers.
class Allocator {
public:
  virtual ~Allocator() = default;

  /// Memory on the queue's device, aligned to 16 bytes or more. Null, or an exception, means that there is no room.
  virtual void* allocate(std::size_t bytes) = 0;
  /// Work that is already in the queue's stream may still use the memory.
  virtual void release(void* pointer) noexcept = 0;
};

/// Work that runs in order on one device. Copies of a queue are the same queue, and any thread may use it. Work on
/// different queues may overlap, except that a buffer's uses keep the order in which they were sent wherever one of
/// them writes.
class Queue {
public:
  /// A new queue on `Device::open()`.
  Queue();
  explicit Queue(const Device& device);
  /// Sends work to another library's stream (a `CUstream`), which must outlast the queue. With an
  /// allocator, the queue's new buffers come from it, and not from the device's pool.
  static Queue borrow(const Device& device, void* stream, std::shared_ptr<Allocator> allocator = {});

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

  /// Starts to copy the buffer, as it is at this point of the queue, into a range of the same length, and returns.
  template <class Range>
  [[nodiscard]] Reading read_async(const Buffer<detail::ElementOf<Range>>& from, Range& to) const {
    return start_reading(from.memory(), std::data(to), std::size(to), sizeof(detail::ElementOf<Range>));
  }

  template <class T>
  void fill(const Buffer<T>& to, const std::type_identity_t<T>& value) const {
    fill_memory(to.memory(), std::addressof(value), sizeof(T));
  }

  /// Copies between buffers of the same length, which may overlap. One of them may be on another device.
  template <class T>
  void copy(const Buffer<T>& from, const Buffer<T>& to) const {
    copy_memory(from.memory(), to.memory(), sizeof(T));
  }

  /// Waits for all work so far, and throws if any of it failed.
  void wait() const;

  /// Marks the end of the work so far.
  Event record() const;
  /// Makes later work wait for an event of any queue. For one of another device, the host waits.
  void wait_for(const Event& event) const;

  /// Runs `body`, and records in place of running the launches, writes, fills and copies that this thread sends to this
  /// queue. Reading, waiting and events throw an Error meanwhile.
  template <class Body>
  Graph capture(Body&& body) const {
    Graph graph;
    recapture(graph, body);
    return graph;
  }
  /// Records anew into a graph, to give it other arguments. If only they differ, that costs less than a new graph.
  template <class Body>
  void recapture(Graph& graph, Body&& body) const {
    auto run = [&] { body(); };
    record_graph(graph, [](void* erased) { (*static_cast<decltype(run)*>(erased))(); }, &run);
  }
  /// Sends the graph's work. Any queue of its device will do.
  void replay(const Graph& graph) const;

  detail::QueueState& state() const { return *state_; }

private:
  Queue(const Device& device, std::shared_ptr<detail::QueueState> state);

  detail::Memory allocate(std::size_t count, std::size_t size) const;
  void write_memory(const detail::Memory& to, const void* from, std::size_t count, std::size_t size) const;
  void read_memory(const detail::Memory& from, void* to, std::size_t count, std::size_t size) const;
  Reading start_reading(const detail::Memory& from, void* to, std::size_t count, std::size_t size) const;
  void record_graph(Graph& graph, void (*body)(void*), void* context) const;
  void fill_memory(const detail::Memory& to, const void* pattern, std::size_t size) const;
  void copy_memory(const detail::Memory& from, const detail::Memory& to, std::size_t size) const;

  Device device_;
  std::shared_ptr<detail::QueueState> state_;
};

}  // namespace cubist
