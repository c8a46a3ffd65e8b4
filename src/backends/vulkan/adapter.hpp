// What each physical device offers.
#pragma once

#include <span>
#include <string>

#include "backends/backend.hpp"
#include "backends/vulkan/api.hpp"
#include "targets/spirv/spirv.hpp"

namespace cubist::backends::vulkan {

struct Adapter {
  VkPhysicalDevice handle = nullptr;
  VkPhysicalDeviceType kind{};
  /// The arithmetic, and the features that follow from it, are the best that may be found once the device is open.
  DeviceProperties properties;
  targets::spirv::Capabilities capabilities;
  /// Names the driver and its build.
  std::string version;

  std::uint32_t queue_family = 0;
  std::uint32_t queue_count = 0;
  Dim3 max_dispatch;
  /// Whether a pipeline must name its plane size, as the device has several.
  bool chooses_plane_size = false;
  double seconds_per_tick = 0;
  unsigned tick_bits = 0;
};

/// The devices that cubist can use, fastest kind first. Throws a DeviceError with the reasons if there is none.
std::span<const Adapter> adapters();

/// Turns on all that the adapter's description promises.
VkDevice create_device(const Adapter& adapter);

/// Tests may weaken the description first, to run code that this device would not need.
std::unique_ptr<Driver> open(const Adapter& adapter);

}  // namespace cubist::backends::vulkan
