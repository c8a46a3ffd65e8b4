// Measuring kernels by the device's clock. docs/tuning.md is the guide.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <cubist/queue.hpp>

namespace cubist {

/// What ran while a Profiler watched.
struct Profile {
  /// All launches of kernels with one name on one device.
  struct Kernel {
    std::string name;
    std::string device;
    std::uint64_t launches = 0;
    double seconds = 0;
    double least_seconds = 0;
    double most_seconds = 0;
  };
  struct Launch {
    std::uint32_t kernel = 0;  ///< A place in `kernels`.
    std::uint32_t queue = 0;   ///< Queues are numbered from 0 as they first launch.
    double start_seconds = 0;  ///< Since the profiler began.
    double seconds = 0;
    Grid grid;
  };

  /// In order of first launch.
  std::vector<Kernel> kernels;
  /// In order of enqueuing, up to the profiler's limit.
  std::vector<Launch> launches;

  /// A line for each kernel, the costliest first.
  std::string table() const;
  /// The launches as Trace Event JSON, which Perfetto and chrome://tracing open.
  std::string trace() const;
  /// Throws an Error if the file cannot be written.
  void write_trace(const std::string& path) const;
};

/// Times each launch in the process, on any device and thread, from its construction to `stop`.
class Profiler {
public:
  /// Launches beyond the limit count only in their kernels' totals, so that memory stays bounded.
  explicit Profiler(std::size_t max_launches = 1'000'000);
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;
  ~Profiler();

  /// Waits for the launches that it has seen. Calling it again gives the same profile.
  Profile stop();

private:
  class Recorder;
  std::unique_ptr<Recorder> recorder_;
};

/// Seconds for one run.
struct Timing {
  double median = 0;
  double least = 0;
  double most = 0;
  std::uint64_t runs = 0;

  /// Such as "12.5 us (12.4 us to 13.1 us, 16000 runs)".
  std::string text() const;
};

/// Runs `work`, which enqueues on `queue`, once to compile it and then again and again for about `seconds`, and at
/// least three times. Runs follow each other directly, so the device's caches are warm.
Timing benchmark(const Queue& queue, const std::function<void()>& work, double seconds = 0.2);

}  // namespace cubist
