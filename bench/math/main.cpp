// Times each math function beside SLEEF on one CPU core, and beside libdevice on an NVIDIA GPU. Rows are named as
// "cpu f32 exp", "cuda f64x2 sin" and "cuda fast f32x4 log".
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "harness/harness.hpp"
#include "math/functions.hpp"
#include "support/shared_library.hpp"
#include "workload.hpp"

namespace cubist::bench {
namespace {

using ir::Opcode;

struct Interval {
  float low;
  float high;
};

/// Where the function's first operand is drawn from. The second is from 0.5 to 4.
Interval domain(Opcode code) {
  switch (code) {
  case Opcode::Rsqrt:
  case Opcode::Log:
  case Opcode::Log2:
  case Opcode::Log1p:
  case Opcode::Pow:
  case Opcode::Powi: return {0.1F, 10};
  case Opcode::Acosh: return {1, 10};
  case Opcode::Asin:
  case Opcode::Acos:
  case Opcode::Atanh: return {-0.99F, 0.99F};
  case Opcode::Tan: return {-1.5F, 1.5F};
  default: return {-5, 5};
  }
}

struct Shape {
  unsigned count;
  unsigned calls;
  unsigned width = 1;
  bool fast = false;
};

template <class T>
struct SumFunction {
  Opcode code;
  bool fast;
  unsigned unrolled;

  void operator()(Slice<const Vec<T>> xs, Slice<const Vec<T>> ys, Slice<Vec<T>> sums, U32 calls, Val<T> step) const {
    const Index i = absolute_pos();
    Vec<T> x = xs[i];
    Vec<T> y = ys[i];
    Vec<T> sum = 0;
    for (const U32& trip : range(U32(0), calls, U32(unrolled))) {
      for (unsigned call = 0; call < unrolled; ++call) {
        const auto result = [&] { return test::apply_function<T>(code, x, y, cast<int>((trip + call) % 8) - 3); };
        sum += fast ? fast_math(result) : result();
        x += step;
        y += step;
      }
    }
    sums[i] = sum;
  }
};

/// One function's buffers on a device, and the contenders that work on them.
template <class T>
class Race {
public:
  Race(const Queue& queue, Opcode code, Shape shape)
      : queue_(queue),
        kernel_("sum_function", {code, shape.fast, queue.device().properties().is_gpu ? calls_per_trip : 1}),
        shape_(shape),
        x_(random_buffer(domain(code), 1)),
        y_(random_buffer({0.5F, 4}, 2)),
        sums_(queue.zeros<T>(shape.count)) {}

  Workload<T> workload() const { return {x_.native(), y_.native(), sums_.native(), shape_.count, shape_.calls, step}; }

  /// cubist, and then the peers, whose sums must be near cubist's.
  std::vector<Contender> contenders(const std::vector<std::pair<std::string, std::function<void()>>>& peers) {
    std::vector<Contender> all{{"cubist", timed([this] { launch_cubist(); }), [this] {
                                  expected_ = take_means();
                                  return std::string();
                                }}};
    for (const auto& [name, run] : peers) {
      all.push_back({name, timed(run), [this] { return bench::mismatch(take_means(), expected_, tolerance()); }});
    }
    return all;
  }

private:
  static constexpr T step = 0x1p-20;

  Buffer<T> random_buffer(Interval interval, unsigned seed) const {
    const std::vector<float> values = random_floats(shape_.count, interval.low, interval.high, seed);
    return queue_.upload(std::vector<T>(values.begin(), values.end()));
  }

  void launch_cubist() const {
    const unsigned width = shape_.width;
    kernel_(queue_, {shape_.count / width / units_per_cube, units_per_cube}, vectorized(x_, width),
            vectorized(y_, width), vectorized(sums_, width), shape_.calls, step);
  }

  std::function<double()> timed(std::function<void()> run) const {
    return wall_time([this, run = std::move(run)] {
      run();
      queue_.wait();
    });
  }

  /// Clears the sums, so that a contender that writes nothing is found out.
  std::vector<float> take_means() const {
    std::vector<float> means;
    for (const T sum : queue_.read(sums_)) means.push_back(static_cast<float>(sum / static_cast<T>(shape_.calls)));
    queue_.fill(sums_, NAN);
    queue_.wait();
    return means;
  }

  /// An approximate fmod may land on the other side of a jump in one call.
  double tolerance() const { return shape_.fast ? 5e-3 : 1e-4; }

  Queue queue_;
  Kernel<SumFunction<T>> kernel_;
  Shape shape_;
  Buffer<T> x_;
  Buffer<T> y_;
  Buffer<T> sums_;
  std::vector<float> expected_;
};

/// A group of rows, and how cubist did in them against the first peer.
class Group {
public:
  Group(Bench& bench, std::string name) : bench_(bench), name_(std::move(name)) {}

  bool wants(const ir::OpInfo& function) const { return bench_.wants(row_name(function)); }

  void compare(const ir::OpInfo& function, Shape shape, const std::vector<Contender>& contenders) {
    const double billions = 1e-9 * shape.count * shape.calls;
    const std::vector<double> times = bench_.compare({row_name(function), billions, "Gcall/s", 3, 0.04}, contenders);
    ratios_.emplace_back(times[1] / times[0], function.name);
  }

