// Which seeds a test runs.
#pragma once

#include <cstdint>

#include "support/function_ref.hpp"

namespace cubist::fuzz {

/// The number in an environment variable, or `otherwise` if it is not set.
std::uint64_t setting(const char* variable, std::uint64_t otherwise);

/// Calls `run` with CUBIST_FUZZ_COUNT seeds from CUBIST_FUZZ_SEED on. If a call crashes or hangs, its seed is printed
/// as the process ends.
void for_each_seed(std::uint64_t default_count, FunctionRef<void(std::uint64_t)> run);

/// Puts off the end of a call that is slow but not stuck.
void note_progress();

}  // namespace cubist::fuzz
