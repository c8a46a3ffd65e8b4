#include "backends/vulkan/adapter.hpp"

#include <algorithm>
#include <array>
#include <thread>

#include "support/fail.hpp"

namespace cubist::backends::vulkan {
namespace {

/// Streams share this many of the device's queues.
constexpr std::uint32_t max_queues = 4;

// Newer than Debian 12's headers.
constexpr const char* reconvergence_extension = "VK_KHR_shader_maximal_reconvergence";
struct ReconvergenceFeatures {
  VkStructureType sType = static_cast<VkStructureType>(1000434000);
  void* pNext = nullptr;
  VkBool32 shaderMaximalReconvergence = VK_FALSE;
};
constexpr const char* matrix_extension = "VK_KHR_cooperative_matrix";
struct MatrixFeatures {
  VkStructureType sType = static_cast<VkStructureType>(1000506000);
  void* pNext = nullptr;
  VkBool32 cooperativeMatrix = VK_FALSE;
  VkBool32 cooperativeMatrixRobustBufferAccess = VK_FALSE;
};
struct MatrixShape {
  VkStructureType sType = static_cast<VkStructureType>(1000506001);
  void* pNext = nullptr;
  std::array<std::uint32_t, 3> m_n_k{};
  std::array<std::uint32_t, 4> types{};  ///< Of A, B, C and the result.
  VkBool32 saturates = VK_FALSE;
  std::uint32_t scope = 0;

  bool operator==(const MatrixShape&) const = default;
};

/// Puts `link` right after `head` in a chain of structures.
void attach(auto& head, auto& link) {
  link.pNext = head.pNext;
  head.pNext = &link;
}

/// The chain of feature structures for a device, all false.
struct Features {
  explicit Features(VkPhysicalDevice device)
      : offered(enumerate<VkExtensionProperties>(instance().EnumerateDeviceExtensionProperties, device, nullptr)) {
    attach(core, v11);
    attach(core, v12);
    attach(core, v13);
    attach_extension(VK_EXT_SHADER_ATOMIC_FLOAT_EXTENSION_NAME, float_atomics);
    attach_extension(reconvergence_extension, reconvergence);
    attach_extension(matrix_extension, matrices);
  }
  Features(const Features&) = delete;
  Features& operator=(const Features&) = delete;

  bool offers(std::string_view name) const {
    return std::ranges::any_of(offered, [&](const auto& each) { return each.extensionName == name; });
  }

  void attach_extension(const char* name, auto& link) {
    if (!offers(name)) return;
    attach(core, link);
    extensions.push_back(name);
  }

  /// What cubist cannot do without.
  auto required() {
#define CUBIST_REQUIRE(owner, name) std::pair(#name, &(owner).name)
    return std::array{CUBIST_REQUIRE(core.features, shaderInt64),
                      CUBIST_REQUIRE(core.features, shaderInt16),
                      CUBIST_REQUIRE(v11, storageBuffer16BitAccess),
                      CUBIST_REQUIRE(v12, shaderInt8),
                      CUBIST_REQUIRE(v12, storageBuffer8BitAccess),
                      CUBIST_REQUIRE(v12, bufferDeviceAddress),
                      CUBIST_REQUIRE(v12, timelineSemaphore),
                      CUBIST_REQUIRE(v12, vulkanMemoryModel),
                      CUBIST_REQUIRE(v12, vulkanMemoryModelDeviceScope),
                      CUBIST_REQUIRE(v13, subgroupSizeControl),
                      CUBIST_REQUIRE(v13, computeFullSubgroups),
                      CUBIST_REQUIRE(v13, shaderIntegerDotProduct),
                      CUBIST_REQUIRE(v13, maintenance4)};
#undef CUBIST_REQUIRE
  }

