#include "backends/vulkan/heap.hpp"

#include <algorithm>
#include <bit>
#include <mutex>

#include "support/fail.hpp"

namespace cubist::backends::vulkan {
namespace {

constexpr std::size_t least_slot = 256;
constexpr std::size_t greatest_slot = std::size_t{4} << 20;
constexpr std::size_t least_slab = std::size_t{2} << 20;
constexpr std::size_t least_slots = 4;

}  // namespace

Heap::Heap(const Api& api, const Adapter& adapter, Side side) : api_(api), side_(side) {
  instance().GetPhysicalDeviceMemoryProperties(adapter.handle, &types_);
}

Address Heap::allocate(std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  // An atomic op on the last byte takes in its word.
  if (bytes > greatest_slot) return add_slab((bytes + 3) / 4 * 4, (bytes + 3) / 4 * 4);

  const std::size_t slot_bytes = std::bit_ceil(std::max(bytes, least_slot));
  std::set<Address>& candidates = with_room_[slot_bytes];
  if (candidates.empty()) candidates.insert(add_slab(std::max(least_slab, least_slots * slot_bytes), slot_bytes));
  std::vector<Address>& slots = slabs_.at(*candidates.begin()).free_slots;
  const Address address = slots.back();
  slots.pop_back();
  if (slots.empty()) candidates.erase(candidates.begin());
  return address;
}

void Heap::release(Address address) noexcept {
  const std::scoped_lock lock(mutex_);
  const auto found = std::prev(slabs_.upper_bound(address));
  Slab& slab = found->second;
  if (slab.slot_bytes <= greatest_slot) {
    std::set<Address>& candidates = with_room_[slab.slot_bytes];
    candidates.insert(found->first);
    slab.free_slots.push_back(address);
    // The last slab with room stays, so that a block that comes and goes costs no call.
    if (slab.free_slots.size() * slab.slot_bytes < slab.bytes || candidates.size() == 1) return;
    candidates.erase(found->first);
  }
  destroy(slab);
  slabs_.erase(found);
}

std::optional<Place> Heap::find(Address address) const {
  const std::shared_lock lock(mutex_);
  const auto after = slabs_.upper_bound(address);
  if (after == slabs_.begin()) return {};
  const auto& [start, slab] = *std::prev(after);
  const std::uint64_t offset = address - start;
  if (offset >= slab.bytes) return {};
  return Place{slab.buffer, offset, address - offset % slab.slot_bytes + slab.slot_bytes};
}

Place Heap::locate(Address address) const {
  const std::optional<Place> place = find(address);
  if (!place) fail<InternalError>("{:#x} is in no memory of the Vulkan device", address);
  return *place;
}

Address Heap::add_slab(std::size_t bytes, std::size_t slot_bytes) {
  const std::string action =
      fmt::format("allocate {} bytes of {} memory", bytes, side_ == Side::Host ? "host" : "device");
  VkBufferCreateInfo info{.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                          .size = bytes,
                          .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  if (side_ == Side::Device)
    info.usage |= VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
  Slab slab{.bytes = bytes, .slot_bytes = slot_bytes};
  try {
    check(api_.CreateBuffer(api_.device, &info, nullptr, &slab.buffer), action);
    const Address start = bind_memory(slab, action);
    for (std::size_t end = bytes; slot_bytes < bytes && end > 0; end -= slot_bytes) {
      slab.free_slots.push_back(start + end - slot_bytes);
    }
    slabs_.emplace(start, slab);
    return start;
  } catch (...) {
    destroy(slab);
    throw;
  }
}

Address Heap::bind_memory(Slab& slab, std::string_view action) const {
  VkMemoryRequirements needs;
  api_.GetBufferMemoryRequirements(api_.device, slab.buffer, &needs);
  const VkMemoryAllocateFlagsInfo addressed{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                            .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
  const VkMemoryAllocateInfo info{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                  .pNext = side_ == Side::Device ? &addressed : nullptr,
                                  .allocationSize = needs.size,
                                  .memoryTypeIndex = choose_type(needs.memoryTypeBits)};
  VkDeviceMemory memory = nullptr;
  check(api_.AllocateMemory(api_.device, &info, nullptr, &memory), action);
  slab.memory = memory;
  check(api_.BindBufferMemory(api_.device, slab.buffer, memory, 0), action);
  if (side_ == Side::Device) {
    const VkBufferDeviceAddressInfo which{.sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO, .buffer = slab.buffer};
    return api_.GetBufferDeviceAddress(api_.device, &which);
  }
  void* mapped = nullptr;
  check(api_.MapMemory(api_.device, memory, 0, VK_WHOLE_SIZE, 0, &mapped), action);
  return reinterpret_cast<Address>(mapped);
}

/// Vulkan lists the faster of two types first, and promises one of each kind that is needed here.
std::uint32_t Heap::choose_type(std::uint32_t allowed) const {
  const VkMemoryPropertyFlags needed = side_ == Side::Device
                                           ? VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT
                                           : VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  // The host reads uncached memory very slowly.
  const VkMemoryPropertyFlags wanted = needed | (side_ == Side::Host ? VK_MEMORY_PROPERTY_HOST_CACHED_BIT : 0);
  for (const VkMemoryPropertyFlags flags : {wanted, needed}) {
    for (std::uint32_t i = 0; i < types_.memoryTypeCount; ++i) {
      if ((allowed >> i & 1) != 0 && (types_.memoryTypes[i].propertyFlags & flags) == flags) return i;
    }
  }
  fail<DeviceError>("the Vulkan driver offers no memory for a buffer");
}

void Heap::destroy(const Slab& slab) const {
  api_.DestroyBuffer(api_.device, slab.buffer, nullptr);
  api_.FreeMemory(api_.device, slab.memory, nullptr);
}

}  // namespace cubist::backends::vulkan
