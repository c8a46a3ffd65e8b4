#include "backends/webgpu/api.hpp"

#include <array>
#include <cstdlib>
#include <optional>
#include <utility>

#include "support/fail.hpp"
#include "support/shared_library.hpp"

namespace cubist::backends::webgpu {
namespace {

/// Other releases lay their structs out differently.
constexpr std::uint32_t release = 27;

Api load() {
  const char* chosen = std::getenv("CUBIST_WGPU");
  const SharedLibrary library("wgpu-native", std::array{std::string(chosen && *chosen ? chosen : "libwgpu_native.so")});
  std::uint32_t (*version)() = nullptr;
  library.bind(version, "wgpuGetVersion");
  // A build that was not told its version says 0.
  if (const std::uint32_t major = version() >> 24; major != release && major != 0) {
    fail<DeviceError>("{} is wgpu-native {}, and cubist needs {}", library.name(), major, release);
  }
  Api wgpu{};
  library.bind(wgpu.create_instance, "wgpuCreateInstance");
  library.bind(wgpu.list_adapters, "wgpuInstanceEnumerateAdapters");
  library.bind(wgpu.adapter_info, "wgpuAdapterGetInfo");
  library.bind(wgpu.free_adapter_info, "wgpuAdapterInfoFreeMembers");
  library.bind(wgpu.adapter_limits, "wgpuAdapterGetLimits");
  library.bind(wgpu.has_feature, "wgpuAdapterHasFeature");
  library.bind(wgpu.request_device, "wgpuAdapterRequestDevice");
  library.bind(wgpu.destroy_device, "wgpuDeviceDestroy");
  library.bind(wgpu.queue, "wgpuDeviceGetQueue");
  library.bind(wgpu.poll, "wgpuDevicePoll");
  library.bind(wgpu.create_buffer, "wgpuDeviceCreateBuffer");
  library.bind(wgpu.destroy_buffer, "wgpuBufferDestroy");
  library.bind(wgpu.map, "wgpuBufferMapAsync");
  library.bind(wgpu.mapped_range, "wgpuBufferGetConstMappedRange");
  library.bind(wgpu.unmap, "wgpuBufferUnmap");
  library.bind(wgpu.create_query_set, "wgpuDeviceCreateQuerySet");
  library.bind(wgpu.create_module, "wgpuDeviceCreateShaderModule");
  library.bind(wgpu.create_group_layout, "wgpuDeviceCreateBindGroupLayout");
  library.bind(wgpu.create_pipeline_layout, "wgpuDeviceCreatePipelineLayout");
  library.bind(wgpu.create_pipeline, "wgpuDeviceCreateComputePipeline");
  library.bind(wgpu.create_group, "wgpuDeviceCreateBindGroup");
  library.bind(wgpu.create_encoder, "wgpuDeviceCreateCommandEncoder");
  library.bind(wgpu.clear, "wgpuCommandEncoderClearBuffer");
  library.bind(wgpu.copy, "wgpuCommandEncoderCopyBufferToBuffer");
  library.bind(wgpu.resolve_queries, "wgpuCommandEncoderResolveQuerySet");
  library.bind(wgpu.finish, "wgpuCommandEncoderFinish");
  library.bind(wgpu.begin_pass, "wgpuCommandEncoderBeginComputePass");
  library.bind(wgpu.set_pipeline, "wgpuComputePassEncoderSetPipeline");
  library.bind(wgpu.set_group, "wgpuComputePassEncoderSetBindGroup");
  library.bind(wgpu.set_push_constants, "wgpuComputePassEncoderSetPushConstants");
  library.bind(wgpu.dispatch, "wgpuComputePassEncoderDispatchWorkgroups");
  library.bind(wgpu.end_pass, "wgpuComputePassEncoderEnd");
  library.bind(wgpu.write_buffer, "wgpuQueueWriteBuffer");
  library.bind(wgpu.submit, "wgpuQueueSubmitForIndex");
  library.bind(wgpu.when_done, "wgpuQueueOnSubmittedWorkDone");
  library.bind(wgpu.nanoseconds_per_tick, "wgpuQueueGetTimestampPeriod");
  library.bind(wgpu.release_device, "wgpuDeviceRelease");
  library.bind(wgpu.release_queue, "wgpuQueueRelease");
  library.bind(wgpu.release_buffer, "wgpuBufferRelease");
  library.bind(wgpu.release_module, "wgpuShaderModuleRelease");
  library.bind(wgpu.release_group_layout, "wgpuBindGroupLayoutRelease");
  library.bind(wgpu.release_pipeline_layout, "wgpuPipelineLayoutRelease");
  library.bind(wgpu.release_pipeline, "wgpuComputePipelineRelease");
  library.bind(wgpu.release_group, "wgpuBindGroupRelease");
  library.bind(wgpu.release_encoder, "wgpuCommandEncoderRelease");
  library.bind(wgpu.release_pass, "wgpuComputePassEncoderRelease");
  library.bind(wgpu.release_commands, "wgpuCommandBufferRelease");
  library.bind(wgpu.release_query_set, "wgpuQuerySetRelease");
  return wgpu;
}

struct Failure {
  bool is_out_of_memory;
  std::string message;
};
/// wgpu-native reports an error from inside the call that caused it.
thread_local std::optional<Failure> first_failure;

void note(bool is_out_of_memory, std::string_view message) {
  if (!first_failure) first_failure = {is_out_of_memory, std::string(message)};
}

}  // namespace

const Api& api() {
  static const Api loaded = load();
  return loaded;
}

Owned<Device> open_device(Adapter* adapter, std::span<const Feature> features, const Limits& limits) {
  const auto on_loss = [](Device* const*, std::uint32_t, Text message, void*, void*) {
    note(false, fmt::format("the device was lost: {}", message.view()));
  };
  const auto on_error = [](Device* const*, std::uint32_t type, Text message, void*, void*) {
    note(type == out_of_memory, message.view());
  };
  const auto on_opening = [](std::uint32_t status, Device* device, Text message, void* result, void*) {
    if (status != success) note(false, message.view());
    *static_cast<Device**>(result) = device;
  };
  const DeviceDescriptor descriptor{.feature_count = features.size(),
                                    .features = features.data(),
                                    .limits = &limits,
                                    .on_loss = {.function = on_loss},
                                    .on_error = on_error};
  Device* device = nullptr;
  api().request_device(adapter, &descriptor, {.function = on_opening, .data = static_cast<void*>(&device)});
  return checked(device, "open the device");
}

void check(std::string_view action) {
  if (!first_failure) return;
  const Failure failure = *std::exchange(first_failure, std::nullopt);
  if (failure.is_out_of_memory) fail<OutOfMemory>("cannot {}: {}", action, failure.message);
  fail<DeviceError>("cannot {}: {}", action, failure.message);
}

Owned<Buffer> create_buffer(Device* device, Flags usage, std::size_t bytes) {
  const BufferDescriptor descriptor{.usage = usage, .bytes = bytes};
  return checked(api().create_buffer(device, &descriptor), fmt::format("allocate {} bytes", bytes));
}

}  // namespace cubist::backends::webgpu
