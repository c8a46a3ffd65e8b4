// Memory that knows which of its bytes have been written.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <map>
#include <memory>
#include <vector>

#include "backends/backend.hpp"

namespace cubist::backends::check {

class Storage {
public:
  /// New, uninitialised bytes. Throws an OutOfMemory if there is no room.
  explicit Storage(std::size_t size);
  /// Someone else's bytes, which count as initialised.
  Storage(std::byte* data, std::size_t size) : data_(data), size_(size) {}

  std::byte* data() const { return data_; }
  std::size_t size() const { return size_; }

  bool is_initialised(std::size_t offset, std::size_t bytes) const;
  void mark_written(std::size_t offset, std::size_t bytes);
  /// Makes the bytes uninitialised again.
  void discard(std::size_t offset, std::size_t bytes);
  /// Copies bytes, initialised or not.
  void copy(std::size_t offset, const Storage& from, std::size_t from_offset, std::size_t bytes);

private:
  struct Free {
    void operator()(std::byte* data) const { std::free(data); }
  };

  bool all_marked(std::size_t offset, std::size_t bytes) const;

  std::unique_ptr<std::byte, Free> owned_;
  std::byte* data_;
  std::size_t size_;
  std::vector<std::uint64_t> unwritten_;  ///< A bit for each byte; empty when all are written.
};

/// The device's global memory. An Address is a host pointer.
class Heap {
public:
  struct Place {
    Storage* storage = nullptr;  ///< Null if the address is not in the heap.
    std::size_t offset = 0;
  };

  Address allocate(std::size_t bytes);
  void release(Address address) noexcept { owned_.erase(address); }
  void adopt(Address address, std::size_t bytes);
  Place find(Address address);

private:
  std::map<Address, Storage> owned_;
  /// Overlapping ranges are merged, so that each byte has one Storage.
  std::map<Address, Storage> adopted_;
};

/// The size of the host's memory.
std::size_t host_memory_bytes();

}  // namespace cubist::backends::check
