#include "backends/vulkan/api.hpp"

#include <array>
#include <atomic>
#include <cstdlib>
#include <mutex>
#include <utility>

#include "support/fail.hpp"
#include "support/shared_library.hpp"

namespace cubist::backends::vulkan {
namespace {

/// The validation layer's first complaint that no call has thrown yet.
struct Complaint {
  static Complaint& get() {
    static auto* const complaint = new Complaint;
    return *complaint;
  }

  std::atomic<bool> is_pending = false;
  std::mutex mutex;
  std::string text;
};

VkBool32 note_complaint(VkDebugUtilsMessageSeverityFlagBitsEXT /*severity*/, VkDebugUtilsMessageTypeFlagsEXT /*types*/,
                        const VkDebugUtilsMessengerCallbackDataEXT* data, void* /*user*/) {
  Complaint& complaint = Complaint::get();
  const std::scoped_lock lock(complaint.mutex);
  if (!complaint.is_pending.exchange(true)) complaint.text = data->pMessage;
  return VK_FALSE;
}

std::string describe(VkResult result) {
  switch (result) {
  case VK_ERROR_OUT_OF_HOST_MEMORY: return "the host is out of memory";
  case VK_ERROR_OUT_OF_DEVICE_MEMORY: return "the device is out of memory";
  case VK_ERROR_TOO_MANY_OBJECTS: return "it has made as many allocations as it can";
  case VK_ERROR_DEVICE_LOST: return "the device is lost, perhaps to a kernel that faulted or ran too long";
  case VK_ERROR_INCOMPATIBLE_DRIVER: return "no driver is installed";
  case VK_ERROR_LAYER_NOT_PRESENT:
    return "the validation layer, which CUBIST_VULKAN_VALIDATE asks for, is not installed";
  case VK_ERROR_INITIALIZATION_FAILED: return "the driver reports VK_ERROR_INITIALIZATION_FAILED";
  default: return fmt::format("the driver reports VkResult {}", static_cast<int>(result));
  }
}

Instance create_instance() {
  const std::array<std::string, 1> names{"libvulkan.so.1"};
  PFN_vkGetInstanceProcAddr find = nullptr;
  SharedLibrary("the Vulkan loader", names).bind(find, "vkGetInstanceProcAddr");

  Instance made{.GetInstanceProcAddr = find};
  const char* validate = std::getenv("CUBIST_VULKAN_VALIDATE");
  made.validates = validate && std::string_view(validate) == "1";
  const char* const layer = "VK_LAYER_KHRONOS_validation";
  const std::array extensions{VK_EXT_DEBUG_UTILS_EXTENSION_NAME, VK_EXT_VALIDATION_FEATURES_EXTENSION_NAME};
  const auto hazards = VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT;
  const VkValidationFeaturesEXT checks{.sType = VK_STRUCTURE_TYPE_VALIDATION_FEATURES_EXT,
                                       .enabledValidationFeatureCount = 1,
                                       .pEnabledValidationFeatures = &hazards};
  const VkApplicationInfo application{
      .sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .pEngineName = "cubist", .apiVersion = VK_API_VERSION_1_3};
  const VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                  .pNext = made.validates ? &checks : nullptr,
                                  .pApplicationInfo = &application,
                                  .enabledLayerCount = made.validates ? 1U : 0U,
                                  .ppEnabledLayerNames = &layer,
                                  .enabledExtensionCount = made.validates ? 2U : 0U,
                                  .ppEnabledExtensionNames = extensions.data()};
#define CUBIST_FIND(name) reinterpret_cast<PFN_vk##name>(find(made.handle, "vk" #name))
  check(CUBIST_FIND(CreateInstance)(&info, nullptr, &made.handle), "start");
#define CUBIST_LOAD(name) made.name = CUBIST_FIND(name);
  CUBIST_VULKAN_INSTANCE_FUNCTIONS(CUBIST_LOAD)
#undef CUBIST_LOAD
  if (!made.validates) return made;

  const VkDebugUtilsMessengerCreateInfoEXT listener{.sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
                                                    .messageSeverity = VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
                                                    .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT,
                                                    .pfnUserCallback = note_complaint};
  VkDebugUtilsMessengerEXT messenger = nullptr;
  check(CUBIST_FIND(CreateDebugUtilsMessengerEXT)(made.handle, &listener, nullptr, &messenger), "start");
#undef CUBIST_FIND
  return made;
}

}  // namespace

const Instance& instance() {
  static const Instance made = create_instance();
  return made;
}

Api::Api(VkDevice opened) : device(opened) {
#define CUBIST_LOAD(name) name = reinterpret_cast<PFN_vk##name>(instance().GetDeviceProcAddr(device, "vk" #name));
  CUBIST_VULKAN_DEVICE_FUNCTIONS(CUBIST_LOAD)
#undef CUBIST_LOAD
}

void check(VkResult result, std::string_view action) {
  if (Complaint& complaint = Complaint::get(); complaint.is_pending) {
    const std::scoped_lock lock(complaint.mutex);
    if (complaint.is_pending.exchange(false)) {
      fail<DeviceError>("Vulkan cannot {}: the validation layer says: {}", action, complaint.text);
    }
  }
  if (result == VK_SUCCESS) return;
  const std::string message = fmt::format("Vulkan cannot {}: {}", action, describe(result));
  const bool is_full = result == VK_ERROR_OUT_OF_HOST_MEMORY || result == VK_ERROR_OUT_OF_DEVICE_MEMORY ||
                       result == VK_ERROR_TOO_MANY_OBJECTS;
  if (is_full) throw OutOfMemory(message);
  throw DeviceError(message);
}

}  // namespace cubist::backends::vulkan
