#include "backends/backend.hpp"

#include <algorithm>
#include <filesystem>
#include <limits>
#include <memory_resource>

#include "backends/cuda_like/driver.hpp"
#include "backends/cuda_like/program.hpp"
#include "backends/hip/api.hpp"
#include "backends/hip/compiler.hpp"
#include "passes/shader/shader.hpp"
#include "support/fail.hpp"
#include "targets/hip/hip.hpp"

namespace cubist::backends {
namespace hip {
namespace {

using targets::hip::Architecture;

Dim3 as_dim(const std::array<int, 3>& extents) { return {extents[0], extents[1], extents[2]}; }

/// The hardware counts the units along each axis in 32 bits, so a larger grid takes several launches.
class HipProgram final : public GpuProgram {
public:
  HipProgram(Context context, ModuleHandle module, const targets::Code& code, const Dim3& max_cubes)
      : GpuProgram(context, module, code) {
    constexpr std::int64_t max_units = std::numeric_limits<std::uint32_t>::max();
    limit_ = {std::min(max_cubes.x, max_units / code.units.x), std::min(max_cubes.y, max_units / code.units.y),
              std::min(max_cubes.z, max_units / code.units.z)};
  }

  void launch(StreamHandle stream, const Dim3& cubes, std::span<const std::uint64_t> arguments) const override {
    std::array<std::byte, 1024> room;
    std::pmr::monotonic_buffer_resource arena(room.data(), room.size());
    std::pmr::vector<std::uint64_t> slots(arguments.size() + passes::tile_parameters, &arena);
    const auto tile = std::copy(arguments.begin(), arguments.end(), slots.begin());
    passes::for_each_tile(cubes, limit_, [&](const Dim3& first, const Dim3& counts) {
      std::ranges::copy(std::array{first.x, first.y, first.z, cubes.x, cubes.y, cubes.z}, tile);
      GpuProgram::launch(stream, counts, slots);
    });
  }

private:
  Dim3 limit_;
};

DeviceProperties describe_device(DeviceHandle device, const Properties& given, const Architecture& architecture) {
  const auto attribute = [&](DeviceAttribute which) {
    int value = 0;
    api().check(api().device_attribute(&value, which, device), querying);
    return static_cast<unsigned>(value);
  };
  using enum DType;
  DeviceProperties properties;
  properties.description = given.name.data();
  properties.target = "hip:" + architecture.name;
  properties.is_gpu = true;
  properties.processors = attribute(DeviceAttribute::MultiprocessorCount);
  properties.plane_size = architecture.wave_size();
  properties.max_units = static_cast<unsigned>(given.max_units);
  properties.max_cube_dim = as_dim(given.max_cube_dim);
  properties.max_shared_bytes = given.shared_bytes;
  properties.memory_bytes = given.memory_bytes;
  properties.cache_bytes = attribute(DeviceAttribute::L2CacheBytes);
  properties.features = {.arithmetic = {I32, I64, U32, U64, F16, Flex32, F32, F64},
                         .conversion = {F16},
                         .atomic_add = {I32, I64, U32, U64},
                         .asynchronous = true,
                         .graphs = true,
                         .host_memory = false};
  if (architecture.name.starts_with("gfx94") || architecture.name.starts_with("gfx95")) {
    properties.features.atomic_add = {I32, I64, U32, U64, Flex32, F32, F64};
  }
  return properties;
}

class HipDriver final : public GpuDriver {
public:
  HipDriver(DeviceHandle device, const Properties& given, const Architecture& architecture)
      : GpuDriver({api(), context_of_device(device)}, describe_device(device, given, architecture)),
        architecture_(architecture),
        max_cubes_(as_dim(given.max_cube_count)) {}

  targets::Code translate(ir::Module& module) override { return targets::hip::translate(module, architecture_); }

  targets::Code assemble(targets::Code code) override {
    code.text = Compiler::get().compile(code.text, architecture_.name);
    code.extension = "hsaco";
    return code;
  }

  std::unique_ptr<Program> load(const targets::Code& code) override {
    const OutsideCapture scope(context());
    ModuleHandle module = nullptr;
    api().check(api().load_module(&module, code.text.data()), "load a kernel");
    return std::make_unique<HipProgram>(context(), module, code, max_cubes_);
  }

private:
  Architecture architecture_;
  Dim3 max_cubes_;
};

unsigned count_devices() {
  // The runtime brings an LLVM of its own, which is slow to load and may clash with the cpu device's.
  if (!chosen_runtime() && !std::filesystem::exists("/dev/kfd") && !std::filesystem::exists("/dev/dxg")) {
    fail<DeviceError>("there is no /dev/kfd, so AMD's GPU driver is not running");
  }
  int count = 0;
  api().check(api().device_count(&count), "count devices");
  if (count == 0) fail<DeviceError>("the HIP runtime finds no GPU");
  Compiler::get();
  return static_cast<unsigned>(count);
}

std::unique_ptr<Driver> open_device(unsigned index) {
  const auto device = static_cast<DeviceHandle>(index);
  Properties given{};
  api().check(api().properties(&given, device), querying);
  // Code that names no feature after the colon runs with any.
  const std::string_view name = given.architecture.data();
  try {
    return std::make_unique<HipDriver>(device, given, targets::hip::parse_architecture(name.substr(0, name.find(':'))));
  } catch (const Error& error) {
    fail<DeviceError>("cannot use {}: {}", given.name.data(), error.what());
  }
}

}  // namespace
}  // namespace hip

Backend hip_backend() { return {"hip", true, hip::count_devices, hip::open_device}; }

}  // namespace cubist::backends
