// What WGSL has.
#pragma once

#include "targets/source/spelling.hpp"

namespace cubist::targets::wgsl {

/// Null unless the op is one expression of its operands.
const source::Spelling* find_spelling(const ir::Op& op);

/// Whether the op can be printed once its vectors, narrow values and memory are lowered. The rest go to `expand_ops`.
bool is_native(const ir::Op& op);

/// Whether an array may keep this element type.
bool is_storable(ir::Type element, ir::Space space);

}  // namespace cubist::targets::wgsl
