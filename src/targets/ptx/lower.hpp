// Rewrites that only PTX needs.
#pragma once

#include "ir/module.hpp"

namespace cubist::targets::ptx {

/// Divides f32 by a constant with multiplications, still correctly rounded. The hardware's division has a slow path
/// that takes the driver longer to compile than the whole of a small kernel.
void lower_division_by_constants(ir::Function& function);

/// ptxas turns max(min(x, 1), 0), however it is spelt, into a saturation, which gives 0 for a NaN instead of 1. This
/// hides the pattern, by comparing scalars with the neighbours of 1 instead.
void hide_bounds_of_one(ir::Function& function);

/// Takes both halves of a 32-bit product from one wide multiplication, which ptxas finds for itself only sometimes.
void join_half_products(ir::Function& function);

/// Widens fp8 to f32 by way of f16, which holds each of its values.
void lower_fp8_casts(ir::Function& function);

}  // namespace cubist::targets::ptx
