#include "runtime/staging.hpp"

#include <algorithm>
#include <deque>

#include "support/parallel_copy.hpp"

namespace cubist::detail {
namespace {

/// Below this, one thread copies as fast as several, and the driver's own staging does as well.
constexpr std::size_t least_staged = std::size_t{2} << 20;

/// A transfer has several pieces even if it would fit one chunk, so that the host's and the device's copies overlap.
std::size_t piece_of(std::size_t bytes, std::size_t chunk_bytes) {
  constexpr std::size_t page = 4096;
  return std::clamp(bytes / 4 / page * page, least_staged, chunk_bytes);
}

}  // namespace

bool Staging::needs_staging(const void* host, std::size_t bytes) const {
  return bytes >= least_staged && !driver_.is_pinned(host);
}

Staging::Lane& Staging::lock_lane() {
  for (Lane& lane : lanes_) {
    if (lane.mutex.try_lock()) return lane;
  }
  Lane& lane = lanes_[turn_++ % lanes_.size()];
  lane.mutex.lock();
  return lane;
}

Staging::Chunk& Staging::next_chunk(Lane& lane) {
  Chunk& chunk = lane.chunks[lane.next++ % lane.chunks.size()];
  if (chunk.copied) chunk.copied->wait();
  if (!chunk.memory) {
    chunk.memory = driver_.allocate_pinned(chunk_bytes);
    bytes_ += chunk_bytes;
  }
  return chunk;
}

void Staging::write(backends::Stream& stream, backends::Address to, const void* from, std::size_t bytes) {
  if (!needs_staging(from, bytes)) return stream.write(to, from, bytes);
  Lane& lane = lock_lane();
  const std::scoped_lock lock(std::adopt_lock, lane.mutex);
  const std::size_t piece = piece_of(bytes, chunk_bytes);
  for (std::size_t done = 0; done < bytes; done += piece) {
    const std::size_t size = std::min(piece, bytes - done);
    Chunk& chunk = next_chunk(lane);
    parallel_copy(chunk.memory.get(), static_cast<const std::byte*>(from) + done, size);
    stream.start_write(to + done, chunk.memory.get(), size);
    chunk.copied = stream.record(/*timed=*/false);
  }
}

void Staging::read(backends::Stream& stream, void* to, backends::Address from, std::size_t bytes) {
  if (!needs_staging(to, bytes)) return stream.read(to, from, bytes);
  Lane& lane = lock_lane();
  const std::scoped_lock lock(std::adopt_lock, lane.mutex);
  const std::size_t piece = piece_of(bytes, chunk_bytes);
  std::deque<Chunk*> arriving;
  std::size_t asked = 0;
  for (std::size_t done = 0; done < bytes; done += piece) {
    for (; asked < bytes && arriving.size() < lane.chunks.size(); asked += piece) {
      Chunk& chunk = *arriving.emplace_back(&next_chunk(lane));
      stream.start_read(chunk.memory.get(), from + asked, std::min(piece, bytes - asked));
      chunk.copied = stream.record(/*timed=*/false);
    }
    arriving.front()->copied->wait();
    parallel_copy(static_cast<std::byte*>(to) + done, arriving.front()->memory.get(), std::min(piece, bytes - done));
    arriving.pop_front();
  }
}

}  // namespace cubist::detail