  void summarize() const {
    if (ratios_.empty()) return;
    double logarithms = 0;
    for (const auto& ratio : ratios_) logarithms += std::log(ratio.first);
    const auto [least, slowest] = *std::ranges::min_element(ratios_);
    fmt::print("{}: geometric mean {:.2f}x of {} functions, least {:.2f}x ({})\n\n", name_,
               std::exp(logarithms / static_cast<double>(ratios_.size())), ratios_.size(), least, slowest);
  }

private:
  std::string row_name(const ir::OpInfo& function) const { return fmt::format("{} {}", name_, function.name); }

  Bench& bench_;
  std::string name_;
  std::vector<std::pair<double, std::string_view>> ratios_;
};

template <class T>
std::string type_name(unsigned width) {
  return ir::Type::vector(dtype_of<T>, width).text();
}

/// SLEEF's quickest version of the function, whatever its accuracy: 3.5 ULP where it has one, else 1 ULP, else exact.
template <class T>
std::pair<std::string, void*> find_sleef(const SharedLibrary& sleef, std::string_view function, bool avx512) {
  for (const char* accuracy : {"u35", "u10", ""}) {
    const std::string symbol = fmt::format("Sleef_{}{}{}_{}{}", function, sizeof(T) == 4 ? 'f' : 'd',
                                           (avx512 ? 64 : 32) / sizeof(T), accuracy, avx512 ? "avx512f" : "avx2");
    if (void* address = sleef.find(symbol.c_str())) return {fmt::format("SLEEF {}", accuracy), address};
  }
  return {};
}

template <class T>
void race_sleef(Bench& bench, const Queue& queue, const SharedLibrary& sleef, bool avx512) {
  const Shape shape{units_per_cube, 4096};  // One cube runs on one core, as SLEEF does.
  Group group(bench, "cpu " + type_name<T>(1));
  for (const ir::OpInfo& function : test::math_functions()) {
    const auto peer = find_sleef<T>(sleef, function.name, avx512);
    if (!group.wants(function) || !peer.second) continue;
    Race<T> race(queue, function.code, shape);
    const auto run = [&] { (avx512 ? run_sleef_avx512<T> : run_sleef_avx2<T>)(peer.second, race.workload()); };
    group.compare(function, shape, race.contenders({{peer.first, run}}));
  }
  group.summarize();
}

/// What `open` gives; or nothing, with the rows reported as skipped, if the device or the peer is missing.
template <class Open>
auto if_present(std::string_view rows, Open open) -> std::optional<decltype(open())> {
  try {
    return open();
  } catch (const DeviceError& error) {
    Bench::skip(rows, error.what());
    return std::nullopt;
  }
}

void race_on_cpu(Bench& bench) {
  const auto device = if_present("cpu", [] { return Device::open("cpu"); });
  const auto sleef =
      if_present("cpu", [] { return SharedLibrary("SLEEF", std::vector<std::string>{"libsleef.so.3"}); });
  if (!device || !sleef) return;
  const Queue queue(*device);
  const std::string& target = queue.device().properties().target;
  if (!target.ends_with("avx512") && !target.ends_with("avx2")) return Bench::skip("cpu", "the peer needs AVX2");
  fmt::print("{}, {}\n", queue.device().properties().description, target);
  race_sleef<float>(bench, queue, *sleef, target.ends_with("avx512"));
  race_sleef<double>(bench, queue, *sleef, target.ends_with("avx512"));
}

#ifdef CUBIST_BENCH_NVCC
template <class T>
void race_libdevice(Bench& bench, const Queue& queue, unsigned width, bool fast) {
  const Shape shape{queue.device().properties().processors * 8192, 2048, width, fast};
  Group group(bench, (fast ? "cuda fast " : "cuda ") + type_name<T>(width));
  for (const ir::OpInfo& function : test::math_functions()) {
    if (!group.wants(function)) continue;
    Race<T> race(queue, function.code, shape);
    const auto peer = [&](auto launch_peer) {
      return [&, launch_peer] { launch_peer(function.name, race.workload(), width, queue.native()); };
    };
    std::vector<std::pair<std::string, std::function<void()>>> peers{{"libdevice", peer(launch_libdevice<T>)}};
    if constexpr (sizeof(T) == 4) {
      if (fast) peers.emplace_back("--use_fast_math", peer(launch_fast_libdevice<T>));
    }
    group.compare(function, shape, race.contenders(peers));
  }
  group.summarize();
}

void race_on_cuda(Bench& bench) {
  const auto device = if_present("cuda", [] { return Device::open("cuda"); });
  if (!device) return;
  const Queue queue(*device);
  fmt::print("{}\n", queue.device().properties().description);
  for (const unsigned width : {4, 1}) race_libdevice<float>(bench, queue, width, false);
  for (const unsigned width : {2, 1}) race_libdevice<double>(bench, queue, width, false);
  for (const unsigned width : {4, 1}) race_libdevice<float>(bench, queue, width, true);
}
#else
void race_on_cuda(Bench& /*bench*/) { Bench::skip("cuda", "this program was built without nvcc"); }
#endif

}  // namespace
}  // namespace cubist::bench

int main(int argc, char** argv) {
  using namespace cubist::bench;
  Bench bench(argc, argv);
  return bench.run([&] {
    race_on_cpu(bench);
    race_on_cuda(bench);
  });
}
