// The `check` device: an interpreter of the IR that reports a kernel's mistakes.
#pragma once

#include <cstdint>
#include <limits>

#include "backends/backend.hpp"
#include "ir/evaluate.hpp"

namespace cubist::backends::check {

using Evaluate = decltype(ir::evaluate);

/// Users get the defaults. The others make the device an oracle for differential tests.
struct Options {
  /// A false guard and a zero divisor take their defined values, as on other devices.
  bool lenient = false;
  /// Whether races and reads of uninitialised memory are reported. Optimised code may have harmless ones.
  bool watch_memory = true;
  /// Makes other choices where the IR leaves them open: the order of cubes, planes and atomics, the bits of a NaN, and
  /// what an inactive lane holds. A kernel whose results change has no one right answer.
  bool contrary = false;
  /// Memory follows PTX's rules: a vector is aligned to its whole size, and an atomic may take in the word around a
  /// byte.
  bool ptx_memory = false;
  /// What scalar ops mean. Another function can imitate hardware that gets some of them wrong.
  Evaluate* evaluate = ir::evaluate;
  /// A launch fails once its planes have repeated loops this often.
  std::uint64_t max_trips = std::numeric_limits<std::uint64_t>::max();
};

std::unique_ptr<Driver> open(const Options& options);

}  // namespace cubist::backends::check
