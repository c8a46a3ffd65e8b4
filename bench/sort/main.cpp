// Sorts and scans on an NVIDIA GPU, beside CUB and a copy; and the same through Vulkan and WebGPU.
#include <fmt/core.h>

#include <cubist/ops.hpp>

#include "cub.hpp"
#include "cuda/gpu.hpp"
#include "support/fail.hpp"

namespace cubist::bench {
namespace {

void count_differences(Slice<const Any> a, Slice<const Any> b, Slice<unsigned> count) {
  const Index i = absolute_pos();
  if_ (i < a.size() && a[i] != b[i]) atomic_add(count, 0, 1);
}

/// Counts the elements of `sums` that are not the one `step` before, plus their own of `x`.
void count_wrong_sums(Slice<const float> x, Slice<const float> sums, Index step, Slice<unsigned> count) {
  const Index i = absolute_pos();
  if_ (i < x.size() && sums[i] != select(i < step, 0, sums[i - step]) + x[i]) atomic_add(count, 0, 1);
}

template <auto Count, class... Args>
std::string wrong_among(const Queue& q, std::size_t size, const Args&... arguments) {
  const Buffer<unsigned> count = q.zeros<unsigned>(1);
  launch<Count>(q, cover(size, 1024), arguments..., count);
  const unsigned wrong = q.read(count)[0];
  return wrong == 0 ? "" : fmt::format("{} wrong elements", wrong);
}

/// Runs one of CUB's functions, with scratch that is allocated beforehand.
std::function<void()> with_scratch(const Gpu& gpu, std::size_t count, const std::function<int(cub_peer::Call&)>& run) {
  cub_peer::Call call{gpu.stream, static_cast<int>(count), nullptr, 0};
  const auto checked = [run](cub_peer::Call& with) {
    if (const int code = run(with)) fail("CUB gave the CUDA error {}", code);
  };
  checked(call);
  const Buffer<std::byte> scratch = gpu.queue.empty<std::byte>(call.scratch_bytes);
  return [=]() mutable {
    call.scratch = scratch.native();
    checked(call);
  };
}

template <class T>
Tensor<T> random_keys(const Queue& q, std::size_t count, std::uint64_t seed = 1) {
  if constexpr (std::is_floating_point_v<T>) {
    return ops::normal<T>(q, {count}, ops::Seed{seed});
  } else {
    const auto words = ops::integers<unsigned>(q, {count * sizeof(T) / 4}, ops::Seed{seed}, 0, std::int64_t{1} << 32);
    return {Buffer<T>(words.buffer().memory()), {count}};
  }
}

/// Their sums are exact in any order.
Tensor<float> random_steps(const Queue& q, const Dims& shape) {
  Tensor<float> steps = ops::empty<float>(q, shape);
  ops::evaluate(q, ops::integers<int>(shape, ops::Seed{1}, -3, 4), steps);
  return steps;
}

template <class T>
void sort_row(Bench& bench, const Gpu& gpu, unsigned power) {
  const std::size_t count = std::size_t{1} << power;
  const Row row{fmt::format("sort {} 2^{}", name(dtype_of<T>), power), 1e-9 * static_cast<double>(count), "G keys/s"};
  if (!bench.wants(row.name)) return;
  const Queue& q = gpu.queue;
  const Tensor<T> keys = random_keys<T>(q, count);
  const Tensor<T> ours = ops::empty<T>(q, {count});
  const Buffer<T> theirs = q.empty<T>(count);
  const auto peer = with_scratch(
      gpu, count, [&](cub_peer::Call& call) { return cub_peer::sort(call, keys.buffer().native(), theirs.native()); });
  bench.compare(row, {{"cubist", gpu.device_time([&] { ops::sort(q, keys, 0, ours); }), [] { return ""; }},
                      {"CUB", gpu.device_time(peer),
                       [&] { return wrong_among<count_differences>(q, count, ours.buffer(), theirs); }}});
}

void pairs_row(Bench& bench, const Gpu& gpu) {
  constexpr std::size_t count = std::size_t{1} << 26;
  const Row row{"sort pairs of u32 2^26", 1e-9 * count, "G pairs/s"};
  if (!bench.wants(row.name)) return;
  const Queue& q = gpu.queue;
  const auto keys = random_keys<unsigned>(q, count), values = random_keys<unsigned>(q, count, 2);
  const auto out_keys = ops::empty<unsigned>(q, {count}), ours = ops::empty<unsigned>(q, {count});
  const Buffer<unsigned> theirs = q.empty<unsigned>(count);
  const auto peer = with_scratch(gpu, count, [&](cub_peer::Call& call) {
    return cub_peer::sort_pairs(call, keys.buffer().native(), values.buffer().native(), out_keys.buffer().native(),
                                theirs.native());
  });
  const auto work = [&] { ops::sort_pairs(q, keys, values, 0, out_keys, ours); };
  bench.compare(row, {{"cubist", gpu.device_time(work), [] { return ""; }}, {"CUB", gpu.device_time(peer), [&] {
                                                                               return wrong_among<count_differences>(
                                                                                   q, count, ours.buffer(), theirs);
                                                                             }}});
}

void cumsum_row(Bench& bench, const Gpu& gpu, const Dims& shape) {
  const std::size_t step = shape.size() == 1 ? 1 : shape[1];
  const std::size_t count = shape[0] * step;
  const Row row{"cumsum axis 0, f32 " + shape.text(), 8e-9 * static_cast<double>(count), "GB/s"};
  if (!bench.wants(row.name)) return;
  const Queue& q = gpu.queue;
  const Tensor<float> x = random_steps(q, shape), sums = ops::empty<float>(q, shape);
  const auto check = [&] { return wrong_among<count_wrong_sums>(q, count, x.buffer(), sums.buffer(), step); };
  std::vector<Contender> contenders{{"cubist", gpu.device_time([&] { ops::cumsum(q, x, 0, sums); }), check},
                                    {"copy", gpu.device_time([&] { q.copy(x.buffer(), sums.buffer()); }), [&] {
                                       return wrong_among<count_differences>(q, count, x.buffer(), sums.buffer());
                                     }}};
  const auto peer = with_scratch(gpu, count, [&](cub_peer::Call& call) {
    return cub_peer::cumsum(call, x.buffer().native(), sums.buffer().native());
  });
  if (step == 1) contenders.push_back({"CUB", gpu.device_time(peer), check});
  bench.compare(row, contenders);
}

/// By the wall clock, since the backends have no timer in common.
void backend_rows(Bench& bench) {
  if (!bench.wants("backends")) return;
  constexpr std::size_t count = std::size_t{1} << 26;
  std::vector<Contender> sorts, scans;
  std::vector<unsigned> expected;
  for (const DeviceListing& listed : Device::list()) {
    if (!listed.unavailable.empty() || !Device::open(listed.name).properties().is_gpu) continue;
    const Queue q{Device::open(listed.name)};
    const auto timed = [&](const std::function<void()>& work) {
      constexpr unsigned repeats = 8;
      const auto batch = wall_time([=] {
        for (unsigned i = 0; i < repeats; ++i) work();
        q.wait();
      });
      return [=] { return batch() / repeats; };
    };
    const auto keys = random_keys<unsigned>(q, count), sorted = ops::empty<unsigned>(q, {count});
    sorts.push_back({listed.name, timed([=] { ops::sort(q, keys, 0, sorted); }), [=, &expected] {
                       const std::vector<unsigned> got = ops::read(q, sorted);
                       if (expected.empty()) expected = got;
                       return got == expected && std::ranges::is_sorted(got) ? "" : "wrong keys";
                     }});
    const Tensor<float> x = random_steps(q, {count}), sums = ops::empty<float>(q, {count});
    scans.push_back({listed.name, timed([=] { ops::cumsum(q, x, 0, sums); }),
                     [=] { return wrong_among<count_wrong_sums>(q, count, x.buffer(), sums.buffer(), 1); }});
  }
  bench.compare({"backends: sort u32 2^26", 1e-9 * count, "G keys/s"}, sorts);
  bench.compare({"backends: cumsum f32 2^26", 8e-9 * count, "GB/s"}, scans);
}

}  // namespace
}  // namespace cubist::bench

int main(int argc, char** argv) {
  using namespace cubist::bench;
  Bench bench(argc, argv);
  return bench.run([&] {
    const Gpu gpu;
    fmt::print("{}\n", gpu.queue.device().properties().description);
    for (const unsigned power : {26, 22, 18}) sort_row<std::uint32_t>(bench, gpu, power);
    sort_row<float>(bench, gpu, 26);
    sort_row<std::uint64_t>(bench, gpu, 25);
    pairs_row(bench, gpu);
    cumsum_row(bench, gpu, {1 << 28});
    cumsum_row(bench, gpu, {16384, 8192});
    backend_rows(bench);
  });
}
