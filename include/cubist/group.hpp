// Work among several devices, in one process or on many machines. docs/groups.md is the guide.
#pragma once

#include <array>
#include <vector>

#include <cubist/any_buffer.hpp>
#include <cubist/queue.hpp>

namespace cubist {

namespace collectives {
class Engine;
}

/// How the members' values are combined. `Mean` takes floats or complex numbers, and the last three real numbers.
enum class Combine : std::uint8_t { Sum, Mean, Product, Min, Max };

/// A buffer, and the member that it goes to or comes from.
struct Transfer {
  AnyBuffer buffer;
  int peer = 0;
};

/// Names a new NCCL group. One member makes it, and gives the bytes to the others by any means.
struct NcclId {
  static NcclId create();

  std::array<char, 128> bytes{};
};

/// One member's handle to a group of queues. Each call runs in its queue's order, and all members must make the same
/// collective calls in the same order, with the same types and lengths. Inputs and outputs may overlap. Copies are the
/// same member, which one thread uses at a time.
///
/// A bad argument throws an Error before anything is sent, and a failure of the transport throws a DeviceError.
class Group {
public:
  /// Joins over NCCL, from a queue on a CUDA device of its own. Waits for all `size` members.
  static Group nccl(const Queue& queue, const NcclId& id, int rank, int size);
  /// <cubist/mpi.hpp> has the other ways to make one.
  Group(const Queue& queue, std::shared_ptr<collectives::Engine> engine);

  /// From 0 to `size() - 1`.
  int rank() const;
  int size() const;
  const Queue& queue() const { return queue_; }

  /// Gives each member the combination of all members' `in`, element by element.
  void all_reduce(const AnyBuffer& in, const AnyBuffer& out, Combine combine = Combine::Sum) const;
  /// Gives each member its share of that combination: `in` is `size()` times as long as `out`.
  void reduce_scatter(const AnyBuffer& in, const AnyBuffer& out, Combine combine = Combine::Sum) const;
  /// Gives each member all members' `in`, in the order of their ranks.
  void all_gather(const AnyBuffer& in, const AnyBuffer& out) const;
  /// Overwrites each member's buffer with that of `root`.
  void broadcast(const AnyBuffer& buffer, int root) const;

  /// Sends and receives all at once, so that neighbours cannot block each other. Only the peers take part, and the
  /// transfers between two members are matched in order.
  void exchange(std::vector<Transfer> sends, const std::vector<Transfer>& receives) const;
  /// Each may wait until the peer makes the opposite call.
  void send(const AnyBuffer& buffer, int to) const { exchange({{buffer, to}}, {}); }
  void receive(const AnyBuffer& buffer, int from) const { exchange({}, {{buffer, from}}); }

  /// As the queue's `wait`, but throws, where that would wait for ever, once the transport knows of a failure.
  void wait() const;

private:
  void check(const AnyBuffer& buffer, std::string_view role) const;
  void check_member(int member) const;
  AnyBuffer copy_of(const AnyBuffer& buffer) const;
  void reduce(AnyBuffer in, const AnyBuffer& out, Combine combine, bool scatters) const;

  Queue queue_;
  std::shared_ptr<collectives::Engine> engine_;
};

}  // namespace cubist
