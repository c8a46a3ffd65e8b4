// How soon a new process has its first kernel: from the disk cache, on a miss, and with the cache off. Each time comes
// from a process of its own, and leaves out opening the device.
#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>

#include <cubist/autotune.hpp>
#include <cubist/cache.hpp>

#include "gelu.hpp"
#include "harness/harness.hpp"
#include "runtime/setup_time.hpp"
#include "sgemm.hpp"
#include "support/fail.hpp"

namespace cubist::bench {
namespace {

namespace fs = std::filesystem;

/// Tells this program that it is one sample: "DEVICE KERNEL".
constexpr const char* sample_variable = "CUBIST_BENCH_SAMPLE";
constexpr unsigned side = 16;

struct Sample {
  double to_loaded = 0;
  double to_result = 0;
  std::uint64_t compiles = 0;
};

/// Writes a Sample to standard output, if the kernel's result is right.
int run_sample(const std::string& request) {
  const Queue queue(Device::open(request.substr(0, request.find(' '))));
  const bool is_gelu = request.ends_with("gelu");
  const Buffer<float> in = queue.upload(std::vector(side * side, 1.0F));
  const Buffer<float> out = queue.zeros<float>(side * side);
  queue.wait();

  const auto submit = [&](const auto& gelu, const auto& sgemm) {
    is_gelu ? gelu(queue, cover(in.size()), in, out)
            : sgemm(queue, examples::sgemm_grid(side, side), in, in, out, side, side, side);
  };
  const double start = detail::steady_seconds();
  submit(prepare<examples::gelu_kernel<float>>, prepare<examples::tiled_sgemm>);
  const double loaded = detail::steady_seconds();
  submit(launch<examples::gelu_kernel<float>>, launch<examples::tiled_sgemm>);
  queue.wait();
  const double done = detail::steady_seconds();

  const auto expected = static_cast<float>(is_gelu ? examples::gelu(1.0) : side);
  if (!bench::mismatch(queue.read(out), std::vector(side * side, expected), 1e-5).empty()) return 1;
  const Sample sample{loaded - start, done - start, cache_counters().compiled};
  return std::fwrite(&sample, sizeof sample, 1, stdout) == 1 ? 0 : 1;
}

enum class Cache : std::uint8_t { Warm, Empty, Off };

/// The caches of ours and of the NVIDIA driver, in a directory that lasts for one kernel's rows.
class Starts {
public:
  explicit Starts(const std::string& request) : root_(fs::temp_directory_path() / "cubist-bench-XXXXXX") {
    if (!mkdtemp(root_.data())) fail("cannot create {}", root_);
    setenv(sample_variable, request.c_str(), 1);
    setenv("CUDA_CACHE_PATH", (root_ + "/driver").c_str(), 1);
    spawn(Cache::Warm, 1);
  }
  Starts(const Starts&) = delete;
  Starts& operator=(const Starts&) = delete;
  ~Starts() { fs::remove_all(root_); }

  Sample take(Cache cache) const { return spawn(cache, cache == Cache::Warm ? 0 : 1); }

private:
  Sample spawn(Cache cache, std::uint64_t compiles) const {
    // A miss meets a directory that is in use, but lacks this kernel.
    const std::string directory = root_ + (cache == Cache::Warm ? "/warm" : "/missing");
    std::error_code absent;
    for (const auto& entry : fs::directory_iterator(root_ + "/missing", absent)) {
      if (entry.path().extension() == ".kernel") fs::remove(entry);
    }
    setenv("CUBIST_CACHE_DIR", directory.c_str(), 1);
    setenv("CUBIST_CACHE_SIZE", cache == Cache::Off ? "0" : "1G", 1);
    setenv("CUDA_CACHE_DISABLE", cache == Cache::Warm ? "0" : "1", 1);

    // NOLINTNEXTLINE(bugprone-command-processor): the command holds only a number
    std::FILE* const child = popen(fmt::format("exec /proc/{}/exe", getpid()).c_str(), "r");
    if (!child) fail("cannot start a process");
    Sample sample;
    const bool is_whole = std::fread(&sample, sizeof sample, 1, child) == 1;
    if (pclose(child) != 0 || !is_whole) fail("a sample failed, or its output was wrong");
    if (sample.compiles != compiles) fail("a sample compiled {} kernels, not {}", sample.compiles, compiles);
    return sample;
  }

  std::string root_;
};

void start_rows(Bench& bench, const std::string& request) {
  if (!bench.wants(request + ", trace to loaded") && !bench.wants(request + ", to its result")) return;
  const Starts starts(request);
  const auto loading = [&](Cache cache) { return [&starts, cache] { return starts.take(cache).to_loaded; }; };
  bench.compare({request + ", trace to loaded"}, {{"second process", loading(Cache::Warm)},
                                                  {"cache miss", loading(Cache::Empty)},
                                                  {"cache off", loading(Cache::Off)}});
  bench.compare({request + ", to its result"},
                {{"second process", [&] { return starts.take(Cache::Warm).to_result; }}});
}

/// Eight candidates that do nothing, so that only the tuner's own work is timed.
void tuner_row(Bench& bench) {
  if (!bench.wants("tuner hit")) return;
  set_cache_settings({});
  std::vector<Tuner<int>::Candidate> candidates;
  for (const char* name : {"a", "b", "c", "d", "e", "f", "g", "h"}) {
    candidates.push_back({name, [](const Queue&, int) {}, [](int size) { return size > 0; }});
  }
  const Tuner<int> tuner("idle", candidates);
  const Queue queue(Device::open("check"));
  const auto hit = [&] { tuner.run(queue, {bucket(1000), bucket(50), bucket(3)}, 1000); };
  bench.compare({"tuner hit, 8 candidates"}, {{"cubist", wall_time(hit, 10'000)}});
}

}  // namespace
}  // namespace cubist::bench

int main(int argc, char** argv) {
  using namespace cubist;
  if (const char* request = std::getenv(bench::sample_variable)) return bench::run_sample(request);
  bench::Bench bench(argc, argv);
  return bench.run([&] {
    for (const DeviceListing& device : Device::list()) {
      if (!device.unavailable.empty()) {
        bench::Bench::skip(device.name, device.unavailable);
      } else if (device.name == "cpu" || device.name.ends_with(":0")) {
        for (const char* kernel : {" gelu", " sgemm"}) bench::start_rows(bench, device.name + kernel);
      }
    }
    bench::tuner_row(bench);
  });
}
