// The part of wgpu-native 27's C interface that we use. Its layout is fixed by that release's webgpu.h and wgpu.h.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

namespace cubist::backends::webgpu {

struct Instance;
struct Adapter;
struct Device;
struct Queue;
struct Buffer;
struct ShaderModule;
struct BindGroupLayout;
struct PipelineLayout;
struct Pipeline;
struct BindGroup;
struct Encoder;
struct Pass;
struct CommandBuffer;
struct QuerySet;

using Bool = std::uint32_t;
using Flags = std::uint64_t;

struct Text {
  const char* data = nullptr;
  std::size_t size = 0;

  static Text of(std::string_view text) { return {text.data(), text.size()}; }
  std::string_view view() const {
    return size == SIZE_MAX ? std::string_view(data ? data : "") : std::string_view(data, size);
  }
};

enum class Extension : std::uint32_t {
  WgslSource = 2,
  NativeLimits = 0x30002,
  PushConstantRanges = 0x30003,
  InstanceOptions = 0x30006,
};
struct Chain {
  const void* next = nullptr;
  Extension type;
};

enum class Feature : std::uint32_t {
  Timestamps = 3,
  PushConstants = 0x30001,
  Float64 = 0x3001d,
  Subgroups = 0x30021,
  SubgroupBarrier = 0x30023,
  Int64 = 0x30026,
};
enum class AdapterType : std::uint32_t { Discrete = 1, Integrated, Cpu, Unknown };
enum class BindingType : std::uint32_t { Storage = 3, ReadOnlyStorage };
enum Usage : Flags { MapRead = 1, CopySource = 4, CopyDestination = 8, Storage = 0x80, QueryResolve = 0x200 };

inline constexpr std::uint32_t success = 1;
inline constexpr std::uint32_t out_of_memory = 3;
inline constexpr std::uint32_t call_back_at_any_time = 3;
inline constexpr std::uint32_t timestamp_queries = 2;
inline constexpr Flags compute_stage = 4;
inline constexpr Flags vulkan_metal_and_direct3d = 1 | 4 | 8;
inline constexpr Flags discard_labels = 4;

template <class... Arguments>
struct Callback {
  const void* next = nullptr;
  std::uint32_t mode = call_back_at_any_time;
  void (*function)(Arguments..., void* data, void* more) = nullptr;
  void* data = nullptr;
  void* more = nullptr;
};

struct InstanceOptions {
  Chain chain{.type = Extension::InstanceOptions};
  Flags backends = 0;
  Flags flags = 0;
  std::uint64_t defaults[7]{};
};
struct InstanceDescriptor {
  const InstanceOptions* options;
  std::uint64_t capabilities[3]{};
};

struct AdapterInfo {
  void* next = nullptr;
  Text vendor, architecture, device, description;
  std::uint32_t backend = 0;
  AdapterType type = AdapterType::Unknown;
  std::uint32_t vendor_id = 0;
  std::uint32_t device_id = 0;
};

struct NativeLimits {
  Chain chain{.type = Extension::NativeLimits};
  std::uint32_t push_constant_bytes = 0;
  std::uint32_t bindings = 0;
};
struct Limits {
  NativeLimits* native = nullptr;
  std::uint32_t textures_and_groups[11]{};
  std::uint32_t storage_buffers = 0;
  std::uint32_t other_resources[2]{};
  std::uint64_t uniform_binding_bytes = 0;
  std::uint64_t storage_binding_bytes = 0;
  std::uint32_t alignments_and_vertex_buffers[3]{};
  std::uint64_t buffer_bytes = 0;
  std::uint32_t graphics[5]{};
  std::uint32_t workgroup_bytes = 0;
  std::uint32_t workgroup_invocations = 0;
  std::uint32_t workgroup_size[3]{};
  std::uint32_t workgroups_per_dimension = 0;
};

struct Labelled {
  const void* next = nullptr;
  Text label;
};
struct DeviceDescriptor {
  Labelled head;
  std::size_t feature_count;
  const Feature* features;
  const Limits* limits;
  Labelled queue;
  Callback<Device* const*, std::uint32_t, Text> on_loss;
  const void* on_error_next = nullptr;
  void (*on_error)(Device* const*, std::uint32_t type, Text message, void*, void*);
  void* on_error_data[2]{};
};

struct BufferDescriptor {
  Labelled head;
  Flags usage;
  std::uint64_t bytes;
  Bool mapped = 0;
};
struct QuerySetDescriptor {
  Labelled head;
  std::uint32_t type;
  std::uint32_t count;
};

struct WgslSource {
  Chain chain{.type = Extension::WgslSource};
  Text code;
};
struct LayoutEntry {
  const void* next = nullptr;
  std::uint32_t binding;
  Flags stages = compute_stage;
  const void* buffer_next = nullptr;
  BindingType type;
  Bool has_dynamic_offset = 0;
  std::uint64_t least_bytes = 0;
  std::uint64_t sampler_and_textures[8]{};
};
template <class T>
struct ListDescriptor {
  Labelled head;
  std::size_t count;
  const T* items;
};
struct PushConstantRange {
  Flags stages = compute_stage;
  std::uint32_t start = 0;
  std::uint32_t end;
};
struct PushConstantRanges {
  Chain chain{.type = Extension::PushConstantRanges};
  std::size_t count;
  const PushConstantRange* ranges;
};
struct PipelineDescriptor {
  Labelled head;
  PipelineLayout* layout;
  const void* stage_next = nullptr;
  ShaderModule* module;
  Text entry;
  std::size_t constant_count = 0;
  const void* constants = nullptr;
};

struct GroupEntry {
  const void* next = nullptr;
  std::uint32_t binding;
  Buffer* buffer;
  std::uint64_t offset = 0;
  std::uint64_t bytes = UINT64_MAX;  ///< All of it.
  const void* sampler_and_texture[2]{};
};
struct GroupDescriptor {
  Labelled head;
  BindGroupLayout* layout;
  std::size_t count;
  const GroupEntry* entries;
};

struct TimestampWrites {
  QuerySet* set;
  std::uint32_t at_start = UINT32_MAX;  ///< None.
  std::uint32_t at_end;
};
struct PassDescriptor {
  Labelled head;
  const TimestampWrites* timestamps;
};

struct Api {
  using Future = std::uint64_t;
  using Size = std::uint64_t;

