#pragma once

#include <algorithm>

#include "support/function_ref.hpp"

namespace cubist::detail {

/// The seconds for one run of work that may be too short for the clock. `time(n)` times n runs in a row; `repeats`
/// grows until that takes a millisecond, and is kept for the next sample.
inline double time_one_run(unsigned& repeats, FunctionRef<double(unsigned)> time) {
  constexpr double long_enough = 1e-3;
  constexpr unsigned max_repeats = 1 << 16;
  while (true) {
    const double seconds = time(repeats);
    if (seconds >= long_enough || repeats >= max_repeats) return seconds / repeats;
    const double growth = 1.25 * long_enough / std::max(seconds, long_enough / 8);
    repeats = static_cast<unsigned>(repeats * growth) + 1;
  }
}

}  // namespace cubist::detail
