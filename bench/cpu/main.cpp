// The cpu device beside PoCL, OpenMP and ISPC, on the example kernels.
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <thread>

#include "backends/cpu/host.hpp"
#include "cpu/native.hpp"
#include "cpu/opencl_sources.hpp"
#include "cpu/pocl.hpp"
#include "gelu.hpp"
#include "harness/harness.hpp"
#include "mandelbrot.hpp"
#include "nbody.hpp"
#include "reduce.hpp"
#include "sgemm.hpp"

namespace cubist::bench {
namespace {

using Floats = std::vector<float>;
using Output = std::function<Floats()>;
using Check = std::function<std::string(const Floats&)>;

constexpr unsigned large = 1 << 24;

void saxpy_kernel(F32 a, Slice<const float> x, Slice<float> y) {
  auto i = absolute_pos();
  if_ (i < y.size()) y[i] = a * x[i] + y[i];
}

Check near(Floats expected, double tolerance) {
  return [expected = std::move(expected), tolerance](const Floats& got) {
    return bench::mismatch(got, expected, tolerance);
  };
}

/// Each contender first waits until the threads of the one before it have stopped spinning, and then wakes its own.
Contender contender(std::string name, const std::function<void()>& work, Output output, Check check,
                    unsigned repeats = 1) {
  auto first = std::make_shared<std::optional<std::string>>();
  const auto run = [=, timed = wall_time(work, repeats)] {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    work();
    if (!*first) *first = check(output());
    return timed();
  };
  return {std::move(name), run, [first] { return **first; }};
}

template <class T>
Floats as_floats(const Buffer<T>& buffer) {
  const auto* first = reinterpret_cast<const float*>(buffer.native());
  return {first, first + buffer.size() * (sizeof(T) / sizeof(*first))};
}

class Rows {
public:
  explicit Rows(Bench& bench) : bench_(bench) {
    fmt::print("{}, {}, {} threads\n", queue_.device().properties().description, queue_.device().properties().target,
               queue_.device().properties().processors);
    if (!pocl_) Bench::skip("PoCL", "no OpenCL CPU device");
    if (!has_openmp()) Bench::skip("OpenMP", "not found at build time");
    if (ispc_.empty()) Bench::skip("ISPC", "not found at build time, or not built for this instruction set");
  }

  void saxpy(unsigned count, unsigned units);
  void gelu(unsigned count, unsigned width, unsigned units);
  void tree_sum(unsigned count, unsigned units);
  void sgemm(unsigned m, unsigned n, unsigned k, unsigned tile);
  void mandelbrot(unsigned side, unsigned limit, unsigned units);
  void gravity(unsigned count, unsigned units);
  void compile();
  void tiny_launch(unsigned cubes);

private:
  template <class T>
  Contender ours(const std::function<void()>& launch, const Buffer<T>& out, const Check& check,
                 unsigned repeats = 1) const {
    const auto work = [this, launch] {
      launch();
      queue_.wait();
    };
    return contender("cubist", work, [out] { return as_floats(out); }, check, repeats);
  }
  Output pocl_output(const Pocl::Memory& out, std::size_t count) const {
    return [this, out, count] { return pocl_->read(out, count); };
  }

