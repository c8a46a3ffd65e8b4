#include "backends/backend.hpp"

#include <array>

#include "backends/cuda/api.hpp"
#include "backends/cuda/tensor_maps.hpp"
#include "backends/cuda_like/driver.hpp"
#include "support/fail.hpp"
#include "targets/ptx/matrix.hpp"

namespace cubist::backends {
namespace cuda {
namespace {

DeviceFeatures features_of(targets::ptx::Architecture architecture) {
  using enum DType;
  DeviceFeatures features{.arithmetic = {I16, I32, I64, U16, U32, U64, F16, Flex32, F32, F64},
                          .conversion = {F16},
                          .atomic_add = {I32, I64, U32, U64, F16, Flex32, F32, F64},
                          .inline_ptx = true,
                          .asynchronous = true,
                          .graphs = true,
                          .host_memory = false};
  if (architecture.number >= 80) features.conversion = {F16, BF16, TF32};
  if (architecture.number >= 89) features.conversion = {F16, BF16, TF32, E4M3, E5M2};
  if (architecture.number >= 90) {
    features.arithmetic.insert(BF16);
    features.atomic_add.insert(BF16);
  }
  features.async_copies = architecture.number >= 80;
  features.tensor_maps = features.clusters = architecture.number >= 90;
  features.warpgroups = architecture.number == 90;
  for (const auto& [type, since] : {std::pair{F16, 80U},
                                    {BF16, 80},
                                    {TF32, 80},
                                    {I8, 80},
                                    {U8, 80},
                                    {E4M3, 89},
                                    {E5M2, 89},
                                    {F64, 90},
                                    {E3M2, 120},
                                    {E2M3, 120},
                                    {E2M1, 120}}) {
    if (architecture.number >= since && (since < 120 || architecture.specific)) features.matrix.insert(type);
  }
  return features;
}

unsigned read_attribute(DeviceHandle device, DeviceAttribute which) {
  int value = 0;
  check(api().device_attribute(&value, which, device), querying);
  return static_cast<unsigned>(value);
}

DeviceProperties read_properties(DeviceHandle device, targets::ptx::Architecture architecture) {
  using enum DeviceAttribute;
  const auto attribute = [&](DeviceAttribute which) { return read_attribute(device, which); };
  DeviceProperties properties;
  std::array<char, 256> name{};
  check(api().device_name(name.data(), name.size() - 1, device), querying);
  check(api().device_memory(&properties.memory_bytes, device), querying);
  properties.description = name.data();
  properties.target = "ptx:" + targets::ptx::Architecture{architecture.number}.name();
  properties.is_gpu = true;
  properties.processors = attribute(MultiprocessorCount);
  properties.max_units = attribute(MaxThreadsPerBlock);
  properties.max_cube_dim = {attribute(MaxBlockDimX), attribute(MaxBlockDimY), attribute(MaxBlockDimZ)};
  properties.max_cube_count = {attribute(MaxGridDimX), attribute(MaxGridDimY), attribute(MaxGridDimZ)};
  properties.max_shared_bytes = attribute(MaxSharedMemoryPerBlockOptIn);
  properties.cache_bytes = attribute(L2CacheBytes);
  properties.features = features_of(architecture);
  return properties;
}

ModuleHandle compile(const std::string& ptx) {
  std::array<char, 4096> log{};
  std::array options{JitOption::ErrorLog, JitOption::ErrorLogBytes, JitOption::GenerateLineInfo};
  std::array<void*, 3> values{log.data(), as_pointer(log.size() - 1), as_pointer(1)};
  ModuleHandle module = nullptr;
  const Result result = api().load_module(&module, ptx.c_str(), options.size(), options.data(), values.data());
  if (result == Result::InvalidPtx) {
    fail<DeviceError>("the NVIDIA driver refused the kernel's PTX, which CUBIST_DUMP=DIR saves:\n{}", log.data());
  }
  check(result, "load a kernel");
  return module;
}

class CudaDriver final : public GpuDriver {
public:
  CudaDriver(ContextHandle handle, DeviceProperties properties, targets::ptx::Architecture architecture)
      : GpuDriver({api(), handle}, std::move(properties)), architecture_(architecture) {}

  targets::Code translate(ir::Module& module) override {
    const bool specific = architecture_.specific && targets::ptx::gains_from_specific(module, architecture_.number);
    return targets::ptx::translate(module, {architecture_.number, specific});
  }

  std::unique_ptr<Program> load(const targets::Code& code) override {
    const OutsideCapture scope(context());
    auto program = make_program(context(), compile(code.text), code);
    if (code.scratch_bytes > 0) {
      check(api().set_function_attribute(program->function(), FunctionAttribute::MaxDynamicSharedBytes,
                                         static_cast<int>(code.scratch_bytes)),
            fmt::format("give a kernel {} bytes of shared memory", code.scratch_bytes));
    }
    return program;
  }

private:
  targets::ptx::Architecture architecture_;
};

unsigned count_devices() {
  int count = 0;
  check(api().device_count(&count), "count devices");
  if (count == 0) fail<DeviceError>("the NVIDIA driver finds no GPU");
  return static_cast<unsigned>(count);
}

/// Works in the device's primary context, which the CUDA runtime and the libraries on it use too.
std::unique_ptr<Driver> open_device(unsigned index) {
  DeviceHandle device = 0;
  check(api().device(&device, static_cast<int>(index)), querying);
  const unsigned major = read_attribute(device, DeviceAttribute::ComputeCapabilityMajor);
  const unsigned minor = read_attribute(device, DeviceAttribute::ComputeCapabilityMinor);
  auto architecture = targets::ptx::architecture_for(major, minor);
  architecture.specific = major >= 9 && architecture.number == major * 10 + minor;
  DeviceProperties properties = read_properties(device, architecture);
  ContextHandle context = nullptr;
  check(api().retain_primary_context(&context, device), "open the device");
  return std::make_unique<CudaDriver>(context, std::move(properties), architecture);
}

}  // namespace
}  // namespace cuda

Backend cuda_backend() { return {"cuda", true, cuda::count_devices, cuda::open_device}; }

}  // namespace cubist::backends
