#include "backends/check/storage.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "ir/evaluate.hpp"
#include "support/fail.hpp"

namespace cubist::backends::check {
namespace {

constexpr std::size_t alignment = 64;
/// What uninitialised memory holds.
constexpr int filler = 0xcd;

/// Calls `visit(word, bits)` for each word of a bit set that the range touches.
template <class Visit>
void for_each_word(std::size_t first, std::size_t count, Visit visit) {
  while (count > 0) {
    const std::size_t shift = first % 64;
    const std::size_t taken = count < 64 - shift ? count : 64 - shift;
    visit(first / 64, ir::low_mask(static_cast<unsigned>(taken)) << shift);
    first += taken;
    count -= taken;
  }
}

std::byte* allocate_aligned(std::size_t size) {
  void* data = nullptr;
  if (size <= host_memory_bytes()) data = std::aligned_alloc(alignment, (size / alignment + 1) * alignment);
  if (!data) fail<OutOfMemory>("out of memory: the check device has no room for {} bytes", size);
  return static_cast<std::byte*>(data);
}

Heap::Place find_in(std::map<Address, Storage>& ranges, Address address) {
  auto range = ranges.upper_bound(address);
  if (range == ranges.begin()) return {};
  --range;
  const std::size_t offset = address - range->first;
  return offset < range->second.size() ? Heap::Place{&range->second, offset} : Heap::Place{};
}

}  // namespace

Storage::Storage(std::size_t size) : owned_(allocate_aligned(size)), data_(owned_.get()), size_(size) {
  discard(0, size);
}

bool Storage::all_marked(std::size_t offset, std::size_t bytes) const {
  if (unwritten_.empty()) return true;
  std::uint64_t missing = 0;
  for_each_word(offset, bytes, [&](std::size_t word, std::uint64_t bits) { missing |= unwritten_[word] & bits; });
  return missing == 0;
}

bool Storage::is_initialised(std::size_t offset, std::size_t bytes) const {
  if (all_marked(offset, bytes)) return true;
  // The host may have written through `Buffer::native()`, which leaves no mark.
  for (std::size_t i = offset; i < offset + bytes; ++i) {
    if (!all_marked(i, 1) && data_[i] != std::byte{filler}) return true;
  }
  return false;
}

void Storage::mark_written(std::size_t offset, std::size_t bytes) {
  if (bytes == size_) unwritten_.clear();
  if (unwritten_.empty()) return;
  for_each_word(offset, bytes, [&](std::size_t word, std::uint64_t bits) { unwritten_[word] &= ~bits; });
}

void Storage::discard(std::size_t offset, std::size_t bytes) {
  std::memset(data_ + offset, filler, bytes);
  if (!owned_) return;
  unwritten_.resize(size_ / 64 + 1);
  for_each_word(offset, bytes, [&](std::size_t word, std::uint64_t bits) { unwritten_[word] |= bits; });
}

void Storage::copy(std::size_t offset, const Storage& from, std::size_t from_offset, std::size_t bytes) {
  std::memcpy(data_ + offset, from.data_ + from_offset, bytes);
  const bool whole = from.all_marked(from_offset, bytes);
  mark_written(offset, bytes);
  for (std::size_t i = 0; !whole && i < bytes; ++i) {
    if (!from.is_initialised(from_offset + i, 1)) discard(offset + i, 1);
  }
}

Address Heap::allocate(std::size_t bytes) {
  Storage storage(bytes);
  const auto address = reinterpret_cast<Address>(storage.data());
  owned_.emplace(address, std::move(storage));
  return address;
}

void Heap::adopt(Address address, std::size_t bytes) {
  Address begin = address - find_in(adopted_, address).offset;
  Address end = address + bytes;
  for (auto range = adopted_.lower_bound(begin); range != adopted_.end() && range->first < end;) {
    end = std::max(end, range->first + range->second.size());
    range = adopted_.erase(range);
  }
  adopted_.emplace(begin, Storage(reinterpret_cast<std::byte*>(begin), end - begin));
}

Heap::Place Heap::find(Address address) {
  const Place place = find_in(owned_, address);
  return place.storage ? place : find_in(adopted_, address);
}

std::size_t host_memory_bytes() {
  static const auto bytes = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  return bytes;
}

}  // namespace cubist::backends::check
