#pragma once

#include "passes/passes.hpp"

namespace cubist::targets::llvm {

/// Makes the loop `for (i = first + unit; i < end; i += step) body` uniform:
///
///     for (base = first; base < end; base += step) {
///       if (unit < end - base) { i = base + unit; body }
///       sync_cube
///     }
///
/// All trips but the last then need no masks. The barrier is added where the body streams through global memory: it
/// makes the gangs take each trip together, so that they read in order, where each alone would read every so-manyth
/// line.
passes::Pass even_out_unit_loops;

}  // namespace cubist::targets::llvm