  Bench& bench_;
  const Queue queue_{Device::open("cpu")};
  const std::unique_ptr<Pocl> pocl_ = Pocl::open();
  const std::vector<IspcBuild> ispc_ = ispc_builds(backends::cpu::choose_isa());
};

void Rows::saxpy(unsigned count, unsigned units) {
  const Row row{fmt::format("saxpy {}, cubes of {}", count, units), 12e-9 * count, "GB/s"};
  if (!bench_.wants(row.name)) return;
  constexpr float a = 0.25F;
  const Floats x = random_floats(count, -1, 1);
  const Floats y = random_floats(count, -1, 1, 2);
  Floats expected(count);
  std::transform(x.begin(), x.end(), y.begin(), expected.begin(), [](float p, float q) { return a * p + q; });
  const Check check = near(expected, 1e-6);
  const Grid grid = cover(count, units);

  const Buffer<float> in = queue_.upload(x);
  const Buffer<float> out = queue_.upload(y);
  std::vector contenders{ours([&] { launch<saxpy_kernel>(queue_, grid, a, in, out); }, out, check)};
  if (has_openmp()) {
    // In our buffers, so that it has huge pages too.
    const auto work = [from = queue_.upload(x), count](const Buffer<float>& to) {
      openmp_saxpy(a, from.native(), to.native(), count);
    };
    const Buffer<float> to = queue_.upload(y);
    contenders.push_back(contender("OpenMP", [=] { work(to); }, [to] { return as_floats(to); }, check));
  }
  if (pocl_) {
    const Pocl::Memory to = pocl_->upload(y);
    const auto work = pocl_->build(opencl::saxpy, grid, {a, pocl_->upload(x), to, count});
    contenders.push_back(contender(pocl_->name(), work, pocl_output(to, count), check));
  }
  bench_.compare(row, contenders);
}

void Rows::gelu(unsigned count, unsigned width, unsigned units) {
  const Row row{fmt::format("gelu {}, width {}, cubes of {}", count, width, units), 8e-9 * count, "GB/s"};
  if (!bench_.wants(row.name)) return;
  const Floats x = random_floats(count, -3, 3);
  Floats expected(count);
  std::transform(x.begin(), x.end(), expected.begin(),
                 [](float v) { return v * (std::erf(v / std::sqrt(2.0F)) + 1) / 2; });
  const Check check = near(expected, 2e-6);

  const Buffer<float> in = queue_.upload(x);
  const Buffer<float> out = queue_.zeros<float>(count);
  const Grid grid = cover(count / width, units);
  const auto work = [&] {
    if (width == 1) return launch<examples::gelu_kernel<float>>(queue_, grid, in, out);
    launch<examples::gelu_kernel<Vec<float>>>(queue_, grid, vectorized(in, width), vectorized(out, width));
  };
  std::vector contenders{ours(work, out, check)};
  // PoCL's scalar code is ten times slower than these.
  for (const unsigned peer_width : {8U, 16U}) {
    if (!pocl_) break;
    const Pocl::Memory to = pocl_->upload(x);
    const auto peer = pocl_->build(fmt::format("#define TYPE float{}\n#define PLUS{}", peer_width, opencl::gelu),
                                   cover(count / peer_width), {pocl_->upload(x), to, count / peer_width});
    contenders.push_back(
        contender(fmt::format("{} float{}", pocl_->name(), peer_width), peer, pocl_output(to, count), check));
  }
  bench_.compare(row, contenders);
}

void Rows::tree_sum(unsigned count, unsigned units) {
  const Row row{fmt::format("tree sum {}, cubes of {}", count, units), 4e-9 * count, "GB/s"};
  if (!bench_.wants(row.name)) return;
  const Floats x = random_floats(count, 0, 1);
  const Grid grid = cover(count, units);
  Floats expected(grid.cubes.x);
  for (unsigned i = 0; i < count; ++i) expected[i / units] += x[i];
  const Check check = near(expected, 1e-5);

  const Buffer<float> in = queue_.upload(x);
  const Buffer<float> out = queue_.zeros<float>(expected.size());
  std::vector contenders{ours([&] { launch<examples::tree_sum>(queue_, grid, in, out); }, out, check)};
  if (pocl_) {
    const Pocl::Memory to = pocl_->upload(Floats(expected.size()));
    const auto work =
        pocl_->build(fmt::format("#define UNITS {}{}", units, opencl::tree_sum), grid, {pocl_->upload(x), to, count});
    contenders.push_back(contender(pocl_->name(), work, pocl_output(to, expected.size()), check));
  }
  bench_.compare(row, contenders);
}

void Rows::sgemm(unsigned m, unsigned n, unsigned k, unsigned tile) {
  const Row row{fmt::format("sgemm {}x{}x{}, tiles of {}", m, n, k, tile), 2e-9 * m * n * k, "GFLOP/s"};
  if (!bench_.wants(row.name)) return;
  const Floats a = random_floats(std::size_t{m} * k, -1, 1);
  const Floats b = random_floats(std::size_t{k} * n, -1, 1, 2);
  Floats expected(std::size_t{m} * n);
  for (std::size_t i = 0; i < a.size(); ++i) {
    for (std::size_t j = 0; j < n; ++j) expected[i / k * n + j] += a[i] * b[i % k * n + j];
  }
  const Check check = near(expected, 1e-4);
  const Grid grid = examples::sgemm_grid(m, n, tile);

  const Buffer<float> left = queue_.upload(a);
  const Buffer<float> right = queue_.upload(b);
  const Buffer<float> out = queue_.zeros<float>(expected.size());
  std::vector contenders{
      ours([&] { launch<examples::tiled_sgemm>(queue_, grid, left, right, out, m, n, k); }, out, check)};
  if (pocl_) {
    const Pocl::Memory to = pocl_->upload(Floats(expected.size()));
    const auto work = pocl_->build(fmt::format("#define TILE {}{}", tile, opencl::sgemm), grid,
                                   {pocl_->upload(a), pocl_->upload(b), to, m, n, k});
    contenders.push_back(contender(pocl_->name(), work, pocl_output(to, expected.size()), check));
  }
  bench_.compare(row, contenders);
}

/// Pixels at the set's edge depend on how multiply-adds are fused, so one in a hundred may differ.
Check check_mandelbrot(unsigned side, unsigned limit) {
  const float scale = 3 / static_cast<float>(side);
  std::vector<unsigned> expected;
  for (unsigned row = 0; row < side; ++row) {
    for (unsigned column = 0; column < side; ++column) {
      const float c_re = static_cast<float>(column) * scale - 2;
      const float c_im = static_cast<float>(row) * scale - 1.5F;
      unsigned n = 0;
      for (float re = 0, im = 0; n < limit; ++n) {
        im = 2 * std::exchange(re, re * re - im * im + c_re) * im + c_im;
        if (re * re + im * im > 4) break;
      }
      expected.push_back(n);
    }
  }
  return [expected](const Floats& got) {
    std::size_t wrong = 0;
    for (std::size_t i = 0; i < expected.size(); ++i) wrong += std::bit_cast<unsigned>(got[i]) != expected[i] ? 1 : 0;
    return wrong * 100 <= expected.size() ? "" : fmt::format("{} pixels differ", wrong);
  };
}

void Rows::mandelbrot(unsigned side, unsigned limit, unsigned units) {
  const Row row{fmt::format("mandelbrot {}^2 x {}, cubes of {}", side, limit, units)};
  if (!bench_.wants(row.name)) return;
  const unsigned count = side * side;
  const Check check = check_mandelbrot(side, limit);
  const Grid grid = cover(count, units);

  const Buffer<unsigned> out = queue_.zeros<unsigned>(count);
  std::vector contenders{ours([&] { launch<examples::mandelbrot>(queue_, grid, out, side, limit); }, out, check)};
  for (const IspcBuild& build : ispc_) {
    const Buffer<unsigned> to = queue_.zeros<unsigned>(count);
    const auto work = [=] { build.mandelbrot(to.native(), static_cast<int>(side), static_cast<int>(limit)); };
    contenders.push_back(contender("ISPC " + build.name, work, [to] { return as_floats(to); }, check));
  }
  if (pocl_) {
    const Pocl::Memory to = pocl_->upload(Floats(count));
    contenders.push_back(contender(pocl_->name(), pocl_->build(opencl::mandelbrot, grid, {to, side, limit}),
                                   pocl_output(to, count), check));
  }
  bench_.compare(row, contenders);
}

Floats expected_pulls(std::span<const examples::Body<float>> bodies) {
  Floats pulls;
  for (const auto& me : bodies) {
    std::array<double, 3> pull{};
    for (const auto& other : bodies) {
      const std::array<double, 3> to{other.x - me.x, other.y - me.y, other.z - me.z};
      const double square = std::inner_product(to.begin(), to.end(), to.begin(), double{examples::softening});
      const double strength = other.mass / (square * std::sqrt(square));
      for (unsigned axis = 0; axis < 3; ++axis) pull[axis] += to[axis] * strength;
    }
    pulls.insert(pulls.end(), pull.begin(), pull.end());
  }
  return pulls;
}

void Rows::gravity(unsigned count, unsigned units) {
  const Row row{fmt::format("n-body {}, cubes of {}", count, units), 1e-9 * count * count, "G pairs/s"};
  if (!bench_.wants(row.name)) return;
  const Floats fields = random_floats(std::size_t{4} * count, 0, 10);
  const Buffer<examples::Body<float>> in(queue_.upload(fields).memory());
  const Check check = near(expected_pulls(queue_.read(in)), 2e-3);
  const Grid grid = cover(count, units);
  const std::size_t outputs = std::size_t{3} * count;

  const auto out = queue_.zeros<examples::Pull<float>>(count);
  std::vector contenders{ours([&] { launch<examples::gravity>(queue_, grid, in, out); }, out, check)};
  for (const IspcBuild& build : ispc_) {
    const Buffer<float> to = queue_.zeros<float>(outputs);
    const auto work = [=] { build.gravity(fields.data(), to.native(), static_cast<int>(count)); };
    contenders.push_back(contender("ISPC " + build.name, work, [to] { return as_floats(to); }, check));
  }
  if (pocl_) {
    const Pocl::Memory to = pocl_->upload(Floats(outputs));
    const auto work = pocl_->build(fmt::format("#define UNITS {}{}", units, opencl::gravity), grid,
                                   {pocl_->upload(fields), to, count});
    contenders.push_back(contender(pocl_->name(), work, pocl_output(to, outputs), check));
  }
  bench_.compare(row, contenders);
}

// Each run compiles a kernel that no cache can hold: gelu, plus a number that it has not had before.
void Rows::compile() {
  const Row row{"compile gelu and launch it", 0, "", 9};
  if (!bench_.wants(row.name)) return;
  constexpr unsigned count = 1024;
  const Floats x = random_floats(count, -3, 3);
  Floats expected(count);
  std::transform(x.begin(), x.end(), expected.begin(),
                 [](float v) { return v * (std::erf(v / std::sqrt(2.0F)) + 1) / 2 + 1; });
  const Check check = near(expected, 2e-6);

  const Buffer<float> in = queue_.upload(x);
  const Buffer<float> out = queue_.zeros<float>(count);
  const auto work = [&, offset = 0]() mutable {
    kernel("gelu", [plus = ++offset](Slice<const float> from, Slice<float> to) {
      auto i = absolute_pos();
      if_ (i < from.size()) to[i] = examples::gelu(from[i]) + plus;
    })(queue_, cover(count), in, out);
    queue_.wait();
  };
  std::vector<Contender> contenders{{"cubist", wall_time(work), [&] { return check(as_floats(out)); }}};
  if (pocl_) {
    const Pocl::Memory to = pocl_->upload(x);
    const auto peer = [=, this, from = pocl_->upload(x), offset = 0]() mutable {
      pocl_->build(fmt::format("#define TYPE float\n#define PLUS + {}{}", ++offset, opencl::gelu), cover(count),
                   {from, to, count})();
    };
    contenders.push_back({pocl_->name(), wall_time(peer), [=, this] { return check(pocl_->read(to, count)); }});
  }
  bench_.compare(row, contenders);
}

void Rows::tiny_launch(unsigned cubes) {
  const Row row{fmt::format("tiny launch and wait, {} x 64", cubes)};
  if (!bench_.wants(row.name)) return;
  constexpr unsigned repeats = 200;
  const unsigned count = 64 * cubes;
  const Floats x = random_floats(count, -1, 1);
  const Check check = near(x, 0);

  const Buffer<float> in = queue_.upload(x);
  const Buffer<float> out = queue_.zeros<float>(count);
  std::vector contenders{ours([&] { launch<saxpy_kernel>(queue_, {cubes, 64}, 1, in, out); }, out, check, repeats)};
  if (pocl_) {
    const Pocl::Memory to = pocl_->upload(Floats(count));
    const auto work = pocl_->build(opencl::saxpy, {cubes, 64}, {1.0F, pocl_->upload(x), to, count});
    contenders.push_back(contender(pocl_->name(), work, pocl_output(to, count), check, repeats));
  }
  bench_.compare(row, contenders);
}

void run_rows(Bench& bench) {
  Rows rows(bench);
  rows.saxpy(large, 256);
  rows.saxpy(10'000'019, 100);
  rows.gelu(large, 1, 256);
  rows.gelu(large, 4, 256);
  rows.gelu(large, 8, 64);
  rows.gelu(12'000'000, 3, 96);
  rows.gelu(large, 64, 1);
  rows.tree_sum(large, 256);
  rows.tree_sum(10'000'019, 64);
  rows.tree_sum(large, 1024);
  rows.sgemm(512, 512, 512, 16);
  rows.sgemm(500, 700, 300, 16);
  rows.sgemm(512, 512, 512, 8);
  rows.sgemm(512, 512, 512, 32);
  rows.mandelbrot(1024, 256, 256);
  rows.mandelbrot(700, 1000, 96);
  rows.gravity(8192, 256);
  rows.gravity(5000, 64);
  rows.compile();
  rows.tiny_launch(1);
  rows.tiny_launch(16);
}

}  // namespace
}  // namespace cubist::bench

int main(int argc, char** argv) {
  cubist::bench::Bench bench(argc, argv);
  return bench.run([&] { cubist::bench::run_rows(bench); });
}
