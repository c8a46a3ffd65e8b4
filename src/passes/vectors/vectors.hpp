// Passes that fit vectors to a target. None changes a result or the layout of memory. They take functions without
// variables, and may leave unused ops for `eliminate_dead_code`.
#pragma once

#include "passes/passes.hpp"
#include "support/function_ref.hpp"

namespace cubist::passes {

/// The widest access that `merge_accesses` makes and `split_accesses` leaves.
inline constexpr unsigned max_access_bytes = 16;

/// Leaves no value and no array element wider than `max_width`, a power of two that is at least 4. An array of wide
/// vectors becomes a longer one of their parts, whose length must still fit the type of its indices.
void unroll_vectors(ir::Module& module, unsigned max_width);

/// Turns each op on vectors that acts per component, and each atomic update, into ops on scalars. A Packable op instead
/// becomes ops on packs of `pack_width(op)` components, a power of two, with narrower ones for a tail or where an
/// atomic is not aligned. Values keep their width, and a `select` of whole vectors stays.
bool pack_vectors(ir::Function& function, FunctionRef<unsigned(const ir::Op&)> pack_width);

/// Joins the loads, and the stores, of neighbouring bytes in a block into aligned vector accesses.
Pass merge_accesses;

/// Splits loads and stores until each is aligned to its size, which is a power of two.
Pass split_accesses;

/// These passes and `expand_plane_reductions`, for `cubist opt`: unrolling to width 4, and packing narrow floats in
/// pairs.
std::span<const NamedPass> vector_passes();

}  // namespace cubist::passes
