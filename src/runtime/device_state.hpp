#pragma once

#include <string>

#include "runtime/memory_pool.hpp"
#include "runtime/staging.hpp"

namespace cubist::detail {

/// What a Device refers to: one for each open device, never destroyed.
class DeviceState {
public:
  DeviceState(std::string device_name, std::unique_ptr<backends::Driver> opened)
      : name(std::move(device_name)),
        driver(std::move(opened)),
        properties(driver->properties()),
        pool(*driver, name),
        staging(*driver) {}

  /// Throws an Error unless this device can use the memory. `what` starts the message.
  void require_own(const Memory& memory, std::string_view what) const;

  const std::string name;
  const std::unique_ptr<backends::Driver> driver;
  const DeviceProperties& properties;
  MemoryPool pool;
  Staging staging;
};

}  // namespace cubist::detail
