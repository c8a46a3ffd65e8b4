#pragma once

#include "runtime/queue_state.hpp"

namespace cubist::detail {

/// One variant of a kernel, loaded on one device.
class CompiledKernel {
public:
  /// Takes a traced module, which is used up, all the way. Throws an Error if the device cannot run it.
  CompiledKernel(DeviceState& device, ir::Module& module);

  /// `cubes` is not empty, and within the device's limits.
  void launch(QueueState& queue, const Dim3& cubes, std::span<const std::uint64_t> arguments) const {
    if (first_report_ != 0) return queue.reports.launch(*program_, cubes, arguments, first_report_);
    queue.stream->launch(*program_, cubes, arguments);
  }

  const std::string& name() const { return name_; }

private:
  std::string name_;
  std::unique_ptr<backends::Program> program_;
  std::uint32_t first_report_ = 0;
};

}  // namespace cubist::detail
