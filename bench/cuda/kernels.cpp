// The speed of compiled kernels.
#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "gelu.hpp"
#include "gpu.hpp"
#include "ir/evaluate.hpp"
#include "mandelbrot.hpp"
#include "nbody.hpp"
#include "passes/passes.hpp"
#include "reduce.hpp"
#include "runtime/queue_state.hpp"
#include "sgemm.hpp"
#include "targets/ptx/ptx.hpp"

namespace cubist::bench {
namespace {

using Floats = std::vector<float>;
/// The right values of `count` elements of the output, from `first` on.
using Expected = std::function<Floats(std::size_t first, std::size_t count)>;

constexpr unsigned polynomial_steps = 1024;

/// Horner's rule, many times over, so that arithmetic is all the work.
void polynomial(Slice<Vec<f16>> values) {
  auto i = absolute_pos();
  Vec<f16> x = values[i];
  Vec<f16> y = x;
  for ([[maybe_unused]] auto step : range(polynomial_steps / 16)) {
    for (unsigned k = 1; k <= 16; ++k) y = fma(y, x, splat<f16>(1.0 / k, x.width()));
  }
  values[i] = y;
}

float host_polynomial(float value) {
  const auto half = [](double x) { return ir::encode_float(DType::F16, x); };
  std::uint64_t y = half(value);
  for (unsigned step = 0; step < polynomial_steps; ++step) {
    y = ir::evaluate(ir::Opcode::Fma, DType::F16, DType::F16, {y, half(value), half(1.0 / (step % 16 + 1))});
  }
  return static_cast<float>(ir::decode_float(DType::F16, y));
}

unsigned host_steps(std::size_t pixel, unsigned side, unsigned limit) {
  const std::size_t row = pixel / side;
  const double re = static_cast<double>(pixel % side) * 3 / side - 2;
  const double im = static_cast<double>(row) * 3 / side - 1.5;
  double x = 0;
  double y = 0;
  for (unsigned n = 0; n < limit; ++n) {
    y = 2 * std::exchange(x, x * x - y * y + re) * y + im;
    if (x * x + y * y > 4) return n;
  }
  return limit;
}

float host_pull(const Floats& bodies, std::size_t body, std::size_t axis) {
  double pull = 0;
  for (std::size_t other = 0; other < bodies.size(); other += 4) {
    const auto gap = [&](std::size_t along) { return double{bodies[other + along]} - bodies[4 * body + along]; };
    const double square = examples::softening + gap(0) * gap(0) + gap(1) * gap(1) + gap(2) * gap(2);
    pull += gap(axis) * bodies[other + 3] / (square * std::sqrt(square));
  }
  return static_cast<float>(pull);
}

class Rows {
public:
  Rows(Bench& bench, const Gpu& gpu) : bench_(bench), gpu_(gpu), queue_(gpu.queue) {}

  void gelu(std::size_t n, unsigned width) {
    const Row row{fmt::format("gelu {} x{}", n, width), 8e-9 * static_cast<double>(n), "GB/s"};
    if (!bench_.wants(row.name)) return;
    const auto in = random_buffer(n);
    const auto out = queue_.empty<float>(n);
    const Peer peer(gpu_, width == 1 ? "gelu" : "gelu_vectors");
    const Grid grid = cover(n / width);
    const auto ours = [&] {
      if (width == 1) return launch<examples::gelu_kernel<float>>(queue_, grid, in, out);
      launch<examples::gelu_kernel<Vec<float>>>(queue_, grid, vectorized(in, width), vectorized(out, width));
    };
    const auto theirs = [&] { peer.launch(grid, in.native(), out.native(), static_cast<int>(n / width)); };
    const auto check =
        checker(out, 1 << 16, 1e-6, [&](auto first, auto count) { return host_gelu(input(first, count)); });
    bench_.compare(row,
                   {{"cubist", gpu_.device_time(ours), check}, {"nvcc", gpu_.device_time(theirs), check}, copy(in, n)});
  }

