// Rewrites and analyses that only WGSL needs.
#pragma once

#include <unordered_set>

#include "ir/module.hpp"

namespace cubist::targets::wgsl {

/// A float `atomic_add` is a loop in any case, so it needs no second one for subnormals.
void skip_hardware_float_adds(ir::Function& function);

void drop_plane_barriers(ir::Function& function);

/// The `sync_cube` ops that may stand between two accesses to a written buffer. Ordering buffers costs far more than
/// ordering shared memory.
std::unordered_set<const ir::Op*> find_storage_barriers(const ir::Function& kernel);

}  // namespace cubist::targets::wgsl
