// Lowerings of the types that hardware may lack.
#pragma once

#include "passes/expand/expand.hpp"

namespace cubist::passes {

/// Ops on, and casts to or from, narrow floats and small integers, as ops on wider types. Tried before any other
/// expansion.
Expansion expand_narrow_op;

/// Rewrites complex values as their parts, so that no complex type is left.
void lower_complex(ir::Module& module);

}  // namespace cubist::passes
