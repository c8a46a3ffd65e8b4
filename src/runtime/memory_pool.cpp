#include "runtime/memory_pool.hpp"

#include <algorithm>
#include <bit>

#include "support/fail.hpp"

namespace cubist::detail {
namespace {

constexpr std::size_t smallest_block = 256;
/// A spare block serves a request up to this many classes smaller, which wastes at most about a quarter.
constexpr std::size_t classes_searched = 4;
constexpr std::size_t blocks_searched = 32;
/// Spare blocks may add up to the peak of use since the last trim, or to this if that is more.
constexpr std::size_t spare_allowance = std::size_t{64} << 20;

/// The bits of a size below its five leading ones.
unsigned low_bits(std::size_t bytes) { return static_cast<unsigned>(std::bit_width(bytes)) - 5; }

std::size_t round_up(std::size_t bytes) {
  bytes = (bytes + smallest_block - 1) / smallest_block * smallest_block;
  return (((bytes - 1) >> low_bits(bytes)) + 1) << low_bits(bytes);
}

/// The greatest class whose size the block has.
std::size_t class_of(std::size_t bytes) {
  return bytes < smallest_block ? 0 : 16 * low_bits(bytes) + (bytes >> low_bits(bytes));
}

}  // namespace

std::size_t checked_bytes(std::size_t count, std::size_t element_size) {
  if (count > PTRDIFF_MAX / 2 / element_size)
    fail<OutOfMemory>("cannot allocate {} elements of {} bytes", count, element_size);
  return count * element_size;
}

template <class Wanted>
Allocation* MemoryPool::take_spare(std::size_t bytes, Wanted wanted) {
  const std::size_t first = class_of(round_up(bytes));
  for (std::size_t size_class = first; size_class <= first + classes_searched; ++size_class) {
    std::vector<Spare>& spares = spares_[size_class];
    for (std::size_t back = 1; back <= std::min(spares.size(), blocks_searched); ++back) {
      const auto spare = spares.end() - static_cast<std::ptrdiff_t>(back);
      Allocation* block = spare->block;
      if (!wanted(block->usage)) continue;
      spares.erase(spare);
      return block;
    }
  }
  return nullptr;
}

std::shared_ptr<Allocation> MemoryPool::allocate(std::size_t bytes, Timeline& queue) {
  if (bytes > max_block_bytes_) {
    fail<OutOfMemory>("cannot allocate {} bytes on {}: a buffer there has at most {}", bytes, device_name_,
                      max_block_bytes_);
  }
  std::unique_lock lock(mutex_);
  Allocation* block = take_spare(bytes, [&](const Usage& usage) { return usage.belongs_to(queue); });
  if (!block) block = find_room(bytes, queue);
  ++statistics_.buffers;
  statistics_.used_bytes += block->bytes;
  statistics_.peak_used_bytes = std::max(statistics_.peak_used_bytes, statistics_.used_bytes);
  peak_since_trim_ = std::max(peak_since_trim_, statistics_.used_bytes);
  lock.unlock();
  return {block, [this](Allocation* dropped) { give_back(dropped); }};
}

Allocation* MemoryPool::find_room(std::size_t bytes, Timeline& queue) {
  if (!reuses_) return take_from_driver(bytes);
  const auto needs_no_wait = [&](Usage& usage) { return usage.is_behind(queue) || usage.is_idle(); };
  if (Allocation* block = take_spare(bytes, needs_no_wait)) return block;

  // A busy queue's block would tie this queue to that one, so fresh memory comes first while few blocks are spare.
  const auto any_block = [](const Usage& /*usage*/) { return true; };
  const std::size_t allowance = std::max(peak_since_trim_, spare_allowance);
  if (statistics_.reserved_bytes - statistics_.used_bytes > allowance) {
    if (Allocation* block = take_spare(bytes, any_block)) return block;
    // Releasing waits for the whole device, which would spoil another library's capture.
    if (!queue.is_captured()) keep_spare(allowance / 2);
  }
  try {
    return take_from_driver(std::min(round_up(bytes), max_block_bytes_));
  } catch (const OutOfMemory&) {
    if (Allocation* block = take_spare(bytes, any_block)) return block;
    keep_spare(0);
    return take_from_driver(bytes);
  }
}

Allocation* MemoryPool::take_from_driver(std::size_t bytes) {
  if (statistics_.reserved_bytes > limit_ || bytes > limit_ - statistics_.reserved_bytes) {
    fail<OutOfMemory>("cannot allocate {} bytes on {}: {} are in use, and its limit is {}", bytes, device_name_,
                      statistics_.used_bytes, limit_);
  }
  auto block = std::make_unique<Allocation>();
  block->bytes = bytes;
  block->address = driver_.allocate(bytes);
  ++statistics_.driver_allocations;
  statistics_.reserved_bytes += bytes;
  statistics_.peak_reserved_bytes = std::max(statistics_.peak_reserved_bytes, statistics_.reserved_bytes);
  return block.release();
}

void MemoryPool::give_back(Allocation* block) noexcept {
  const std::scoped_lock lock(mutex_);
  --statistics_.buffers;
  statistics_.used_bytes -= block->bytes;
  if (!reuses_ || statistics_.reserved_bytes > limit_) return release(block);
  spares_[class_of(block->bytes)].push_back({block, ++clock_});
}

void MemoryPool::release(Allocation* block) noexcept {
  statistics_.reserved_bytes -= block->bytes;
  driver_.release(block->address);
  delete block;
}

void MemoryPool::keep_spare(std::size_t bytes) {
  std::vector<Spare> all;
  for (std::vector<Spare>& spares : spares_) {
    all.insert(all.end(), spares.begin(), spares.end());
    spares = {};
  }
  std::ranges::sort(all, [](const Spare& a, const Spare& b) { return a.since < b.since; });
  for (const Spare& spare : all) {
    if (statistics_.reserved_bytes - statistics_.used_bytes > bytes) {
      release(spare.block);
    } else {
      spares_[class_of(spare.block->bytes)].push_back(spare);
    }
  }
}

MemoryStatistics MemoryPool::statistics() {
  const std::scoped_lock lock(mutex_);
  return statistics_;
}

void MemoryPool::set_limit(std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  limit_ = bytes;
  keep_spare(bytes - std::min(bytes, statistics_.used_bytes));
}

void MemoryPool::trim() {
  const std::scoped_lock lock(mutex_);
  keep_spare(0);
  peak_since_trim_ = statistics_.used_bytes;
}

}  // namespace cubist::detail
