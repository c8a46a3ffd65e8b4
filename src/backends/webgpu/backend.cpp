#include "backends/backend.hpp"

#include <algorithm>
#include <tuple>

#include "backends/arithmetic.hpp"
#include "backends/webgpu/stream.hpp"
#include "support/fail.hpp"
#include "targets/wgsl/wgsl.hpp"

namespace cubist::backends {
namespace webgpu {
namespace {

struct Found {
  Adapter* adapter;
  std::size_t position;  ///< In wgpu's list.
  AdapterType type;
  std::uint32_t vendor;
  std::string name;
  std::string driver;
};

/// Discrete GPUs first, and software last. They last as long as the process.
const std::vector<Found>& adapters() {
  static const auto* const all = [] {
    const InstanceOptions options{.backends = vulkan_metal_and_direct3d, .flags = discard_labels};
    const InstanceDescriptor descriptor{&options};
    static Instance* const instance = api().create_instance(&descriptor);
    std::vector<Adapter*> handles(api().list_adapters(instance, nullptr, nullptr));
    api().list_adapters(instance, nullptr, handles.data());
    auto* found = new std::vector<Found>;
    for (Adapter* adapter : handles) {
      AdapterInfo info;
      api().adapter_info(adapter, &info);
      found->push_back({adapter, found->size(), info.type, info.vendor_id, std::string(info.device.view()),
                        fmt::format("{} {}", info.vendor.view(), info.description.view())});
      api().free_adapter_info(info);
    }
    const auto rank = [](const Found& each) {
      return std::tuple(each.type == AdapterType::Cpu, each.type, each.position);
    };
    std::ranges::sort(*found, {}, rank);
    return found;
  }();
  return *all;
}

Limits limits_of(Adapter* adapter, NativeLimits& native) {
  Limits limits{.native = &native};
  api().adapter_limits(adapter, &limits);
  return limits;
}

std::vector<Feature> features_of(Adapter* adapter) {
  std::vector features{Feature::Timestamps, Feature::Float64, Feature::Int64, Feature::Subgroups,
                       Feature::SubgroupBarrier};
  std::erase_if(features, [&](Feature feature) { return !api().has_feature(adapter, feature); });
  features.push_back(Feature::PushConstants);
  return features;
}

/// wgpu-native has no query for it.
constexpr std::string_view subgroup_size_kernel = R"(// takes w0
@group(0) @binding(0) var<storage, read_write> size: u32;
@compute @workgroup_size(64) fn main(@builtin(subgroup_size) found: u32) { size = found; }
)";

class WebgpuDriver final : public Driver {
public:
  explicit WebgpuDriver(const Found& found)
      : found_(found),
        limits_(limits_of(found.adapter, native_limits_)),
        features_(features_of(found.adapter)),
        device_(open_device(found.adapter, features_, limits_)),
        batches_(device_.get()),
        mover_(*this, batches_) {
    describe();
    if (properties_.features.planes) properties_.plane_size = measure_plane_size();
    options_ = {measure_arithmetic(*this, properties_.features.arithmetic), found.type == AdapterType::Cpu};
    const passes::Arithmetic& units = options_.arithmetic;
    properties_.features.subnormals = units.f32.subnormals && (units.f64.subnormals || !has(Feature::Float64));
  }

  const DeviceProperties& properties() const override { return properties_; }

  targets::Code translate(ir::Module& module) override { return targets::wgsl::translate(module, options_); }

  std::unique_ptr<Program> load(const targets::Code& code) override {
    return std::make_unique<WebgpuProgram>(device_.get(), limits_, code.text);
  }

  /// The code depends on the arithmetic that this driver gives this device.
  std::string version() const override { return fmt::format("{}, {}", found_.name, found_.driver); }

  Address allocate(std::size_t bytes) override {
    if (bytes > properties_.max_buffer_bytes) {
      fail<OutOfMemory>("cannot allocate {} bytes: a buffer of {} has at most {}", bytes, found_.name,
                        properties_.max_buffer_bytes);
    }
    const auto held = batches_.lock();
    try {
      return batches_.allocations().add(bytes);
    } catch (const OutOfMemory&) {
      // Released memory comes back only once the work that uses it is done.
      batches_.finish_all();
      return batches_.allocations().add(bytes);
    }
  }

