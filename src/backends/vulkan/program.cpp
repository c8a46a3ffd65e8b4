#include "backends/vulkan/program.hpp"

#include <cstring>

#include "support/fail.hpp"

namespace cubist::backends::vulkan {
namespace {

constexpr std::string_view compiling = "compile a kernel";

/// Code with this extension is SPIR-V, then a pipeline cache, and last the size of the SPIR-V.
constexpr std::string_view cached_extension = "vkcache";

std::size_t spirv_bytes(const targets::Code& code) {
  if (code.extension != cached_extension) return code.text.size();
  std::uint64_t bytes = ~std::uint64_t{0};
  const std::size_t end = code.text.size() - sizeof bytes;
  if (code.text.size() >= sizeof bytes) std::memcpy(&bytes, &code.text[end], sizeof bytes);
  if (bytes > end || code.text.size() < sizeof bytes) fail("a cached Vulkan kernel is cut short");
  return bytes;
}

/// Destroys an object that is only needed for a while.
template <class Handle, class Destroy>
auto scoped(const Api& api, Handle handle, Destroy destroy) {
  const auto deleter = [&api, destroy](Handle made) { destroy(api.device, made, nullptr); };
  return std::unique_ptr<std::remove_pointer_t<Handle>, decltype(deleter)>(handle, deleter);
}

}  // namespace

VulkanProgram::VulkanProgram(Gpu& gpu, const targets::Code& code)
    : signature(targets::spirv::Signature::parse(code.entry)), gpu_(gpu) {
  const Api& api = gpu.api;
  const std::string_view spirv = std::string_view(code.text).substr(0, spirv_bytes(code));
  const bool is_cached = spirv.size() < code.text.size();
  const VkPipelineCacheCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
      .initialDataSize = is_cached ? code.text.size() - spirv.size() - sizeof(std::uint64_t) : 0,
      .pInitialData = code.text.data() + spirv.size()};
  VkPipelineCache handle = nullptr;
  check(api.CreatePipelineCache(api.device, &info, nullptr, &handle), compiling);
  const auto cache = scoped(api, handle, api.DestroyPipelineCache);
  create_pipeline(spirv, handle, code.units);
  if (is_cached) return;
  std::size_t bytes = 0;
  check(api.GetPipelineCacheData(api.device, handle, &bytes, nullptr), compiling);
  cache_data_.resize(bytes);
  check(api.GetPipelineCacheData(api.device, handle, &bytes, cache_data_.data()), compiling);
  cache_data_.resize(bytes);
}

void VulkanProgram::create_pipeline(std::string_view spirv, VkPipelineCache cache, const Dim3& units) {
  const Api& api = gpu_.api;
  std::vector<std::uint32_t> words(spirv.size() / 4);
  std::memcpy(words.data(), spirv.data(), words.size() * 4);
  const VkShaderModuleCreateInfo source{
      .sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, .codeSize = words.size() * 4, .pCode = words.data()};
  VkShaderModule handle = nullptr;
  check(api.CreateShaderModule(api.device, &source, nullptr, &handle), compiling);
  const auto module = scoped(api, handle, api.DestroyShaderModule);

  const unsigned plane_size = gpu_.adapter.properties.plane_size;
  const VkPipelineShaderStageRequiredSubgroupSizeCreateInfo planes{
      .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
      .requiredSubgroupSize = plane_size};
  const VkPipelineShaderStageCreateFlags full = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
  const VkComputePipelineCreateInfo info{.sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                         .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                                                   .pNext = gpu_.adapter.chooses_plane_size ? &planes : nullptr,
                                                   .flags = units.count() % plane_size == 0 ? full : 0,
                                                   .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                                                   .module = handle,
                                                   .pName = "main"},
                                         .layout = gpu_.layout};
  check(api.CreateComputePipelines(api.device, cache, 1, &info, nullptr, &pipeline_), compiling);
}

VulkanProgram::~VulkanProgram() {
  if (gpu_.finish_all_work()) gpu_.api.DestroyPipeline(gpu_.api.device, pipeline_, nullptr);
}

targets::Code VulkanProgram::with_machine_code(targets::Code code) const {
  const std::uint64_t bytes = code.text.size();
  code.text += cache_data_;
  code.text.append(reinterpret_cast<const char*>(&bytes), sizeof bytes);
  code.extension = cached_extension;
  return code;
}

}  // namespace cubist::backends::vulkan
