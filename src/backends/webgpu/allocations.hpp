// WebGPU has buffers and no addresses, so an Address is a buffer's number, times 2^32, plus an offset in it.
#pragma once

#include <vector>

#include "backends/backend.hpp"
#include "backends/webgpu/api.hpp"

namespace cubist::backends::webgpu {

struct Allocation {
  Owned<Buffer> buffer;
  std::size_t bytes = 0;
  std::uint64_t identity = 0;    ///< Unlike its number, this is never used again.
  std::uint64_t last_batch = 0;  ///< That of the last command that names it.
  bool is_only_written = false;  ///< Whether all such commands of that batch are writes from the host.
};

inline std::uint32_t offset_of(Address address) { return static_cast<std::uint32_t>(address); }
inline Address start_of(Address address) { return address - offset_of(address); }

/// A device's buffers. Not thread-safe.
class Allocations {
public:
  /// Address 0, which empty buffers have, gets a small allocation, since each binding needs one.
  explicit Allocations(Device* device) : device_(device) { add(1); }

  Address add(std::size_t bytes);
  /// No command that is yet to be submitted may name it. Submitted ones keep the memory until they are done.
  void remove(Address address) noexcept;

  Allocation& operator[](Address address) { return all_[address >> 32]; }
  bool holds(Address address, std::size_t bytes) const;

  /// Sizes are rounded up to this, so that a kernel may read any vector that starts inside a buffer.
  static constexpr std::size_t granule = 16;

private:
  Device* device_;
  std::vector<Allocation> all_;
  std::vector<Address> unused_;
  std::uint64_t made_ = 0;
};

}  // namespace cubist::backends::webgpu