  void release(Address address) noexcept override {
    const auto held = batches_.lock();
    batches_.release(address);
  }

  void adopt(Address address, std::size_t bytes) override {
    const auto held = batches_.lock();
    if (batches_.allocations().holds(address, bytes)) return;
    fail("cannot borrow {} bytes at {:#x}: a WebGPU device can borrow only parts of its own buffers", bytes, address);
  }

  std::unique_ptr<Stream> create_stream() override {
    return webgpu::create_stream(batches_, mover_, has(Feature::Timestamps));
  }

  std::unique_ptr<Stream> borrow_stream(void* /*native*/) override {
    fail("cannot borrow a stream: a WebGPU device has only its own queue");
  }

private:
  bool has(Feature feature) const { return std::ranges::contains(features_, feature); }

  void describe() {
    const bool is_software = found_.type == AdapterType::Cpu;
    const unsigned units = std::min(limits_.workgroup_invocations, limits_.workgroup_size[0]);
    const std::uint64_t bytes = std::min({limits_.buffer_bytes, limits_.storage_binding_bytes, std::uint64_t{1} << 31});
    properties_.description = found_.name;
    properties_.target = "wgsl";
    properties_.is_gpu = !is_software;
    // WebGPU tells neither the number of processors nor the size of memory.
    properties_.processors = is_software                            ? std::thread::hardware_concurrency()
                             : found_.type == AdapterType::Discrete ? 128
                                                                    : 32;
    properties_.memory_bytes = properties_.max_buffer_bytes = bytes / Allocations::granule * Allocations::granule;
    properties_.max_units = units;
    properties_.max_cube_dim = {units, units, units};
    properties_.max_shared_bytes = limits_.workgroup_bytes;

    DeviceFeatures& features = properties_.features;
    features.arithmetic = {DType::I32, DType::U32, DType::Flex32, DType::F32};
    features.atomic_add = {DType::I32, DType::U32};
    features.forward_progress = false;
    features.acquire_release = false;
    features.asynchronous = true;
    features.host_memory = false;
    features.float64 = has(Feature::Float64);
    features.int64 = has(Feature::Int64);
    features.atomics64 = false;
    features.planes = has(Feature::Subgroups) && has(Feature::SubgroupBarrier);
    if (features.float64) features.arithmetic.insert(DType::F64);
    for (const DType type : {DType::I64, DType::U64}) {
      if (features.int64) features.arithmetic.insert(type);
    }
  }

  /// A driver may choose a subgroup size for each kernel, so a plane is the least that it could: 8 on Intel's GPUs, and
  /// 32 on AMD's.
  unsigned measure_plane_size() {
    constexpr std::uint32_t intel = 0x8086;
    const WebgpuProgram program(device_.get(), limits_, std::string(subgroup_size_kernel));
    const std::unique_ptr<Stream> stream = create_stream();
    std::uint32_t size = 0;
    const Address result = allocate(sizeof size);
    stream->launch(program, 1, {&result, 1});
    stream->read(&size, result, sizeof size);
    release(result);
    return std::min(size, found_.vendor == intel ? 8U : 32U);
  }

  const Found& found_;
  NativeLimits native_limits_;
  Limits limits_;
  std::vector<Feature> features_;
  Owned<Device> device_;
  Batches batches_;
  Mover mover_;
  DeviceProperties properties_;
  targets::wgsl::Options options_{.arithmetic = {}};
};

unsigned count_devices() {
  if (adapters().empty()) fail<DeviceError>("wgpu-native finds no Vulkan, Metal or Direct3D 12 device");
  return static_cast<unsigned>(adapters().size());
}

std::unique_ptr<Driver> open_driver(unsigned index) {
  count_devices();
  return std::make_unique<WebgpuDriver>(adapters().at(index));
}

bool is_software(unsigned index) { return adapters().at(index).type == AdapterType::Cpu; }

}  // namespace
}  // namespace webgpu

Backend webgpu_backend() { return {"webgpu", true, webgpu::count_devices, webgpu::open_driver, webgpu::is_software}; }

}  // namespace cubist::backends
