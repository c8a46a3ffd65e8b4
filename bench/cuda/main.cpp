// cubist on an NVIDIA GPU, beside the same algorithms in CUDA C++.
#include <fmt/core.h>

#include <cstdlib>

#include "gpu.hpp"

int main(int argc, char** argv) {
  using namespace cubist::bench;
  setenv("CUDA_CACHE_DISABLE", "1", /*overwrite=*/1);  // For both the driver and NVRTC.
  Bench bench(argc, argv);
  return bench.run([&] {
    const Gpu gpu;
    fmt::print("{}\n", gpu.queue.device().properties().description);
    run_kernel_rows(bench, gpu);
    run_latency_rows(bench, gpu);
  });
}
