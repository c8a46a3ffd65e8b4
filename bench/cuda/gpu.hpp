// What the CUDA benchmarks share: timing on the device, and kernels from NVIDIA's compilers.
#pragma once

#include <array>
#include <functional>
#include <string>

#include <cubist/cubist.hpp>

#include "backends/cuda/api.hpp"
#include "harness/harness.hpp"
#include "ir/module.hpp"

namespace cubist::bench {

namespace cuda = backends::cuda;

/// The file of that name in the folder of peers beside the program.
std::string read_peer(const std::string& name);

class Gpu {
public:
  Gpu();

  /// A Contender's `run` that empties the L2 cache and times `work` with events on the queue.
  std::function<double()> device_time(std::function<void()> work) const;

  const Queue queue{Device::open("cuda")};
  const cuda::StreamHandle stream = static_cast<cuda::StreamHandle>(queue.native());
  cuda::ContextHandle context = nullptr;

private:
  Buffer<std::uint8_t> cache_filler_ = queue.empty<std::uint8_t>(std::size_t{256} << 20);
  void* start_ = nullptr;
  void* end_ = nullptr;
  cuda::Result (*record_)(void* event, cuda::StreamHandle) = nullptr;
  cuda::Result (*elapsed_)(float* milliseconds, void* start, void* end) = nullptr;
};

/// A kernel that cubist did not load.
class Peer {
public:
  /// `image` is machine code or PTX.
  Peer(const Gpu& gpu, const std::string& image, const std::string& name);
  /// The kernel that nvcc built from the source of the same name.
  Peer(const Gpu& gpu, const std::string& name) : Peer(gpu, read_peer(name + ".cubin"), name) {}
  Peer(const Peer&) = delete;
  Peer& operator=(const Peer&) = delete;
  ~Peer();

  /// The arguments must have the sizes of the kernel's parameters, and the context must be current.
  template <class... Args>
  void launch(const Grid& grid, Args... arguments) const {
    std::array<void*, sizeof...(Args)> pointers{&arguments...};
    const auto narrow = [](std::int64_t extent) { return static_cast<unsigned>(extent); };
    cuda::check(api_.launch(function_, narrow(grid.cubes.x), narrow(grid.cubes.y), 1, narrow(grid.units.x),
                            narrow(grid.units.y), 1, 0, gpu_.stream, pointers.data(), nullptr),
                "launch a peer");
  }

private:
  const cuda::CudaApi& api_ = cuda::api();
  const Gpu& gpu_;
  cuda::ModuleHandle module_ = nullptr;
  cuda::FunctionHandle function_ = nullptr;
};

/// Traces a kernel as an aligned launch would, but compiles nothing.
template <class... Params>
void trace(ir::Module& module, const Device& device, Dim3 units, void (*kernel)(Params...),
           const std::type_identity_t<Params>&... arguments) {
  module.facts = {.units = units, .aligned = true};
  const auto run = [&](auto&... copies) {
    lang::Leaves parameters;
    (parameters.add(copies), ...);
    lang::bind_kernel_parameters(parameters);
    kernel(copies...);
  };
  lang::trace_kernel(module, device.properties(), "benchmark", [&] { lang::with_copies(run, arguments...); });
}

std::vector<float> host_gelu(std::vector<float> values);
/// The elements of the product of `a` and `b` (k x n) from position `first` on.
std::vector<float> host_product(std::span<const float> a, std::span<const float> b, std::size_t n, std::size_t first,
                                std::size_t count);

void run_kernel_rows(Bench& bench, const Gpu& gpu);
void run_latency_rows(Bench& bench, const Gpu& gpu);

}  // namespace cubist::bench
