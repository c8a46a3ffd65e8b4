#pragma once

#include <array>
#include <atomic>
#include <mutex>

#include "backends/backend.hpp"

namespace cubist::detail {

/// Moves bytes between the host and a device. A large transfer from or to ordinary memory goes through a few pinned
/// chunks, which several threads fill or empty while the device copies the chunk before. Thread-safe.
class Staging {
public:
  explicit Staging(backends::Driver& driver) : driver_(driver) {}

  /// As `Stream::write` and `Stream::read`.
  void write(backends::Stream& stream, backends::Address to, const void* from, std::size_t bytes);
  void read(backends::Stream& stream, void* to, backends::Address from, std::size_t bytes);

  /// The pinned memory taken so far, which is at most 96 MiB.
  std::size_t bytes() const { return bytes_; }

private:
  static constexpr std::size_t chunk_bytes = std::size_t{8} << 20;

  struct Chunk {
    std::shared_ptr<void> memory;
    /// After the copy that last used it.
    std::unique_ptr<backends::Event> copied;
  };
  /// One transfer at a time has a lane.
  struct Lane {
    std::mutex mutex;
    std::array<Chunk, 3> chunks;
    std::size_t next = 0;
  };

  bool needs_staging(const void* host, std::size_t bytes) const;
  Lane& lock_lane();
  /// The lane's next chunk, once it is free.
  Chunk& next_chunk(Lane& lane);

  backends::Driver& driver_;
  std::array<Lane, 4> lanes_;
  std::atomic<unsigned> turn_ = 0;
  std::atomic<std::size_t> bytes_ = 0;
};

}  // namespace cubist::detail
