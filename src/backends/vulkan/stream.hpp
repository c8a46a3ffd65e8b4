#pragma once

#include "backends/vulkan/gpu.hpp"

namespace cubist::backends::vulkan {

std::unique_ptr<Stream> create_stream(Gpu& gpu);

}  // namespace cubist::backends::vulkan
