// What the runtime adds to the driver: allocation, transfers, graphs and ordering between queues.
#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include <cubist/cubist.hpp>

#include "backends/cuda/api.hpp"
#include "harness/harness.hpp"

namespace cubist::bench {
namespace {

namespace cuda = backends::cuda;

void increment(Slice<float> x) {
  if_ (absolute_pos() < x.size()) x[absolute_pos()] += 1;
}

/// A Contender's `check` that the counters have gone up by `amount` from 0, to which it sets them back.
std::function<std::string()> counted(const Queue& queue, const Buffer<float>& counters, float amount) {
  return [=] {
    const std::vector<float> got = queue.read(counters);
    queue.fill(counters, 0);
    return bench::mismatch(got, std::vector(got.size(), amount), 0);
  };
}

void compare_allocation(Bench& bench, const Queue& queue) {
  for (const std::size_t bytes : {std::size_t{1000}, std::size_t{50} << 20}) {
    const Row row{.name = fmt::format("{} allocate and free {} B", queue.device().name(), bytes), .seconds = 0.1};
    if (!bench.wants(row.name)) continue;
    queue.zeros<char>(bytes);
    std::vector<Contender> contenders{{"cubist", wall_time([&] { queue.empty<char>(bytes); }, 1000)}};
    const auto from_driver = [&] {
      cuda::DevicePointer pointer = 0;
      cuda::check(cuda::api().allocate(&pointer, bytes), "allocate");
      cuda::api().free(pointer);
    };
    if (queue.device().properties().is_gpu) contenders.push_back({"cuMemAlloc", wall_time(from_driver, 4)});
    bench.compare(row, contenders);
  }
}

/// Each contender sends `count` launches and waits.
void compare_launches(Bench& bench, const Queue& queue) {
  constexpr unsigned count = 1000;
  const Row row{.name = queue.device().name() + " 1000 small launches", .seconds = 0.3};
  if (!bench.wants(row.name)) return;
  const Queue other(queue.device());
  const auto x = queue.zeros<float>(32);
  const auto counts = queue.upload(std::vector<std::uint32_t>{1, 1, 1});
  const auto send = [&](const Queue& even, const Queue& odd, const Grid& grid) {
    for (unsigned i = 0; i < count; ++i) launch<increment>(i % 2 == 0 ? even : odd, grid, x);
  };
  const auto timed = [&](auto work) {
    return wall_time([&, work] {
      work();
      queue.wait();
      other.wait();
    });
  };
  const Graph graph = queue.capture([&] { send(queue, queue, {1, 32}); });
  const auto check = counted(queue, x, count);
  std::vector<Contender> contenders{
      {"cubist graph", timed([&] { queue.replay(graph); }), check},
      {"one by one", timed([&] { send(queue, queue, {1, 32}); }), check},
      {"indirect", timed([&] { send(queue, queue, indirect(counts, 32)); }), check},
      {"on two queues", timed([&] { send(queue, other, {1, 32}); }), check},
  };

  // The same kernel, captured and replayed by the driver's own calls.
  auto* const stream = static_cast<cuda::StreamHandle>(queue.native());
  cuda::GraphHandle raw = nullptr;
  cuda::ExecutableHandle executable = nullptr;
  if (stream) {
    cuda::check(cuda::api().begin_capture(stream, cuda::CaptureMode::Relaxed), "capture");
    send(queue, queue, {1, 32});
    cuda::check(cuda::api().end_capture(stream, &raw), "capture");
    cuda::check(cuda::api().instantiate(&executable, raw, 0), "instantiate");
    contenders.push_back({"raw CUDA graph", timed([&] { cuda::api().launch_executable(executable, stream); }), check});
  }
  bench.compare(row, contenders);
}

void compare_transfers(Bench& bench, const Queue& queue, std::size_t mebibytes, bool is_pinned) {
  const std::string what = fmt::format("{} MiB, {}", mebibytes, is_pinned ? "pinned" : "ordinary");
  if (!bench.wants("cuda write " + what) && !bench.wants("cuda read " + what)) return;
  const std::size_t count = (mebibytes << 20) / sizeof(float);
  const std::vector<float> data = random_floats(count, -1, 1);
  std::vector<float> ordinary(is_pinned ? 0 : count);
  const Pinned<float> pinned = queue.device().pinned<float>(is_pinned ? count : 0);
  const std::span<float> host = is_pinned ? std::span(pinned.data(), count) : std::span(ordinary);
  const auto x = queue.zeros<float>(count);
  auto* const stream = static_cast<cuda::StreamHandle>(queue.native());
  const auto timed = [&](auto work) {
    return wall_time([&, work] {
      work();
      queue.wait();
    });
  };
  Row row{"cuda write " + what, static_cast<double>(host.size_bytes()) / 1e9, "GB/s", 7, 0.2};

  std::copy(data.begin(), data.end(), host.begin());
  const auto written = [&] {
    const std::string fault = cubist::bench::mismatch(queue.read(x), data, 0);
    queue.fill(x, 0);
    return fault;
  };
  const auto raw_write = [&] {
    cuda::api().copy_to_device(x.memory().address, host.data(), host.size_bytes(), stream);
  };
  bench.compare(row,
                {{"cubist", timed([&] { queue.write(x, host); }), written}, {"cuMemcpy", timed(raw_write), written}});

  row.name = "cuda read " + what;
  const auto read = [&] {
    const std::string fault = cubist::bench::mismatch(host, data, 0);
    std::ranges::fill(host, 0);
    return fault;
  };
  read();
  const auto raw_read = [&] { cuda::api().copy_to_host(host.data(), x.memory().address, host.size_bytes(), stream); };
  bench.compare(row, {{"cubist", timed([&] { queue.read(x, host); }), read}, {"cuMemcpy", timed(raw_read), read}});
}

void run_rows(Bench& bench) {
  const Queue cpu(Device::open("cpu"));
  compare_allocation(bench, cpu);
  compare_launches(bench, cpu);

  const DeviceListing gpu = Device::list().front();
  if (!gpu.unavailable.empty()) return Bench::skip("cuda", gpu.unavailable);
  const Queue queue(Device::open("cuda"));
  cuda::ContextHandle context = nullptr;
  cuda::check(cuda::api().retain_primary_context(&context, 0), "open the device");
  const cuda::ContextScope scope(cuda::api(), context);
  compare_allocation(bench, queue);
  compare_launches(bench, queue);
  for (const std::size_t mebibytes : {1, 3, 9, 20, 77, 256}) {
    for (const bool is_pinned : {true, false}) compare_transfers(bench, queue, mebibytes, is_pinned);
  }
}

}  // namespace
}  // namespace cubist::bench

int main(int argc, char** argv) {
  cubist::bench::Bench bench(argc, argv);
  return bench.run([&] { cubist::bench::run_rows(bench); });
}
