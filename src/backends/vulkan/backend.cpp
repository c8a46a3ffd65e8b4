#include "backends/backend.hpp"

#include <unordered_map>

#include "backends/arithmetic.hpp"
#include "backends/matrix_probe.hpp"
#include "backends/vulkan/program.hpp"
#include "backends/vulkan/stream.hpp"
#include "support/fail.hpp"

namespace cubist::backends {
namespace vulkan {
namespace {

void keep_what_holds(passes::FloatUnit& unit, const passes::FloatUnit& found) {
  unit = {unit.subnormals && found.subnormals, unit.fma && found.fma, unit.division && found.division,
          unit.sqrt && found.sqrt, unit.identities && found.identities};
}

class VulkanDriver final : public Driver {
public:
  explicit VulkanDriver(const Adapter& adapter)
      : gpu_(Gpu::open(adapter)), properties_(adapter.properties), capabilities_(adapter.capabilities) {
    measure();
    gpu_.close_at_exit();
  }

  const DeviceProperties& properties() const override { return properties_; }

  targets::Code translate(ir::Module& module) override {
    if (module.facts.plane_size != properties_.plane_size) {
      fail("{} has planes of {} units, not {}", properties_.description, properties_.plane_size,
           module.facts.plane_size);
    }
    return targets::spirv::translate(module, capabilities_);
  }

  /// The pipeline that this makes is kept for the `load` that follows.
  targets::Code assemble(targets::Code code) override {
    auto program = std::make_unique<VulkanProgram>(gpu_, code);
    code = program->with_machine_code(std::move(code));
    const std::scoped_lock lock(mutex_);
    assembled_.emplace(code.text, std::move(program));
    return code;
  }

  std::unique_ptr<Program> load(const targets::Code& code) override {
    std::unique_lock lock(mutex_);
    if (auto made = assembled_.extract(code.text)) return std::move(made.mapped());
    lock.unlock();
    return std::make_unique<VulkanProgram>(gpu_, code);
  }

  std::string version() const override {
    return fmt::format("{}; {}{}", gpu_.adapter.version, describe(capabilities_.arithmetic),
                       capabilities_.f16_fragments ? ", f16 fragments" : "");
  }

  Address allocate(std::size_t bytes) override { return gpu_.device_memory.allocate(bytes); }

  void release(Address address) noexcept override {
    if (gpu_.finish_all_work()) gpu_.device_memory.release(address);
  }

  /// An address means something only to the VkDevice that made it.
  void adopt(Address address, std::size_t bytes) override {
    const std::optional<Place> place = gpu_.device_memory.find(address);
    if (!place) fail("cannot borrow the memory at {:#x}: a Vulkan device can reach only its own buffers", address);
    const std::uint64_t room = place->block_end - address;
    if (bytes > room) fail("cannot borrow {} bytes at {:#x}: the allocation ends after {}", bytes, address, room);
  }

  std::shared_ptr<void> allocate_pinned(std::size_t bytes) override {
    if (bytes > properties_.max_buffer_bytes) {
      fail<OutOfMemory>("cannot pin {} bytes of host memory: a buffer has at most {}", bytes,
                        properties_.max_buffer_bytes);
    }
    return {reinterpret_cast<void*>(gpu_.host_memory.allocate(bytes)), [&gpu = gpu_](void* block) {
              if (gpu.finish_all_work()) gpu.host_memory.release(reinterpret_cast<Address>(block));
            }};
  }

  bool is_pinned(const void* memory) const override {
    return gpu_.host_memory.find(reinterpret_cast<Address>(memory)).has_value();
  }

  std::unique_ptr<Stream> create_stream() override { return vulkan::create_stream(gpu_); }

  std::unique_ptr<Stream> borrow_stream(void* /*native*/) override {
    fail("cannot borrow a stream on a Vulkan device, since cubist makes its own VkDevice");
  }

private:
  void measure() {
    DeviceFeatures& features = properties_.features;
    DTypeSet types{DType::F32};
    if (capabilities_.float16) types.insert(DType::F16);
    if (features.float64) types.insert(DType::F64);
    passes::Arithmetic allowed = std::exchange(capabilities_.arithmetic, {});
    const passes::Arithmetic found = measure_arithmetic(*this, types);
    keep_what_holds(allowed.f16, found.f16);
    keep_what_holds(allowed.f32, found.f32);
    keep_what_holds(allowed.f64, found.f64);
    capabilities_.arithmetic = allowed;

    features.subnormals = allowed.f32.subnormals && (allowed.f64.subnormals || !features.float64);
    bool& fragments = capabilities_.f16_fragments;
    fragments = fragments && capabilities_.computes_f16() && multiplies_fragments(*this);
    if (fragments) features.matrix.insert(DType::F16);
    if (!capabilities_.computes_f16()) return;
    features.arithmetic.insert(DType::F16);
    features.conversion.insert(DType::F16);
  }

  Gpu& gpu_;
  DeviceProperties properties_;
  targets::spirv::Capabilities capabilities_;
  std::mutex mutex_;
  std::unordered_multimap<std::string, std::unique_ptr<Program>> assembled_;
};

unsigned count_devices() { return static_cast<unsigned>(adapters().size()); }
std::unique_ptr<Driver> open_device(unsigned index) { return open(adapters()[index]); }
bool is_software(unsigned index) { return !adapters()[index].properties.is_gpu; }

}  // namespace

std::unique_ptr<Driver> open(const Adapter& adapter) { return std::make_unique<VulkanDriver>(adapter); }

}  // namespace vulkan

Backend vulkan_backend() { return {"vulkan", true, vulkan::count_devices, vulkan::open_device, vulkan::is_software}; }

}  // namespace cubist::backends
