// Control flow: real branches where the units of a level agree, and masks where they may not.
#pragma once

#include "targets/llvm/frame.hpp"

namespace cubist::targets::llvm {

/// Writes an op that has no regions and is no terminator, in the current gang.
using OpWriter = FunctionRef<void(const ir::Op&)>;

/// Writes the kernel's body for one cube, and leaves the frame where the cube is done.
void write_kernel_body(Frame& frame, const ir::Function& kernel, OpWriter write_op);

/// Writes a function's body for the frame's mask. Returns the mask of the lanes that return, and then the results.
std::vector<Reg> write_function_body(Frame& frame, const ir::Function& function, OpWriter write_op);

}  // namespace cubist::targets::llvm
