#pragma once

#include "backends/backend.hpp"

namespace cubist::backends {

/// Whether the driver gives the right `mma` of f16 fragments into f32, in a plane of 32. Vulkan does not say which lane
/// holds which element of a cooperative matrix, so this tries one product of numbers that any other layout gets wrong.
bool multiplies_fragments(Driver& driver);

}  // namespace cubist::backends