  Instance* (*create_instance)(const InstanceDescriptor*);
  std::size_t (*list_adapters)(Instance*, const void* options, Adapter**);
  std::uint32_t (*adapter_info)(Adapter*, AdapterInfo*);
  void (*free_adapter_info)(AdapterInfo);
  std::uint32_t (*adapter_limits)(Adapter*, Limits*);
  Bool (*has_feature)(Adapter*, Feature);
  Future (*request_device)(Adapter*, const DeviceDescriptor*, Callback<std::uint32_t, Device*, Text>);
  void (*destroy_device)(Device*);
  Queue* (*queue)(Device*);
  Bool (*poll)(Device*, Bool wait, const std::uint64_t* submission);

  Buffer* (*create_buffer)(Device*, const BufferDescriptor*);
  void (*destroy_buffer)(Buffer*);
  Future (*map)(Buffer*, Flags mode, std::size_t offset, std::size_t bytes, Callback<std::uint32_t, Text>);
  const void* (*mapped_range)(Buffer*, std::size_t offset, std::size_t bytes);
  void (*unmap)(Buffer*);
  QuerySet* (*create_query_set)(Device*, const QuerySetDescriptor*);

  ShaderModule* (*create_module)(Device*, const Labelled*);
  BindGroupLayout* (*create_group_layout)(Device*, const ListDescriptor<LayoutEntry>*);
  PipelineLayout* (*create_pipeline_layout)(Device*, const ListDescriptor<BindGroupLayout*>*);
  Pipeline* (*create_pipeline)(Device*, const PipelineDescriptor*);
  BindGroup* (*create_group)(Device*, const GroupDescriptor*);

