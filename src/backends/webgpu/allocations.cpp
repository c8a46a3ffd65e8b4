#include "backends/webgpu/allocations.hpp"

namespace cubist::backends::webgpu {

Address Allocations::add(std::size_t bytes) {
  const std::size_t rounded = (bytes + granule - 1) / granule * granule;
  Owned<Buffer> buffer = create_buffer(device_, Storage | CopySource | CopyDestination, rounded);
  if (unused_.empty()) {
    unused_.push_back(Address{all_.size()} << 32);
    all_.emplace_back();
  }
  const Address address = unused_.back();
  unused_.pop_back();
  (*this)[address] = {std::move(buffer), bytes, ++made_};
  return address;
}

void Allocations::remove(Address address) noexcept {
  // Cached bind groups still refer to it, so releasing it would not be enough.
  api().destroy_buffer((*this)[address].buffer.get());
  (*this)[address] = {};
  unused_.push_back(address);
}

bool Allocations::holds(Address address, std::size_t bytes) const {
  const std::size_t size = address >> 32 < all_.size() ? all_[address >> 32].bytes : 0;
  return start_of(address) != 0 && bytes <= size && offset_of(address) <= size - bytes;
}

}  // namespace cubist::backends::webgpu