  void sum(std::size_t n, bool tree) {
    const Row row{fmt::format("{} {}", tree ? "tree sum" : "sum", n), 4e-9 * static_cast<double>(n), "GB/s"};
    if (!bench_.wants(row.name)) return;
    const std::size_t per_cube = tree ? 256 : 256 * 8 * 4;
    const Grid grid{(n + per_cube - 1) / per_cube, 256};
    const auto in = random_buffer(n);
    const auto sums = queue_.empty<float>(grid.cubes.x);
    const Peer peer(gpu_, tree ? "tree_sum" : "vector_sum");
    const auto ours = [&] {
      if (tree) return launch<examples::tree_sum>(queue_, grid, in, sums);
      launch<examples::vector_sum_kernel>(queue_, grid, vectorized(in, 4), sums, 8);
    };
    const auto theirs = [&] { peer.launch(grid, in.native(), sums.native(), static_cast<int>(tree ? n : n / 4)); };
    const auto check = checker(sums, 64, 1e-4, [&](std::size_t first, std::size_t count) {
      Floats totals;
      for (std::size_t start = first * per_cube; totals.size() < count; start += per_cube) {
        const Floats values = input(start, std::min(per_cube, n - start));
        totals.push_back(static_cast<float>(std::accumulate(values.begin(), values.end(), 0.0)));
      }
      return totals;
    });
    bench_.compare(
        row, {{"cubist", gpu_.device_time(ours), check}, {"nvcc", gpu_.device_time(theirs), check}, copy(in, n / 2)});
  }

  void sgemm(int m, int n, int k) {
    const Row row{fmt::format("tiled sgemm {}x{}x{}", m, n, k), 2e-12 * m * n * k, "TFLOP/s"};
    if (!bench_.wants(row.name)) return;
    const Floats host_a = random_floats(std::size_t{1} * m * k, -1, 1, 1);
    const Floats host_b = random_floats(std::size_t{1} * k * n, -1, 1, 2);
    const auto a = queue_.upload(host_a);
    const auto b = queue_.upload(host_b);
    const auto c = queue_.empty<float>(std::size_t{1} * m * n);
    const Peer peer(gpu_, "sgemm");
    const Grid grid = examples::sgemm_grid(m, n);
    const auto ours = [&] { launch<examples::tiled_sgemm>(queue_, grid, a, b, c, m, n, k); };
    const auto theirs = [&] { peer.launch(grid, a.native(), b.native(), c.native(), m, n, k); };
    const auto check =
        checker(c, n, 2e-4, [&](auto first, auto count) { return host_product(host_a, host_b, n, first, count); });
    bench_.compare(row, {{"cubist", gpu_.device_time(ours), check}, {"nvcc", gpu_.device_time(theirs), check}});
  }

  void mandelbrot(unsigned side, unsigned limit) {
    const Row row{fmt::format("Mandelbrot {}^2, {} steps", side, limit)};
    if (!bench_.wants(row.name)) return;
    const auto steps = queue_.empty<unsigned>(std::size_t{side} * side);
    const Peer peer(gpu_, "mandelbrot");
    const auto ours = [&] { launch<examples::mandelbrot>(queue_, cover(steps.size()), steps, side, limit); };
    const auto theirs = [&] { peer.launch(cover(steps.size()), steps.native(), side * side, side, limit); };
    // Pixels on the edge of the set depend on each rounding.
    const auto check = [&] {
      const std::vector<unsigned> got = queue_.read(steps);
      queue_.fill(steps, ~0U);
      constexpr std::size_t stride = 997;
      std::size_t wrong = 0;
      for (std::size_t i = 0; i < got.size(); i += stride) wrong += got[i] != host_steps(i, side, limit) ? 1 : 0;
      return wrong * 100 <= got.size() / stride ? std::string() : fmt::format("{} sampled pixels differ", wrong);
    };
    bench_.compare(row, {{"cubist", gpu_.device_time(ours), check}, {"nvcc", gpu_.device_time(theirs), check}});
  }

  void gravity(int n) {
    const Row row{fmt::format("n-body {}", n), 1e-9 * n * n, "G pairs/s"};
    if (!bench_.wants(row.name)) return;
    const Floats host = random_floats(std::size_t{4} * n, 0, 10);
    const auto in = queue_.upload(host);
    const auto out = queue_.empty<float>(std::size_t{3} * n);
    const Buffer<examples::Body<float>> bodies(in.memory());
    const Buffer<examples::Pull<float>> pulls(out.memory());
    const Peer peer(gpu_, "gravity");
    const auto ours = [&] { launch<examples::gravity>(queue_, cover(n), bodies, pulls); };
    const auto theirs = [&] { peer.launch(cover(n), in.native(), out.native(), n); };
    const auto check = checker(out, 12, 5e-3, [&](std::size_t first, std::size_t count) {
      Floats expected;
      for (std::size_t i = first; i < first + count; ++i) expected.push_back(host_pull(host, i / 3, i % 3));
      return expected;
    });
    bench_.compare(row, {{"cubist", gpu_.device_time(ours), check}, {"nvcc", gpu_.device_time(theirs), check}});
  }

