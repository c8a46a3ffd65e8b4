#include <cubist/device.hpp>

#include <charconv>
#include <cstdlib>
#include <map>
#include <mutex>

#include "runtime/device_state.hpp"
#include "support/fail.hpp"

namespace cubist {
namespace {

using backends::Backend;

std::string device_name(const Backend& backend, unsigned index) {
  const bool is_host = backend.name == "cpu" || backend.name == "check";
  return !is_host || index > 0 ? fmt::format("{}:{}", backend.name, index) : std::string(backend.name);
}

detail::DeviceState& open_device(const Backend& backend, unsigned index) {
  struct Registry {
    std::mutex mutex;
    std::map<std::string, detail::DeviceState> devices;
  };
  static auto* const registry = new Registry;

  const std::string name = device_name(backend, index);
  const std::scoped_lock lock(registry->mutex);
  if (const auto found = registry->devices.find(name); found != registry->devices.end()) return found->second;
  const unsigned count = backend.count();
  if (index >= count)
    fail<DeviceError>("there is no device {}:{}, as {} has {}", backend.name, index, backend.name, count);
  return registry->devices.try_emplace(name, name, backend.open(index)).first->second;
}

[[noreturn]] void refuse_name(std::string_view name) {
  std::string known;
  for (const Backend& backend : backends::all()) known += fmt::format("{}{}", known.empty() ? "" : ", ", backend.name);
  fail("unknown device \"{}\": expected one of {}, with an optional index as in cuda:1", name, known);
}

}  // namespace

void detail::DeviceState::require_own(const Memory& memory, std::string_view what) const {
  if (memory.device == this || !memory.device) return;
  fail("{} is a buffer of device {}, but the queue is on {}", what, memory.device->name, name);
}

Device Device::open() {
  if (const char* name = std::getenv("CUBIST_DEVICE"); name && *name) return open(name);
  std::string reasons;
  for (const Backend& backend : backends::all()) {
    if (!backend.automatic) continue;
    try {
      if (!backend.is_software || !backend.is_software(0)) return Device(open_device(backend, 0));
      reasons += fmt::format("\n  {}: its only driver runs on the CPU, and is opened only by name", backend.name);
    } catch (const DeviceError& error) {
      reasons += fmt::format("\n  {}: {}", backend.name, error.what());
    }
  }
  fail<DeviceError>("no device is available:{}", reasons);
}

Device Device::open(std::string_view name) {
  const std::size_t colon = name.find(':');
  unsigned index = 0;
  if (colon != std::string_view::npos) {
    const char* const last = name.data() + name.size();
    const auto [end, error] = std::from_chars(name.data() + colon + 1, last, index);
    if (error != std::errc{} || end != last) refuse_name(name);
  }
  for (const Backend& backend : backends::all()) {
    if (backend.name == name.substr(0, colon)) return Device(open_device(backend, index));
  }
  refuse_name(name);
}

std::vector<DeviceListing> Device::list() {
  std::vector<DeviceListing> listings;
  for (const Backend& backend : backends::all()) {
    try {
      const unsigned count = backend.count();
      for (unsigned index = 0; index < count; ++index) listings.push_back({device_name(backend, index), ""});
    } catch (const DeviceError& error) {
      listings.push_back({std::string(backend.name), error.what()});
    }
  }
  return listings;
}

const std::string& Device::name() const { return state_->name; }

const DeviceProperties& Device::properties() const { return state_->properties; }

detail::Memory Device::borrow_memory(const void* pointer, std::size_t count, std::size_t size, std::size_t alignment,
                                     std::shared_ptr<void> keep) const {
  const auto address = reinterpret_cast<std::uintptr_t>(pointer);
  if (count == 0) return {.device = state_};
  if (!pointer) fail("cannot borrow {} elements at a null pointer", count);
  if (address % alignment != 0)
    fail("cannot borrow memory at {}, as it is not aligned to {} bytes", pointer, alignment);
  if (count > (UINTPTR_MAX - address) / size) fail("cannot borrow {} elements of {} bytes at {}", count, size, pointer);
  state_->driver->adopt(address, count * size);
  auto drop = [keep = std::move(keep)](detail::Allocation* allocation) mutable {
    if (keep) allocation->usage.wait_for_users();
    keep.reset();
    delete allocation;
  };
  return {{new detail::Allocation{address, count * size}, std::move(drop)}, state_, address, count * size};
}

std::shared_ptr<void> Device::allocate_pinned(std::size_t count, std::size_t size) const {
  return count == 0 ? nullptr : state_->driver->allocate_pinned(detail::checked_bytes(count, size));
}

MemoryStatistics Device::memory() const {
  MemoryStatistics statistics = state_->pool.statistics();
  statistics.staging_bytes = state_->staging.bytes();
  return statistics;
}

void Device::limit_memory(std::size_t bytes) const { state_->pool.set_limit(bytes); }

void Device::trim_memory() const { state_->pool.trim(); }

detail::Memory detail::Memory::slice(std::size_t offset, std::size_t count, std::size_t element_size) const {
  const std::size_t size = bytes / element_size;
  if (offset > size || count > size - offset) {
    fail("cannot take {} elements at offset {} from a buffer of {}", count, offset, size);
  }
  return {owner, device, address + offset * element_size, count * element_size};
}

}  // namespace cubist
