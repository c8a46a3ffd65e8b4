// The tile layer's example matmul beside cuBLAS, on the same random bf16 matrices.
#include <fmt/core.h>

#include "harness/harness.hpp"
#include "matmul.hpp"
#include "matmul/peers.hpp"

namespace cubist::bench {
namespace {

void scatter(Slice<bf16> out, U32 seed) {
  U32 bits = (cast<unsigned>(absolute_pos()) + seed) * 0x9e3779b1U;
  for (int round = 0; round < 2; ++round) bits = (bits ^ bits >> 15) * 0x85ebca6bU;
  out[absolute_pos()] = cast<bf16>(cast<float>(bits >> 8) / (1 << 23) - 1);
}

/// Counts the elements that are further apart than rounding explains.
void count_differences(Slice<const bf16> a, Slice<const bf16> b, Slice<unsigned> count) {
  const F32 expected = cast<float>(b[absolute_pos()]);
  if_ (!(abs(cast<float>(a[absolute_pos()]) - expected) <= abs(expected) / 64 + 0.25F)) atomic_add(count, 0, 1);
}

void compare_products(Bench& bench) {
  const Gpu gpu;
  const Queue& queue = gpu.queue;
  const auto random_matrix = [&](std::size_t rows, std::size_t columns, unsigned seed) {
    const Buffer<bf16> buffer = queue.empty<bf16>(rows * columns);
    launch<scatter>(queue, cover(buffer.size()), buffer, seed << 29);
    return Tensor<bf16>(buffer, {rows, columns});
  };
  using Shape = std::array<std::size_t, 3>;
  for (const auto [m, n, k] : {Shape{2048, 2048, 2048}, Shape{4096, 4096, 4096}, Shape{8192, 8192, 8192},
                               Shape{16384, 4096, 1024}, Shape{5000, 3000, 7000}, Shape{1024, 1024, 1024}}) {
    const std::string name = fmt::format("bf16 matmul {} x {} x {}", m, n, k);
    if (!bench.wants(name)) continue;
    const Tensor<bf16> a = random_matrix(m, k, 0);
    const Tensor<bf16> b = random_matrix(k, n, 1);
    const Tensor<bf16> ours = random_matrix(m, n, 2);
    const Tensor<bf16> theirs = random_matrix(m, n, 3);
    const auto timed = [&](const std::function<void()>& work) {
      return [&queue, work] { return benchmark(queue, work, 0.005).median; };
    };
    const auto differences = [&] {
      const Buffer<unsigned> count = queue.zeros<unsigned>(1);
      launch<count_differences>(queue, cover(m * n), ours.buffer(), theirs.buffer(), count);
      const unsigned found = queue.read(count).front();
      return found == 0 ? std::string() : fmt::format("{} elements differ from cuBLAS's", found);
    };
    const auto peer = cublas(gpu, a.reshaped({1, m, k}), b.reshaped({1, k, n}), theirs.reshaped({1, m, n}));
    peer();
    bench.compare({name, 2e-12 * static_cast<double>(m * n * k), "TFLOP/s", 5, 0.25},
                  {{"cubist", timed([&] { examples::matmul(queue, a, b, ours); }), differences},
                   {"cuBLAS", timed(peer), differences}});
  }
}

}  // namespace
}  // namespace cubist::bench

int main(int argc, char** argv) {
  using namespace cubist;
  bench::Bench bench(argc, argv);
  return bench.run([&] {
    const Queue queue;
    if (!queue.device().properties().features.warpgroups) {
      return bench::Bench::skip("bf16 matmul", queue.device().name() + " lacks the feature `warpgroups`");
    }
    bench::compare_products(bench);
  });
}
