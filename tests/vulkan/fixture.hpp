#pragma once

#include "backends/vulkan/adapter.hpp"
#include "support/devices.hpp"

/// Declares a suite whose `TEST_P`s run on Vulkan alone, as `Suite.Name/vulkan`.
#define VULKAN_SUITE(Suite)                         \
  class Suite : public ::cubist::test::OnDevice {}; \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Values("vulkan"), [](const auto& test) { return test.param; })

namespace cubist::test {

/// The first device, described as having as little as any may have, so that it runs the code for what others lack.
inline backends::vulkan::Adapter weakest_adapter() {
  backends::vulkan::Adapter adapter = backends::vulkan::adapters().front();
  adapter.max_dispatch = {2, 1, 1};
  targets::spirv::Capabilities& has = adapter.capabilities;
  has.push_bytes = 16;
  has.float16 = false;
  has.atomic_add = {};
  has.arithmetic.f32.division = has.arithmetic.f32.sqrt = false;
  has.arithmetic.f64.division = has.arithmetic.f64.sqrt = false;
  return adapter;
}

}  // namespace cubist::test
