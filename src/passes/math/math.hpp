// The math library.
#pragma once

#include "passes/expand/expand.hpp"

namespace cubist::passes {

/// The math library's ops on f32 and f64.
Expansion expand_math_op;

/// Whether this is a Derived op, under `fast_math`, that `define` leaves for the target, whose hardware may have it.
bool is_hardware_approximation(const ir::Op& op);

}  // namespace cubist::passes
