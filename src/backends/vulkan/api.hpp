// The Vulkan loader, found at run time, and the process's one instance.
#pragma once

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include <cstdint>
#include <string_view>
#include <vector>

namespace cubist::backends::vulkan {

#define CUBIST_VULKAN_INSTANCE_FUNCTIONS(F) \
  F(CreateDevice)                           \
  F(EnumerateDeviceExtensionProperties)     \
  F(EnumeratePhysicalDevices)               \
  F(GetDeviceProcAddr)                      \
  F(GetPhysicalDeviceFeatures2)             \
  F(GetPhysicalDeviceMemoryProperties)      \
  F(GetPhysicalDeviceProperties2)           \
  F(GetPhysicalDeviceQueueFamilyProperties)

#define CUBIST_VULKAN_DEVICE_FUNCTIONS(F) \
  F(AllocateCommandBuffers)               \
  F(AllocateMemory)                       \
  F(BeginCommandBuffer)                   \
  F(BindBufferMemory)                     \
  F(CmdBindPipeline)                      \
  F(CmdCopyBuffer)                        \
  F(CmdDispatch)                          \
  F(CmdFillBuffer)                        \
  F(CmdPipelineBarrier)                   \
  F(CmdPushConstants)                     \
  F(CmdResetQueryPool)                    \
  F(CmdWriteTimestamp)                    \
  F(CreateBuffer)                         \
  F(CreateCommandPool)                    \
  F(CreateComputePipelines)               \
  F(CreatePipelineCache)                  \
  F(CreatePipelineLayout)                 \
  F(CreateQueryPool)                      \
  F(CreateSemaphore)                      \
  F(CreateShaderModule)                   \
  F(DestroyBuffer)                        \
  F(DestroyPipeline)                      \
  F(DestroyPipelineCache)                 \
  F(DestroyShaderModule)                  \
  F(EndCommandBuffer)                     \
  F(FreeMemory)                           \
  F(GetBufferDeviceAddress)               \
  F(GetBufferMemoryRequirements)          \
  F(GetDeviceQueue)                       \
  F(GetPipelineCacheData)                 \
  F(GetQueryPoolResults)                  \
  F(GetSemaphoreCounterValue)             \
  F(MapMemory)                            \
  F(QueueSubmit)                          \
  F(ResetCommandBuffer)                   \
  F(WaitSemaphores)

#define CUBIST_VULKAN_DECLARE(name) PFN_vk##name name = nullptr;

struct Instance {
  VkInstance handle = nullptr;
  /// Whether CUBIST_VULKAN_VALIDATE turned the validation layer on.
  bool validates = false;
  PFN_vkGetInstanceProcAddr GetInstanceProcAddr = nullptr;
  CUBIST_VULKAN_INSTANCE_FUNCTIONS(CUBIST_VULKAN_DECLARE)
};

/// A device and its own functions, which skip the loader.
struct Api {
  explicit Api(VkDevice opened);

  VkDevice device;
  CUBIST_VULKAN_DEVICE_FUNCTIONS(CUBIST_VULKAN_DECLARE)
};

#undef CUBIST_VULKAN_DECLARE

/// Throws a DeviceError if there is no loader or no driver.
const Instance& instance();

/// Throws unless the call succeeded and the validation layer has had no complaint: an OutOfMemory or a DeviceError that
/// starts "Vulkan cannot <action>".
void check(VkResult result, std::string_view action);

/// The items of a query that is called once for their number and once for them.
template <class Item, class Query, class... Arguments>
std::vector<Item> enumerate(Query query, Arguments... arguments) {
  std::uint32_t count = 0;
  query(arguments..., &count, nullptr);
  std::vector<Item> items(count);
  query(arguments..., &count, items.data());
  items.resize(count);
  return items;
}

}  // namespace cubist::backends::vulkan
