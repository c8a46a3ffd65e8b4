// Runs HIP and Metal source on the host, compiled by clang with traps for undefined behaviour. It tests the logic of
// the source, and says nothing of what AMD's or Apple's compiler makes of it.
#pragma once

#include "backends/backend.hpp"

namespace cubist::test {

/// Why nothing can be emulated here; empty if it can.
std::string emulator_unavailable();

/// `target` is "metal", or an AMD architecture.
std::unique_ptr<backends::Driver> open_emulator(const std::string& target, unsigned plane_size);

}  // namespace cubist::test
