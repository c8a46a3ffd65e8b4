#include "backends/backend.hpp"

#include <array>

#include "backends/cuda/api.hpp"
#include "backends/cuda/graph.hpp"
#include "backends/cuda/program.hpp"
#include "backends/cuda/stream.hpp"
#include "support/fail.hpp"
#include "targets/ptx/ptx.hpp"

namespace cubist::backends {
namespace cuda {
namespace {

constexpr std::string_view querying = "query a device";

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
  return features;
}

/// Works in the device's primary context, which the CUDA runtime and the libraries on it use too.
class CudaDriver final : public Driver {
public:
  explicit CudaDriver(unsigned index) {
    check(api().device(&device_, static_cast<int>(index)), querying);
    architecture_ = targets::ptx::architecture_for(attribute(DeviceAttribute::ComputeCapabilityMajor),
                                                   attribute(DeviceAttribute::ComputeCapabilityMinor));
    read_properties();
    check(api().retain_primary_context(&context_, device_), "open the device");
  }

  const DeviceProperties& properties() const override { return properties_; }

  targets::Code translate(ir::Module& module) override { return targets::ptx::translate(module, architecture_); }

  std::unique_ptr<Program> load(const targets::Code& code) override {
    return std::make_unique<CudaProgram>(context_, code);
  }

  /// PTX does not depend on the driver, but the driver is what has been seen to accept it.
  std::string version() const override {
    int number = 0;
    check(api().driver_version(&number), querying);
    return fmt::format("CUDA {}", number);
  }

  Address allocate(std::size_t bytes) override {
    const OutsideCapture scope(context_);
    DevicePointer pointer = 0;
    const Result result = api().allocate(&pointer, bytes);
    if (result != Result::Success) {
      fail_with(result, fmt::format("allocate {} bytes on a device with {}", bytes, properties_.memory_bytes));
    }
    return pointer;
  }

  /// Any stream may still use the memory. A fault in that work stays with the context, and its queue reports it.
  void release(Address address) noexcept override {
    const OutsideCapture scope(context_);
    finish_all_work();
    api().free(address);
  }

  void adopt(Address address, std::size_t bytes) override {
    const ContextScope scope(api(), context_);
    const auto query = [&](PointerAttribute attribute) {
      std::uint64_t value = 0;
      return api().pointer_attribute(&value, attribute, address) == Result::Success ? value : 0;
    };
    if (query(PointerAttribute::AddressOnDevice) != address) {
      fail("cannot borrow the memory at {:#x}: it is not memory that {} can reach", address, properties_.description);
    }
    const std::uint64_t room = query(PointerAttribute::RangeStart) + query(PointerAttribute::RangeSize) - address;
    if (bytes > room) fail("cannot borrow {} bytes at {:#x}: the allocation ends after {}", bytes, address, room);
  }

  std::shared_ptr<void> allocate_pinned(std::size_t bytes) override {
    const OutsideCapture scope(context_);
    void* memory = nullptr;
    check(api().allocate_pinned(&memory, bytes, pinned_for_all_contexts),
          fmt::format("pin {} bytes of host memory", bytes));
    return {memory, [context = context_](void* block) {
              const OutsideCapture freeing(context);
              api().free_pinned(block);
            }};
  }

  bool is_pinned(const void* memory) const override {
    const ContextScope scope(api(), context_);
    return cuda::is_pinned(memory);
  }

  void record_graph(std::unique_ptr<Graph>& graph, FunctionRef<void(Stream&)> work) override {
    if (!graph) graph = std::make_unique<CudaGraph>(context_);
    static_cast<CudaGraph&>(*graph).record(work);
  }

  std::unique_ptr<Stream> create_stream() override { return cuda::create_stream(context_); }

  std::unique_ptr<Stream> borrow_stream(void* native) override {
    return cuda::borrow_stream(context_, static_cast<StreamHandle>(native));
  }

private:
  unsigned attribute(DeviceAttribute which) const {
    int value = 0;
    check(api().device_attribute(&value, which, device_), querying);
    return static_cast<unsigned>(value);
  }

  void read_properties() {
    using enum DeviceAttribute;
    std::array<char, 256> name{};
    check(api().device_name(name.data(), name.size() - 1, device_), querying);
    check(api().device_memory(&properties_.memory_bytes, device_), querying);
    properties_.description = name.data();
    properties_.target = "ptx:" + architecture_.name();
    properties_.is_gpu = true;
    properties_.processors = attribute(MultiprocessorCount);
    properties_.max_units = attribute(MaxThreadsPerBlock);
    properties_.max_cube_dim = {attribute(MaxBlockDimX), attribute(MaxBlockDimY), attribute(MaxBlockDimZ)};
    properties_.max_cube_count = {attribute(MaxGridDimX), attribute(MaxGridDimY), attribute(MaxGridDimZ)};
    properties_.max_shared_bytes = attribute(MaxSharedMemoryPerBlockOptIn);
    properties_.cache_bytes = attribute(L2CacheBytes);
    properties_.features = features_of(architecture_);
  }

  DeviceHandle device_ = 0;
  ContextHandle context_ = nullptr;
  targets::ptx::Architecture architecture_;
  DeviceProperties properties_;
};

unsigned count_devices() {
  int count = 0;
  check(api().device_count(&count), "count devices");
  if (count == 0) fail<DeviceError>("the NVIDIA driver finds no GPU");
  return static_cast<unsigned>(count);
}

std::unique_ptr<Driver> open_device(unsigned index) { return std::make_unique<CudaDriver>(index); }

}  // namespace
}  // namespace cuda

Backend cuda_backend() { return {"cuda", true, cuda::count_devices, cuda::open_device}; }

}  // namespace cubist::backends
