#include "runtime/staging.hpp"

#include <algorithm>
#include <cstring>

#include "support/parallel_copy.hpp"

namespace cubist::detail {
namespace {

/// Small enough to stay in a core's cache, and large enough to hide a call to the driver.
constexpr std::size_t chunk_bytes = std::size_t{1} << 20;
/// Less than this is copied before another thread has woken.
constexpr std::size_t bytes_per_thread = std::size_t{4} << 20;
/// One thread does no better than the driver.
constexpr std::size_t least_staged = 2 * bytes_per_thread;

struct Piece {
  std::size_t offset;
  std::size_t size;  ///< 0 when none is left.
};

/// What the threads of one transfer share.
class Transfer {
public:
  Transfer(backends::Stream& stream, std::size_t bytes)
      : stream_(stream), bytes_(bytes), piece_bytes_(bytes < 16 * chunk_bytes ? chunk_bytes / 2 : chunk_bytes) {}

  Piece take() {
    const std::size_t offset = std::min(next_.fetch_add(piece_bytes_), bytes_);
    return {offset, std::min(piece_bytes_, bytes_ - offset)};
  }

  /// Lets `copy` use the stream, and returns an event after it.
  std::unique_ptr<backends::Event> send(FunctionRef<void()> copy) {
    const std::scoped_lock lock(mutex_);
    copy();
    return stream_.record(/*timed=*/false);
  }

private:
  backends::Stream& stream_;
  std::size_t bytes_;
  std::size_t piece_bytes_;
  std::atomic<std::size_t> next_ = 0;
  std::mutex mutex_;
};

}  // namespace

Staging::Lane& Staging::lock_lane() {
  for (Lane& lane : lanes_) {
    if (lane.mutex.try_lock()) return lane;
  }
  Lane& lane = lanes_[turn_++ % lanes_.size()];
  lane.mutex.lock();
  return lane;
}

void Staging::share(std::size_t bytes, FunctionRef<void(Pair&)> work) {
  Lane& lane = lock_lane();
  const std::scoped_lock lock(std::adopt_lock, lane.mutex);
  const std::size_t threads = std::clamp<std::size_t>(bytes / bytes_per_thread, 1, lane.pairs.size());
  run_together(threads, [&](std::size_t thread) { work(lane.pairs[thread]); });
}

void* Staging::claim(Chunk& chunk) {
  if (chunk.copied) chunk.copied->wait();
  if (!chunk.memory) {
    chunk.memory = driver_.allocate_pinned(chunk_bytes);
    bytes_ += chunk_bytes;
  }
  return chunk.memory.get();
}

void Staging::write(backends::Stream& stream, backends::Address to, const void* from, std::size_t bytes) {
  if (bytes < least_staged || driver_.is_pinned(from)) return stream.write(to, from, bytes);
  Transfer transfer(stream, bytes);
  share(bytes, [&](Pair& pair) {
    for (Piece piece = transfer.take(); piece.size > 0; piece = transfer.take()) {
      void* const pinned = claim(pair[0]);
      std::memcpy(pinned, static_cast<const std::byte*>(from) + piece.offset, piece.size);
      pair[0].copied = transfer.send([&] { stream.start_write(to + piece.offset, pinned, piece.size); });
      std::swap(pair[0], pair[1]);
    }
  });
}

void Staging::read(backends::Stream& stream, void* to, backends::Address from, std::size_t bytes) {
  if (bytes < least_staged || driver_.is_pinned(to)) return stream.read(to, from, bytes);
  Transfer transfer(stream, bytes);
  const auto ask = [&](Chunk& chunk) {
    const Piece piece = transfer.take();
    if (piece.size == 0) return piece;
    void* const pinned = claim(chunk);
    chunk.copied = transfer.send([&] { stream.start_read(pinned, from + piece.offset, piece.size); });
    return piece;
  };
  share(bytes, [&](Pair& pair) {
    for (Piece piece = ask(pair[0]); piece.size > 0;) {
      const Piece next = ask(pair[1]);
      std::memcpy(static_cast<std::byte*>(to) + piece.offset, claim(pair[0]), piece.size);
      std::swap(pair[0], pair[1]);
      piece = next;
    }
  });
}

}  // namespace cubist::detail
