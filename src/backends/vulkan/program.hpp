#pragma once

#include "backends/vulkan/gpu.hpp"
#include "targets/spirv/signature.hpp"

namespace cubist::backends::vulkan {

/// A compute pipeline.
class VulkanProgram final : public Program {
public:
  /// `code` is SPIR-V, or what `with_machine_code` gave. Throws a DeviceError if the driver refuses it.
  VulkanProgram(Gpu& gpu, const targets::Code& code);
  VulkanProgram(const VulkanProgram&) = delete;
  VulkanProgram& operator=(const VulkanProgram&) = delete;
  ~VulkanProgram() override;

  /// The code that this was made from, followed by a pipeline cache from which the driver can load it without
  /// compiling.
  targets::Code with_machine_code(targets::Code code) const;

  VkPipeline pipeline() const { return pipeline_; }
  const targets::spirv::Signature signature;

private:
  void create_pipeline(std::string_view spirv, VkPipelineCache cache, const Dim3& units);

  Gpu& gpu_;
  VkPipeline pipeline_ = nullptr;
  std::string cache_data_;
};

}  // namespace cubist::backends::vulkan
