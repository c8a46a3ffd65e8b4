#pragma once

#include "backends/webgpu/mover.hpp"

namespace cubist::backends::webgpu {

/// A stream on the device's one queue. Without timestamps, a timed event waits, and reads the host's clock.
std::unique_ptr<Stream> create_stream(Batches& batches, Mover& mover, bool has_timestamps);

}  // namespace cubist::backends::webgpu
