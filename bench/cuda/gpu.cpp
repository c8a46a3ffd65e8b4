#include "gpu.hpp"

#include <cmath>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "support/fail.hpp"
#include "support/shared_library.hpp"

namespace cubist::bench {

std::string read_peer(const std::string& name) {
  const auto path = std::filesystem::read_symlink("/proc/self/exe").parent_path() / "cuda_peers" / name;
  std::ostringstream contents;
  if (!(contents << std::ifstream(path, std::ios::binary).rdbuf())) fail("cannot read {}", path.string());
  return contents.str();
}

Gpu::Gpu() {
  const SharedLibrary library("the NVIDIA driver", std::array{std::string("libcuda.so.1")});
  cuda::Result (*create)(void** event, unsigned flags) = nullptr;
  library.bind(create, "cuEventCreate");
  library.bind(record_, "cuEventRecord");
  library.bind(elapsed_, "cuEventElapsedTime");
  cuda::check(cuda::api().stream_context(stream, &context), "find the queue's context");
  const cuda::ContextScope scope(cuda::api(), context);
  for (void** event : {&start_, &end_}) cuda::check(create(event, 0), "create an event");
}

std::function<double()> Gpu::device_time(std::function<void()> work) const {
  return [this, work = std::move(work)] {
    const cuda::ContextScope scope(cuda::api(), context);
    queue.fill(cache_filler_, 0);  // This also keeps the device busy while the work is enqueued.
    cuda::check(record_(start_, stream), "record an event");
    work();
    cuda::check(record_(end_, stream), "record an event");
    queue.wait();
    float milliseconds = 0;
    cuda::check(elapsed_(&milliseconds, start_, end_), "time events");
    return milliseconds * 1e-3;
  };
}

Peer::Peer(const Gpu& gpu, const std::string& image, const std::string& name) : gpu_(gpu) {
  const cuda::ContextScope scope(api_, gpu.context);
  cuda::check(api_.load_module(&module_, image.c_str(), 0, nullptr, nullptr), "load a peer");
  cuda::check(api_.module_function(&function_, module_, name.c_str()), "load a peer");
}

Peer::~Peer() {
  const cuda::ContextScope scope(api_, gpu_.context);
  api_.unload_module(module_);
}

std::vector<float> host_gelu(std::vector<float> values) {
  for (float& x : values) x = static_cast<float>(x * (std::erf(x / std::sqrt(2.0)) + 1) / 2);
  return values;
}

std::vector<float> host_product(std::span<const float> a, std::span<const float> b, std::size_t n, std::size_t first,
                                std::size_t count) {
  const std::size_t k = b.size() / n;
  std::vector<float> product;
  for (std::size_t at = first; at < first + count; ++at) {
    double sum = 0;
    for (std::size_t i = 0; i < k; ++i) sum += double{a[at / n * k + i]} * b[i * n + at % n];
    product.push_back(static_cast<float>(sum));
  }
  return product;
}

}  // namespace cubist::bench
