// ops::matmul beside OpenBLAS on the CPU, and beside cuBLAS on CUDA. A row is named for its device, type, batch x m x n
// x k, and whether each factor is transposed (T) or not (N).
#include <fmt/core.h>

#include <cmath>
#include <random>
#include <thread>

#include "peers.hpp"

namespace cubist::bench {
namespace {

struct Shape {
  std::int64_t m, n, k;
  std::string order = "NN";
  DType type = DType::BF16;
  std::int64_t batch = 1;
  bool with_gelu = false;  ///< And a bias. The peer's are a second kernel.
};

AnyTensor random_matrices(const Queue& q, const Shape& shape, std::int64_t rows, std::int64_t columns, char order) {
  static std::uint64_t seed = 0;
  const Dims dense = order == 'T' ? Dims{shape.batch, columns, rows} : Dims{shape.batch, rows, columns};
  const AnyTensor values = ops::evaluate(q, cast(ops::uniform(DType::F32, dense, {++seed}, -1, 1), shape.type));
  return order == 'T' ? values.permuted({0, 2, 1}) : values;
}

/// Several calls, after a pause in which the other library's threads go to sleep.
std::function<double()> cpu_time(const std::function<void()>& work) {
  return [=] {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    return wall_time(work, static_cast<unsigned>(std::clamp(5e-3 / wall_time(work)(), 1.0, 1000.0)))();
  };
}

std::function<double()> timed(const Gpu* gpu, const std::function<void()>& work) {
  return gpu ? gpu->device_time(work) : cpu_time(work);
}

/// For a Contender's `check`. Sums are up to 2 sqrt(k).
std::string difference(const Queue& q, const AnyTensor& a, const AnyTensor& b, std::int64_t k) {
  const float worst = ops::read(q, cast<float>(ops::max(q, abs(cast<float>(a) - cast<float>(b)))))[0];
  const double allowed = std::sqrt(k) * (a.type() == DType::F32 ? 1e-4 : 0.04);
  return worst <= allowed ? "" : fmt::format("the two results differ by {}", worst);
}

/// Returns how many times faster than the peer it is, or 0 if the row is not wanted.
double compare(Bench& bench, const Queue& q, const Gpu* gpu, const Shape& shape, std::string_view group = "") {
  const auto& [m, n, k, order, type, batch, with_gelu] = shape;
  const std::string name = fmt::format("{} {}{} {}x{}x{}x{} {}{}", gpu ? "cuda" : "cpu", group, cubist::name(type),
                                       batch, m, n, k, order, with_gelu ? " gelu" : "");
  if (!bench.wants(name)) return 0;
  const AnyTensor a = random_matrices(q, shape, m, k, order[0]), b = random_matrices(q, shape, k, n, order[1]);
  const AnyTensor bias = random_matrices(q, shape, 1, n, 'N');
  const DType result = type == DType::E4M3 ? DType::BF16 : type;
  const AnyTensor ours = ops::zeros(q, result, {batch, m, n}), theirs = ops::zeros(q, result, {batch, m, n});
  ops::MatmulOptions options;
  if (with_gelu) options.epilogue = [&](const ops::Expression& sums) { return gelu(sums + bias); };

  const auto product = gpu ? cublas(*gpu, a, b, theirs) : openblas(a, b, theirs);
  const auto peer = [&] {
    product();
    if (with_gelu) ops::evaluate(q, gelu(theirs + bias), theirs);
  };
  const std::vector<double> seconds =
      bench.compare({name, 2e-9 * batch * m * n * k, "GFLOP/s", 5, gpu ? 0.02 : 0.3},
                    {{"cubist", timed(gpu, [&] { ops::matmul(q, a, b, options, ours); }), [] { return ""; }},
                     {gpu ? "cuBLAS" : "OpenBLAS", timed(gpu, peer), [&] { return difference(q, ours, theirs, k); }}});
  return seconds[1] / seconds[0];
}

/// One row times int4 weights, beside our own product with the same weights as bf16.
void compare_int4(Bench& bench, const Queue& q, const Gpu* gpu) {
  const Shape shape{1, 8192, 8192};
  const std::string name = fmt::format("{} int4 1x1x{}x{} NT", gpu ? "cuda" : "cpu", shape.n, shape.k);
  if (!bench.wants(name)) return;
  const AnyTensor a = random_matrices(q, shape, 1, shape.k, 'N');
  const ops::Quantized codes =
      ops::quantize(q, ops::uniform({shape.n, shape.k}, {}, -1, 1), {ops::Code::Int4, 128, DType::F16});
  const AnyTensor b = ops::dequantize(q, codes, shape.type).permuted({1, 0});
  const AnyTensor narrow = ops::zeros(q, shape.type, {1, 1, shape.n}), wide = ops::zeros(q, shape.type, narrow.shape());
  bench.compare({name, 2e-9 * shape.n * shape.k, "GFLOP/s", 5, 0.1},
                {{"cubist", timed(gpu, [&] { ops::linear(q, a, codes, {}, narrow); }), [] { return ""; }},
                 {"cubist, bf16", timed(gpu, [&] { ops::matmul(q, a, b, {}, wide); }),
                  [&] { return difference(q, narrow, wide, shape.k); }}});
}

/// Thirty shapes that are new at each run, with extents drawn evenly in their logarithms.
void compare_drawn(Bench& bench, const Gpu& gpu, std::string_view group, double low, double high, bool is_odd) {
  std::mt19937 engine{std::random_device()()};
  const auto extent = [&] {
    const auto drawn = std::llround(low * std::pow(high / low, std::uniform_real_distribution()(engine)));
    return is_odd ? drawn | 1 : drawn / 8 * 8;
  };
  std::vector<double> ratios;
  for (std::size_t i = 0; i < 30; ++i) {
    const Shape shape{extent(), extent(), extent(), std::array{"NN", "NT", "TN", "TT"}[i % 4]};
    if (const double ratio = compare(bench, gpu.queue, &gpu, shape, group); ratio > 0) ratios.push_back(ratio);
  }
  if (ratios.empty()) return;
  double logs = 0;
  for (const double ratio : ratios) logs += std::log(ratio);
  fmt::print("{}shapes: geometric mean {:.2f}x, least {:.2f}x\n", group,
             std::exp(logs / static_cast<double>(ratios.size())), std::ranges::min(ratios));
}

void cpu_rows(Bench& bench) {
  const Queue q(Device::open("cpu"));
  for (Shape shape : std::initializer_list<Shape>{{1024, 1024, 1024},
                                                  {1024, 1024, 1024, "NT"},
                                                  {1024, 1024, 1024, "TN"},
                                                  {1025, 1023, 1027},
                                                  {2048, 2048, 2048},
                                                  {256, 256, 256},
                                                  {64, 64, 64},
                                                  {4096, 4096, 64},
                                                  {64, 64, 65536},
                                                  {16, 4096, 4096},
                                                  {16, 4096, 4096, "NT"},
                                                  {4, 4096, 4096},
                                                  {4, 4096, 4096, "NT"},
                                                  {1, 8192, 8192},
                                                  {1, 8192, 8192, "NT"},
                                                  {1, 768, 3072},
                                                  {1, 3072, 768, "NT"},
                                                  {1, 50257, 768, "NT"},
                                                  {.m = 32, .n = 32, .k = 32, .batch = 1024}}) {
    shape.type = DType::F32;
    compare(bench, q, nullptr, shape);
  }
  compare_int4(bench, q, nullptr);
}

void cuda_rows(Bench& bench) {
  const Gpu gpu;
  for (const Shape& shape : std::initializer_list<Shape>{{4096, 4096, 4096, "NN", DType::F32},
                                                         {1, 8192, 8192},
                                                         {1, 8192, 8192, "NT"},
                                                         {8192, 8192, 8192},
                                                         {4096, 4096, 4096},
                                                         {2048, 2048, 2048},
                                                         {1024, 1024, 1024},
                                                         {4097, 4095, 4099},
                                                         {4096, 50257, 768},
                                                         {16, 14336, 4096},
                                                         {128, 128, 65536},
                                                         {.m = 32, .n = 32, .k = 32, .batch = 16384},
                                                         {.m = 16384, .n = 4096, .k = 1024, .with_gelu = true},
                                                         {8192, 8192, 8192, "NT", DType::E4M3}}) {
    compare(bench, gpu.queue, &gpu, shape);
  }
  compare_int4(bench, gpu.queue, &gpu);
  compare_drawn(bench, gpu, "aligned ", 8, 16384, false);
  compare_drawn(bench, gpu, "odd ", 1025, 8191, true);
}

}  // namespace
}  // namespace cubist::bench

int main(int argc, char** argv) {
  using namespace cubist;
  bench::Bench bench(argc, argv);
  return bench.run([&] {
    bench::cpu_rows(bench);
    const auto is_cuda = [](const DeviceListing& device) {
      return device.name == "cuda:0" && device.unavailable.empty();
    };
    if (std::ranges::any_of(Device::list(), is_cuda)) return bench::cuda_rows(bench);
    bench::Bench::skip("cuBLAS", "there is no CUDA device");
  });
}
