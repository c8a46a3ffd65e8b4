// The Vulkan and WebGPU devices beside the CUDA device, on the same kernels. All times are by the wall clock, from the
// first launch to the end of the wait.
#include <fmt/core.h>

#include <numeric>
#include <optional>

#include "gelu.hpp"
#include "harness/harness.hpp"
#include "reduce.hpp"

namespace cubist::bench {
namespace {

using Floats = std::vector<float>;

/// The input is this block of random numbers over and over.
constexpr std::size_t period = 1 << 20;
constexpr unsigned launches_per_batch = 1000;

void increment(Slice<unsigned> counter) { counter[unit_pos()] += 1; }

std::function<double()> timed(const Queue& queue, unsigned repeats, const std::function<void(unsigned)>& work) {
  const auto all = wall_time([=] {
    for (unsigned i = 0; i < repeats; ++i) work(i);
    queue.wait();
  });
  return [=] { return all() / repeats; };
}

/// One device's way to run each row.
class Runner {
public:
  Runner(const Device& device, const Floats& block, std::size_t count)
      : queue_(device), block_(block), in_(queue_.empty<float>(count)), out_(queue_.empty<float>(count)) {
    queue_.write(in_.slice(0, period), block);
    for (std::size_t at = period; at < count; at += period) queue_.copy(in_.slice(0, period), in_.slice(at, period));
  }

  /// Each launch adds to the next of `count` buffers in turn.
  Contender launches(unsigned count, unsigned batch) const {
    std::vector<Buffer<unsigned>> counters(count);
    for (Buffer<unsigned>& counter : counters) counter = queue_.zeros<unsigned>(32);
    const auto work = [this, counters](unsigned i) {
      launch<increment>(queue_, {1, 32}, counters[i % counters.size()]);
    };
    return {name(), timed(queue_, batch, work), [=, this] {
              return queue_.read(counters.back()) == std::vector(32, batch / count) ? "" : "a launch was lost";
            }};
  }

  Contender gelu(unsigned width) const {
    const auto work = [=, this](unsigned /*i*/) {
      launch<examples::gelu_kernel<Vec<float>>>(queue_, cover(in_.size() / width), vectorized(in_, width),
                                                vectorized(out_, width));
    };
    Floats expected = block_;
    for (float& x : expected) x = static_cast<float>(examples::gelu<double>(x));
    return streaming(work, in_.size(), expected, 1e-6);
  }

  Contender sum(bool tree) const {
    const std::size_t per_cube = tree ? 256 : 256 * 8 * 4;
    const Grid grid{in_.size() / per_cube, 256};
    const auto work = [=, this](unsigned /*i*/) {
      if (tree) return launch<examples::tree_sum>(queue_, grid, in_, out_);
      launch<examples::vector_sum_kernel>(queue_, grid, vectorized(in_, 4), out_, 8);
    };
    Floats expected;
    for (std::size_t at = 0; at < period; at += per_cube) {
      expected.push_back(static_cast<float>(std::accumulate(&block_[at], block_.data() + at + per_cube, 0.0)));
    }
    return streaming(work, grid.cubes.x, expected, 1e-4);
  }

  std::size_t count() const { return in_.size(); }

private:
  std::string name() const { return queue_.device().name(); }

  /// The work writes `count` floats, which are `expected` over and over.
  Contender streaming(const std::function<void(unsigned)>& work, std::size_t count, const Floats& expected,
                      double tolerance) const {
    queue_.fill(out_, 0);
    return {name(), timed(queue_, 10, work), [=, this] {
              const auto from = [&](std::size_t first) {
                return bench::mismatch(queue_.read(out_.slice(first, expected.size())), expected, tolerance);
              };
              return from(0) + from(count - expected.size());
            }};
  }

  Queue queue_;
  const Floats& block_;
  Buffer<float> in_;
  Buffer<float> out_;
};

std::optional<Device> open_or_skip(std::string_view name) {
  try {
    return Device::open(name);
  } catch (const DeviceError& error) {
    Bench::skip(name, error.what());
    return {};
  }
}

void run_rows(Bench& bench, std::string_view backend, const std::vector<Runner>& runners) {
  const auto compare = [&](const std::string& what, double bytes_per_element, auto contender) {
    const Row row{fmt::format("{} {}", backend, what), bytes_per_element * 1e-9 * runners[0].count(), "GB/s", 5, 0.25};
    if (!bench.wants(row.name)) return;
    std::vector<Contender> contenders;
    contenders.reserve(runners.size());
    for (const Runner& runner : runners) contenders.push_back(contender(runner));
    bench.compare(row, contenders);
  };
  compare("launch, each on the last", 0, [](const Runner& on) { return on.launches(1, launches_per_batch); });
  compare("launch, 10 buffers in turn", 0, [](const Runner& on) { return on.launches(10, launches_per_batch); });
  compare("launch and wait", 0, [](const Runner& on) { return on.launches(1, 1); });
  const std::size_t count = runners[0].count();
  for (const unsigned width : {4, 1}) {
    compare(fmt::format("gelu {} x{}", count, width), 8, [=](const Runner& on) { return on.gelu(width); });
  }
  for (const bool tree : {false, true}) {
    compare(fmt::format("{}sum {}", tree ? "tree " : "", count), 4, [=](const Runner& on) { return on.sum(tree); });
  }
}

}  // namespace
}  // namespace cubist::bench

int main(int argc, char** argv) {
  using namespace cubist::bench;
  Bench bench(argc, argv);
  return bench.run([&] {
    const Floats block = random_floats(period, -3, 3);
    const auto cuda = open_or_skip("cuda");
    for (const char* backend : {"vulkan", "webgpu"}) {
      const auto device = open_or_skip(backend);
      if (!device) continue;
      const std::size_t count = device->properties().is_gpu ? std::size_t{1} << 28 : period;
      std::vector<Runner> runners{{*device, block, count}};
      if (cuda) runners.emplace_back(*cuda, block, count);
      run_rows(bench, backend, runners);
    }
  });
}
