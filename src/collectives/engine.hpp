#pragma once

#include <span>

#include <cubist/group.hpp>

namespace cubist::collectives {

/// A transport, for one member's queue. `Group` has checked the arguments, and only an all-reduce's buffers overlap, by
/// being the same. Only a transfer's buffer may be empty.
class Engine {
public:
  virtual ~Engine() = default;

  /// Whether it combines values of the type. All take those of 32 and 64 bits.
  virtual bool combines(DType type) const = 0;
  /// An all-reduce, or a reduce-scatter. `combine` is not the mean.
  virtual void reduce(const AnyBuffer& in, const AnyBuffer& out, Combine combine, bool scatters) = 0;
  virtual void all_gather(const AnyBuffer& in, const AnyBuffer& out) = 0;
  virtual void broadcast(const AnyBuffer& buffer, int root) = 0;
  virtual void exchange(std::span<const Transfer> sends, std::span<const Transfer> receives) = 0;
  /// Returns once the queue may be waited for.
  virtual void watch() {}

  int rank = 0;
  int size = 1;
};

}  // namespace cubist::collectives
