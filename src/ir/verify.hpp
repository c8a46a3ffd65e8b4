#pragma once

#include "ir/module.hpp"

namespace cubist::ir {

/// Throws a KernelError, at the op's location, unless the module is well formed.
void verify(const Module& module);

}  // namespace cubist::ir
