// IR in, Metal Shading Language 3.2 out. It needs no device.
#pragma once

#include "targets/code.hpp"

namespace cubist::ir {
class Module;
}

namespace cubist::targets::metal {

/// Compiles a module that `passes::define` has been through. The module is used up. Buffer 0 of the kernel holds 8
/// bytes for each parameter: a GPU address, or a scalar's bits.
Code translate(ir::Module& module);

}  // namespace cubist::targets::metal
