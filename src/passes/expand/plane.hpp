#pragma once

#include "ir/module.hpp"
#include "support/function_ref.hpp"

namespace cubist::passes {

/// Expands the plane reductions and scans that `native` refuses, as `expand_plane_op` does, but leaves out the code for
/// inactive lanes where there can be none.
bool expand_plane_reductions(ir::Function& function, FunctionRef<bool(const ir::Op&)> native);

}  // namespace cubist::passes