  std::vector<VkExtensionProperties> offered;
  std::vector<const char*> extensions;
  VkPhysicalDeviceFeatures2 core{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
  VkPhysicalDeviceVulkan11Features v11{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES};
  VkPhysicalDeviceVulkan12Features v12{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
  VkPhysicalDeviceVulkan13Features v13{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES};
  VkPhysicalDeviceShaderAtomicFloatFeaturesEXT float_atomics{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_ATOMIC_FLOAT_FEATURES_EXT};
  ReconvergenceFeatures reconvergence;
  MatrixFeatures matrices;
};

struct Limits {
  Limits(VkPhysicalDevice device, const Features& features) {
    attach(core, v11);
    attach(core, v12);
    attach(core, v13);
    if (features.offers(VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME)) attach(core, nvidia);
    if (features.offers(VK_AMD_SHADER_CORE_PROPERTIES_2_EXTENSION_NAME)) attach(core, amd);
    instance().GetPhysicalDeviceProperties2(device, &core);
  }
  Limits(const Limits&) = delete;
  Limits& operator=(const Limits&) = delete;

  VkPhysicalDeviceProperties2 core{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
  VkPhysicalDeviceVulkan11Properties v11{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES};
  // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): the driver fills it
  VkPhysicalDeviceVulkan12Properties v12{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES};
  VkPhysicalDeviceVulkan13Properties v13{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_PROPERTIES};
  VkPhysicalDeviceShaderSMBuiltinsPropertiesNV nvidia{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV};
  VkPhysicalDeviceShaderCoreProperties2AMD amd{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_2_AMD};
};

/// The float types that may have a mode. Some devices must give several the same one.
DTypeSet float_types(bool f16, bool f32, bool f64,
                     VkShaderFloatControlsIndependence independence = VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL) {
  if (independence != VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL) f16 = f64 = f16 && f64;
  if (independence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE) f16 = f32 = f64 = f16 && f32;
  DTypeSet types;
  if (f16) types.insert(DType::F16);
  if (f32) types.insert(DType::F32);
  if (f64) types.insert(DType::F64);
  return types;
}

targets::spirv::Capabilities capabilities_of(const Features& has, const Limits& limits) {
  const VkPhysicalDeviceVulkan12Properties& modes = limits.v12;
  const auto& atomics = has.float_atomics;
  const bool is_lavapipe = limits.v12.driverID == VK_DRIVER_ID_MESA_LLVMPIPE;
  return {.push_bytes = limits.core.properties.limits.maxPushConstantsSize,
          .float16 = has.v12.shaderFloat16 != VK_FALSE,
          .atomic_add = float_types(false, atomics.shaderBufferFloat32AtomicAdd && atomics.shaderSharedFloat32AtomicAdd,
                                    atomics.shaderBufferFloat64AtomicAdd && atomics.shaderSharedFloat64AtomicAdd),
          .maximal_reconvergence = has.reconvergence.shaderMaximalReconvergence != VK_FALSE,
          .is_lavapipe = is_lavapipe,
          .is_old_lavapipe = is_lavapipe && VK_API_VERSION_MINOR(limits.core.properties.apiVersion) < 4,
          .subnormals_mode = float_types(modes.shaderDenormPreserveFloat16, modes.shaderDenormPreserveFloat32,
                                         modes.shaderDenormPreserveFloat64, modes.denormBehaviorIndependence),
          .specials_mode =
              float_types(modes.shaderSignedZeroInfNanPreserveFloat16, modes.shaderSignedZeroInfNanPreserveFloat32,
                          modes.shaderSignedZeroInfNanPreserveFloat64),
          .rounding_mode = float_types(modes.shaderRoundingModeRTEFloat16, modes.shaderRoundingModeRTEFloat32,
                                       modes.shaderRoundingModeRTEFloat64, modes.roundingModeIndependence),
          .arithmetic = {}};
}

DeviceFeatures features_of(const Features& has, const Limits& limits, DTypeSet float_atomics) {
  using enum DType;
  constexpr VkSubgroupFeatureFlags plane_ops = VK_SUBGROUP_FEATURE_VOTE_BIT | VK_SUBGROUP_FEATURE_ARITHMETIC_BIT |
                                               VK_SUBGROUP_FEATURE_BALLOT_BIT | VK_SUBGROUP_FEATURE_SHUFFLE_BIT;
  DeviceFeatures features{.arithmetic = {I32, I64, U32, U64, Flex32, F32},
                          .atomic_add = float_atomics,
                          .forward_progress = false,
                          .float64 = has.core.features.shaderFloat64 != VK_FALSE,
                          .atomics64 = has.v12.shaderBufferInt64Atomics && has.v12.shaderSharedInt64Atomics,
                          .planes = (limits.v11.subgroupSupportedOperations & plane_ops) == plane_ops,
                          .asynchronous = true,
                          .host_memory = false};
  if (features.float64) features.arithmetic.insert(F64);
  for (const DType type : {I32, U32, I64, U64}) {
    if (ir::Type(type).size() == 4 || features.atomics64) features.atomic_add.insert(type);
  }
  return features;
}

/// Planes of 32 where the device has a choice, since most kernels are tuned for those.
void choose_cubes(Adapter& adapter, const Limits& limits) {
  const VkPhysicalDeviceLimits& core = limits.core.properties.limits;
  const VkPhysicalDeviceVulkan13Properties& sizes = limits.v13;
  DeviceProperties& is = adapter.properties;
  is.plane_size = limits.v11.subgroupSize;
  is.max_units = std::min({core.maxComputeWorkGroupInvocations, core.maxComputeWorkGroupSize[0], is.max_units});
  adapter.chooses_plane_size = sizes.minSubgroupSize != sizes.maxSubgroupSize &&
                               (sizes.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0;
  if (adapter.chooses_plane_size) {
    is.plane_size = std::clamp(32U, sizes.minSubgroupSize, sizes.maxSubgroupSize);
    is.max_units = std::min(is.max_units / is.plane_size, sizes.maxComputeWorkgroupSubgroups) * is.plane_size;
  }
  is.max_cube_dim = {is.max_units, is.max_units, is.max_units};
  is.max_shared_bytes = core.maxComputeSharedMemorySize;
  adapter.max_dispatch = {core.maxComputeWorkGroupCount[0], core.maxComputeWorkGroupCount[1],
                          core.maxComputeWorkGroupCount[2]};
}

bool has_f16_fragments(const Adapter& adapter, const Features& has) {
  constexpr std::uint32_t f16 = 0;
  constexpr std::uint32_t f32 = 1;
  constexpr std::uint32_t subgroup = 3;
  if (!has.matrices.cooperativeMatrix || adapter.properties.plane_size != 32) return false;
  const auto query = reinterpret_cast<VkResult (*)(VkPhysicalDevice, std::uint32_t*, MatrixShape*)>(
      instance().GetInstanceProcAddr(instance().handle, "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR"));
  const MatrixShape wanted{.m_n_k = {16, 8, 16}, .types = {f16, f16, f32, f32}, .scope = subgroup};
  return query && std::ranges::contains(enumerate<MatrixShape>(query, adapter.handle), wanted);
}

void choose_queues(Adapter& adapter) {
  const auto families =
      enumerate<VkQueueFamilyProperties>(instance().GetPhysicalDeviceQueueFamilyProperties, adapter.handle);
  const auto family = std::ranges::find_if(families, [](const VkQueueFamilyProperties& each) {
    return (each.queueFlags & VK_QUEUE_COMPUTE_BIT) != 0 && each.timestampValidBits > 0;
  });
  if (family == families.end()) fail<DeviceError>("has no queue that both computes and tells the time");
  adapter.queue_family = static_cast<std::uint32_t>(family - families.begin());
  adapter.queue_count = std::min(family->queueCount, max_queues);
  adapter.tick_bits = family->timestampValidBits;
}

std::size_t device_memory_bytes(VkPhysicalDevice device) {
  VkPhysicalDeviceMemoryProperties memory;
  instance().GetPhysicalDeviceMemoryProperties(device, &memory);
  std::size_t bytes = 0;
  for (const VkMemoryHeap& heap : std::span(memory.memoryHeaps, memory.memoryHeapCount)) {
    if ((heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) != 0) bytes = std::max<std::size_t>(bytes, heap.size);
  }
  return bytes;
}

unsigned count_processors(const Limits& limits) {
  /// Vulkan does not say for other makers.
  constexpr unsigned typical = 32;
  if (limits.core.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU) return std::thread::hardware_concurrency();
  const unsigned reported = limits.nvidia.shaderSMCount + limits.amd.activeComputeUnitCount;
  return reported > 0 ? reported : typical;
}

/// Throws a DeviceError that says what the device lacks, in words that follow its name.
Adapter describe(VkPhysicalDevice device, const VkPhysicalDeviceProperties& basics) {
  if (basics.apiVersion < VK_API_VERSION_1_3) {
    fail<DeviceError>("has Vulkan 1.{}, and cubist needs 1.3", VK_API_VERSION_MINOR(basics.apiVersion));
  }
  Features has(device);
  instance().GetPhysicalDeviceFeatures2(device, &has.core);
  for (const auto& [name, flag] : has.required()) {
    if (!*flag) fail<DeviceError>("lacks {}", name);
  }
  const Limits limits(device, has);

  Adapter adapter{.handle = device, .kind = basics.deviceType, .capabilities = capabilities_of(has, limits)};
  adapter.version = fmt::format("{} {} on {:#x}:{:#x}, ", limits.v12.driverName, limits.v12.driverInfo, basics.vendorID,
                                basics.deviceID);
  for (const unsigned byte : basics.pipelineCacheUUID) adapter.version += fmt::format("{:02x}", byte);
  adapter.seconds_per_tick = basics.limits.timestampPeriod * 1e-9;
  DeviceProperties& is = adapter.properties;
  is.description = basics.deviceName;
  is.target = "spirv";
  is.is_gpu = basics.deviceType != VK_PHYSICAL_DEVICE_TYPE_CPU;
  is.processors = count_processors(limits);
  is.memory_bytes = device_memory_bytes(device);
  is.max_buffer_bytes =
      std::min<std::size_t>({limits.v11.maxMemoryAllocationSize, limits.v13.maxBufferSize, is.memory_bytes});
  is.features = features_of(has, limits, adapter.capabilities.atomic_add);
  choose_cubes(adapter, limits);
  adapter.capabilities.f16_fragments = has_f16_fragments(adapter, has);
  choose_queues(adapter);
  return adapter;
}

bool is_faster(const Adapter& a, const Adapter& b) {
  const auto rank = [](const Adapter& adapter) {
    return std::pair(adapter.properties.is_gpu, adapter.kind == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU);
  };
  return rank(a) > rank(b);
}

std::vector<Adapter> find_adapters() {
  std::vector<Adapter> usable;
  std::string reasons;
  for (VkPhysicalDevice device : enumerate<VkPhysicalDevice>(instance().EnumeratePhysicalDevices, instance().handle)) {
    VkPhysicalDeviceProperties2 basics{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
    instance().GetPhysicalDeviceProperties2(device, &basics);
    try {
      const Adapter adapter = describe(device, basics.properties);
      usable.insert(std::upper_bound(usable.begin(), usable.end(), adapter, is_faster), adapter);
    } catch (const DeviceError& error) {
      reasons += fmt::format("{}{} {}", reasons.empty() ? "" : "; ", basics.properties.deviceName, error.what());
    }
  }
  if (usable.empty()) throw DeviceError(reasons.empty() ? "no Vulkan driver finds a device" : reasons);
  return usable;
}

}  // namespace

std::span<const Adapter> adapters() {
  static const auto* const all = new std::vector(find_adapters());
  return *all;
}

VkDevice create_device(const Adapter& adapter) {
  Features wanted(adapter.handle);
  for (const auto& [name, flag] : wanted.required()) *flag = VK_TRUE;
  const targets::spirv::Capabilities& capabilities = adapter.capabilities;
  auto& atomics = wanted.float_atomics;
  wanted.core.features.shaderFloat64 = adapter.properties.features.float64;
  wanted.v12.shaderFloat16 = capabilities.float16;
  wanted.v12.shaderBufferInt64Atomics = wanted.v12.shaderSharedInt64Atomics = adapter.properties.features.atomics64;
  atomics.shaderBufferFloat32AtomicAdd = atomics.shaderSharedFloat32AtomicAdd =
      capabilities.atomic_add.contains(DType::F32);
  atomics.shaderBufferFloat64AtomicAdd = atomics.shaderSharedFloat64AtomicAdd =
      capabilities.atomic_add.contains(DType::F64);
  wanted.reconvergence.shaderMaximalReconvergence = capabilities.maximal_reconvergence;
  wanted.matrices.cooperativeMatrix = capabilities.f16_fragments;

  const std::vector<float> priorities(adapter.queue_count, 1);
  const VkDeviceQueueCreateInfo queues{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                       .queueFamilyIndex = adapter.queue_family,
                                       .queueCount = adapter.queue_count,
                                       .pQueuePriorities = priorities.data()};
  const VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                .pNext = &wanted.core,
                                .queueCreateInfoCount = 1,
                                .pQueueCreateInfos = &queues,
                                .enabledExtensionCount = static_cast<std::uint32_t>(wanted.extensions.size()),
                                .ppEnabledExtensionNames = wanted.extensions.data()};
  VkDevice device = nullptr;
  check(instance().CreateDevice(adapter.handle, &info, nullptr, &device), "open " + adapter.properties.description);
  return device;
}

}  // namespace cubist::backends::vulkan
