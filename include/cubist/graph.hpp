// Work that is recorded once and run many times.
#pragma once

#include <cubist/buffer.hpp>

namespace cubist {

namespace detail {
class GraphState;
}

/// What `Queue::capture` recorded. It keeps its kernels and buffers alive, those made during the capture too. Copies
/// are the same graph, and any thread may use it.
class Graph {
public:
  /// Has no work.
  Graph() = default;

  /// The number of launches, fills and copies.
  std::size_t size() const;

  /// Makes later replays use `to` wherever the graph has `from` or a part of it. Throws an Error, and changes nothing,
  /// if the lengths differ, if the graph does not use `from`, or if a kernel was compiled for an alignment or an
  /// absence of overlap that `to` breaks. `Queue::recapture` changes anything else.
  template <class T>
  void rebind(const Buffer<T>& from, const Buffer<T>& to) {
    rebind_memory(from.memory(), to.memory(), sizeof(T));
  }

private:
  friend class Queue;

  void rebind_memory(const detail::Memory& from, const detail::Memory& to, std::size_t size);

  std::shared_ptr<detail::GraphState> state_;
};

}  // namespace cubist
