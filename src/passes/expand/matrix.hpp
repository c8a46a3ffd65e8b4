// The fallback for matrix units.
#pragma once

#include "ir/module.hpp"
#include "support/function_ref.hpp"

namespace cubist::passes {

/// Replaces each matrix op that `native` refuses with shuffles, arithmetic and plain accesses. A defined module stays
/// so. Throws a KernelError, which names `target`, at an asynchronous op that `native` refuses.
void expand_matrix_ops(ir::Module& module, std::string_view target, FunctionRef<bool(const ir::Op&)> native);
/// For a target that has none of them.
void expand_matrix_ops(ir::Module& module, std::string_view target);

}  // namespace cubist::passes
