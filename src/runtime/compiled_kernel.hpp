#pragma once

#include "runtime/launch_observer.hpp"
#include "runtime/queue_state.hpp"

namespace cubist::detail {

/// One variant of a kernel, loaded on one device.
class CompiledKernel {
public:
  /// Takes a traced module, which is used up, all the way. Throws an Error if the device cannot run it.
  CompiledKernel(DeviceState& device, ir::Module& module);

  /// Sends a launch, inside a Submission. `cubes` is not empty, and within the device's limits.
  void launch(QueueState& queue, const Dim3& cubes, std::span<const std::uint64_t> arguments) const {
    require_whole_clusters(cubes);
    if (is_observed()) [[unlikely]] {
      return observe(queue, name_, cubes, units_, [&] { send(queue, cubes, arguments); });
    }
    send(queue, cubes, arguments);
  }

  /// Throws an Error unless the cubes make whole clusters.
  void require_whole_clusters(const Dim3& cubes) const {
    if (cluster_ != Dim3{}) [[unlikely]]
      check_clusters(cubes);
  }

  /// Whether it has `print` or `assert_`. If not, its program needs nothing of a queue.
  bool reports() const { return first_report_ != 0; }
  const backends::Program& program() const { return *program_; }

  const std::string& name() const { return name_; }

private:
  void check_clusters(const Dim3& cubes) const;
  void send(QueueState& queue, const Dim3& cubes, std::span<const std::uint64_t> arguments) const {
    reports() ? queue.reports.launch(*program_, cubes, arguments, first_report_)
              : queue.stream.launch(*program_, cubes, arguments);
  }

  std::string name_;
  Dim3 units_;
  Dim3 cluster_;
  std::unique_ptr<backends::Program> program_;
  std::uint32_t first_report_ = 0;
};

}  // namespace cubist::detail
