// Memory by address. The runtime's pool keeps blocks for reuse, so this only has to make few calls to the driver, which
// may allow no more than 4096 allocations.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <shared_mutex>

#include "backends/vulkan/adapter.hpp"

namespace cubist::backends::vulkan {

/// An address as transfers name it.
struct Place {
  VkBuffer buffer;
  VkDeviceSize offset;
  Address block_end;
};

/// Small blocks are slots of a slab, with one power of two for each slab; a large one is a slab to itself. Thread-safe.
class Heap {
public:
  enum class Side : std::uint8_t {
    Device,  ///< Addresses are those that kernels take.
    Host,    ///< Addresses are pointers.
  };

  Heap(const Api& api, const Adapter& adapter, Side side);

  Address allocate(std::size_t bytes);
  /// No work may still use the block.
  void release(Address address) noexcept;

  std::optional<Place> find(Address address) const;
  /// For an address that must be in the heap.
  Place locate(Address address) const;

private:
  struct Slab {
    VkDeviceMemory memory = nullptr;
    VkBuffer buffer = nullptr;
    std::size_t bytes = 0;
    std::size_t slot_bytes = 0;
    std::vector<Address> free_slots;
  };

  Address add_slab(std::size_t bytes, std::size_t slot_bytes);
  Address bind_memory(Slab& slab, std::string_view action) const;
  std::uint32_t choose_type(std::uint32_t allowed) const;
  void destroy(const Slab& slab) const;

  const Api& api_;
  const Side side_;
  VkPhysicalDeviceMemoryProperties types_{};
  mutable std::shared_mutex mutex_;
  std::map<Address, Slab> slabs_;
  /// The slabs that have a free slot, by the slots' size.
  std::map<std::size_t, std::set<Address>> with_room_;
};

}  // namespace cubist::backends::vulkan