  void packing(unsigned width) {
    constexpr std::size_t n = std::size_t{1} << 24;
    const Row row{fmt::format("f16 polynomial x{}", width), 2e-12 * n * polynomial_steps, "TFLOP/s"};
    if (!bench_.wants(row.name)) return;
    const Floats host = random_floats(n, -0.99F, 0.99F);
    const auto start = queue_.upload(std::vector<f16>(host.begin(), host.end()));
    const auto values = queue_.empty<f16>(n);
    const Grid grid = cover(n / width);
    const auto contender = [&](const char* name, bool pack) {
      ir::Module module;
      trace(module, queue_.device(), grid.units, polynomial, vectorized(values, width));
      passes::define(module);
      const auto architecture = targets::ptx::parse_architecture(queue_.device().properties().target.substr(4));
      const std::shared_ptr program =
          queue_.device().state().driver->load(targets::ptx::translate(module, architecture, {.pack = pack}));
      const auto timed = gpu_.device_time([&, program] {
        queue_.state().stream.launch(*program, grid.cubes,
                                     std::array<std::uint64_t, 2>{values.memory().address, n / width});
      });
      const auto run = [&, timed] {
        queue_.copy(start, values);
        return timed();
      };
      const auto check = [&] {
        const std::vector<f16> got = queue_.read(values.slice(n - 256, 256));
        Floats expected(host.end() - 256, host.end());
        std::transform(expected.begin(), expected.end(), expected.begin(), host_polynomial);
        return bench::mismatch(Floats(got.begin(), got.end()), expected, 0);
      };
      return Contender{name, run, check};
    };
    bench_.compare(row, {contender("cubist", true), contender("without packing", false)});
  }

private:
  /// Large inputs repeat one run of random numbers, whose length is odd.
  Buffer<float> random_buffer(std::size_t n) const {
    const auto buffer = queue_.empty<float>(n);
    const std::size_t period = std::min(n, random_.size());
    queue_.write(buffer.slice(0, period), std::span(random_).first(period));
    for (std::size_t done = period; done < n; done *= 2) {
      const std::size_t count = std::min(done, n - done);
      queue_.copy(buffer.slice(0, count), buffer.slice(done, count));
    }
    return buffer;
  }

  Floats input(std::size_t first, std::size_t count) const {
    Floats values(count);
    for (std::size_t i = 0; i < count; ++i) values[i] = random_[(first + i) % random_.size()];
    return values;
  }

  /// Checks a window at the start, the middle and the end of the output, and then poisons it for the next contender.
  std::function<std::string()> checker(const Buffer<float>& out, std::size_t window, double tolerance,
                                       const Expected& expected) const {
    return [this, out, window, tolerance, expected] {
      std::string fault;
      for (const std::size_t first : {std::size_t{0}, out.size() / 2, out.size() - window}) {
        if (fault.empty())
          fault = bench::mismatch(queue_.read(out.slice(first, window)), expected(first, window), tolerance);
      }
      queue_.fill(out, NAN);
      return fault;
    };
  }

  /// The driver's own copy, which moves twice the bytes that it reads.
  Contender copy(const Buffer<float>& in, std::size_t count) const {
    const auto out = queue_.empty<float>(count);
    return {"copy", gpu_.device_time([this, in, out] { queue_.copy(in.slice(0, out.size()), out); })};
  }

  Bench& bench_;
  const Gpu& gpu_;
  const Queue& queue_;
  Floats random_ = random_floats(4'000'001, -3, 3);
};

}  // namespace

void run_kernel_rows(Bench& bench, const Gpu& gpu) {
  Rows rows(bench, gpu);
  rows.gelu(1 << 28, 4);
  rows.gelu(30'000'004, 4);
  rows.gelu(50'000'001, 1);
  rows.sum(1 << 28, false);
  rows.sum(77'000'004, false);
  rows.sum(50'000'001, true);
  rows.sgemm(2048, 2048, 2048);
  rows.sgemm(1000, 3001, 777);
  rows.mandelbrot(4096, 1000);
  rows.mandelbrot(3001, 100);
  rows.gravity(1 << 17);
  rows.gravity(50'001);
  rows.packing(8);
  rows.packing(4);
}

}  // namespace cubist::bench
