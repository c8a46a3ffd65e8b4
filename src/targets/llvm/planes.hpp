// Plane ops. A kernel that has one runs a plane as one gang.
#pragma once

#include "targets/llvm/frame.hpp"

namespace cubist::targets::llvm {

/// Whether `plane_op` has this op, which is Convergent and has a result.
bool has_plane_op(const ir::Op& op);
Reg plane_op(Frame& frame, const ir::Op& op);

}  // namespace cubist::targets::llvm
