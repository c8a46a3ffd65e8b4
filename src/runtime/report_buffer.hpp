// The host's side of `print` and `assert_`.
#pragma once

#include <atomic>
#include <mutex>

#include "backends/backend.hpp"
#include "passes/reports.hpp"

namespace cubist::detail {

/// Checks a kernel's reports and keeps them for the life of the process, as its launches may outlast it. Returns the
/// number of the first, or 0 if there is none.
std::uint32_t register_reports(std::vector<passes::Report> reports);

/// Where the kernels of one queue report. It takes device memory only once a kernel needs it.
class ReportBuffer {
public:
  ReportBuffer(backends::Driver& driver, backends::Stream& stream) : driver_(driver), stream_(stream) {}
  ReportBuffer(const ReportBuffer&) = delete;
  ReportBuffer& operator=(const ReportBuffer&) = delete;
  /// Delivers what is left. A failed assertion goes to standard error, as nobody is left to catch it.
  ~ReportBuffer();

  /// Launches a kernel that has reports, adding its last two arguments.
  void launch(const backends::Program& program, const Dim3& cubes, std::span<const std::uint64_t> arguments,
              std::uint32_t first_report);

  /// Writes what was printed to standard output, and throws a KernelError if an assertion failed.
  void deliver() {
    if (pending_.load(std::memory_order_acquire)) drain();
  }

private:
  void drain();
  void clear(std::size_t words);

  backends::Driver& driver_;
  backends::Stream& stream_;
  std::mutex mutex_;
  backends::Address address_ = 0;
  std::atomic<bool> pending_ = false;
};

}  // namespace cubist::detail