  Encoder* (*create_encoder)(Device*, const Labelled*);
  void (*clear)(Encoder*, Buffer*, Size offset, Size bytes);
  void (*copy)(Encoder*, Buffer* from, Size from_offset, Buffer* to, Size to_offset, Size bytes);
  void (*resolve_queries)(Encoder*, QuerySet*, std::uint32_t first, std::uint32_t count, Buffer*, Size offset);
  CommandBuffer* (*finish)(Encoder*, const Labelled*);
  Pass* (*begin_pass)(Encoder*, const PassDescriptor*);
  void (*set_pipeline)(Pass*, Pipeline*);
  void (*set_group)(Pass*, std::uint32_t index, BindGroup*, std::size_t offset_count, const std::uint32_t* offsets);
  void (*set_push_constants)(Pass*, std::uint32_t offset, std::uint32_t bytes, const void*);
  void (*dispatch)(Pass*, std::uint32_t x, std::uint32_t y, std::uint32_t z);
  void (*end_pass)(Pass*);

  void (*write_buffer)(Queue*, Buffer*, Size offset, const void*, std::size_t bytes);
  std::uint64_t (*submit)(Queue*, std::size_t count, CommandBuffer* const*);
  Future (*when_done)(Queue*, Callback<std::uint32_t>);
  float (*nanoseconds_per_tick)(Queue*);

  void (*release_device)(Device*);
  void (*release_queue)(Queue*);
  void (*release_buffer)(Buffer*);
  void (*release_module)(ShaderModule*);
  void (*release_group_layout)(BindGroupLayout*);
  void (*release_pipeline_layout)(PipelineLayout*);
  void (*release_pipeline)(Pipeline*);
  void (*release_group)(BindGroup*);
  void (*release_encoder)(Encoder*);
  void (*release_pass)(Pass*);
  void (*release_commands)(CommandBuffer*);
  void (*release_query_set)(QuerySet*);
};

/// Loads the library at the first call. Throws a DeviceError if it cannot.
const Api& api();

struct Release {
  void operator()(Device* device) const { api().release_device(device); }
  void operator()(Queue* queue) const { api().release_queue(queue); }
  void operator()(Buffer* buffer) const { api().release_buffer(buffer); }
  void operator()(ShaderModule* module) const { api().release_module(module); }
  void operator()(BindGroupLayout* layout) const { api().release_group_layout(layout); }
  void operator()(PipelineLayout* layout) const { api().release_pipeline_layout(layout); }
  void operator()(Pipeline* pipeline) const { api().release_pipeline(pipeline); }
  void operator()(BindGroup* group) const { api().release_group(group); }
  void operator()(Encoder* encoder) const { api().release_encoder(encoder); }
  void operator()(Pass* pass) const { api().release_pass(pass); }
  void operator()(CommandBuffer* commands) const { api().release_commands(commands); }
  void operator()(QuerySet* set) const { api().release_query_set(set); }
};
template <class T>
using Owned = std::unique_ptr<T, Release>;

/// Opens a device whose errors go to `check`.
Owned<Device> open_device(Adapter* adapter, std::span<const Feature> features, const Limits& limits);

/// Throws an OutOfMemory or a DeviceError, saying "cannot `action`", if a call on this thread has failed since the last
/// check.
void check(std::string_view action);

/// Checks, and keeps what a call has just made.
template <class T>
Owned<T> checked(T* made, std::string_view action) {
  Owned<T> owned(made);
  check(action);
  return owned;
}

Owned<Buffer> create_buffer(Device* device, Flags usage, std::size_t bytes);

}  // namespace cubist::backends::webgpu
