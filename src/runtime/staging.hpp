#pragma once

#include <array>
#include <atomic>
#include <mutex>

#include "backends/backend.hpp"

namespace cubist::detail {

/// Moves bytes between the host and a device. A large transfer from or to ordinary memory is cut into pieces, which
/// several threads take in turn. Each has two pinned chunks: it fills or empties one while the device copies the other.
/// No thread waits for another until the end, so one that is slow to wake costs nothing. Thread-safe.
class Staging {
public:
  explicit Staging(backends::Driver& driver) : driver_(driver) {}

  /// As `Stream::write` and `Stream::read`.
  void write(backends::Stream& stream, backends::Address to, const void* from, std::size_t bytes);
  void read(backends::Stream& stream, void* to, backends::Address from, std::size_t bytes);

  /// The pinned memory taken so far, which is at most 64 MiB.
  std::size_t bytes() const { return bytes_; }

private:
  struct Chunk {
    std::shared_ptr<void> memory;
    /// After the copy that last used it.
    std::unique_ptr<backends::Event> copied;
  };
  using Pair = std::array<Chunk, 2>;
  /// One transfer at a time has a lane.
  struct Lane {
    std::mutex mutex;
    std::array<Pair, 8> pairs;
  };

  /// Runs `work` on as many threads as a transfer of this size is worth.
  void share(std::size_t bytes, FunctionRef<void(Pair&)> work);
  Lane& lock_lane();
  /// The chunk's memory, once it is free.
  void* claim(Chunk& chunk);

  backends::Driver& driver_;
  std::array<Lane, 4> lanes_;
  std::atomic<unsigned> turn_ = 0;
  std::atomic<std::size_t> bytes_ = 0;
};

}  // namespace cubist::detail
