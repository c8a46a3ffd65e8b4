#pragma once

#include "targets/llvm/frame.hpp"

namespace cubist::targets::llvm {

/// The text of the whole LLVM module: the entry point, named `entry`, and a copy of each function that it calls for
/// each set of shapes that it is called with.
std::string write_module(Assembly& assembly, const ir::Module& module, std::string_view entry);

}  // namespace cubist::targets::llvm
