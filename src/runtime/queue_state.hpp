#pragma once

#include "runtime/device_state.hpp"
#include "runtime/report_buffer.hpp"

namespace cubist::detail {

/// What copies of a Queue share.
class QueueState {
public:
  QueueState(DeviceState& on, std::unique_ptr<backends::Stream> work)
      : device(on), stream(std::move(work)), reports(*device.driver, *stream) {}

  DeviceState& device;
  const std::unique_ptr<backends::Stream> stream;
  ReportBuffer reports;
};

}  // namespace cubist::detail
