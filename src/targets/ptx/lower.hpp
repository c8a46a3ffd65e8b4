// Rewrites that only PTX needs.
#pragma once

#include "ir/module.hpp"
#include "targets/ptx/ptx.hpp"

namespace cubist::targets::ptx {

/// Builds from compare-and-exchange the atomic updates that the hardware lacks or would get wrong.
void lower_atomics(ir::Function& function, Architecture architecture);

/// Loads and stores bools as bytes.
void lower_bools_in_memory(ir::Function& function);

/// Widens fp8 to f32 by way of f16, which holds each of its values.
void lower_fp8_casts(ir::Function& function);

}  // namespace cubist::targets::ptx
