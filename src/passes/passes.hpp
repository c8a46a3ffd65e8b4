// The shared passes, and the pipelines that every kernel goes through.
#pragma once

#include <span>
#include <string_view>

#include "ir/module.hpp"

namespace cubist::passes {

/// The first step for a traced module: variables become SSA values, dead code goes, and multiply-adds are fused.
void canonicalize(ir::Module& module);

/// Fixes what a module computes, bit for bit, on every device: `canonicalize`, and then Derived ops are expanded. The
/// `check` device runs the result as it is.
void define(ir::Module& module);

/// Makes a defined module faster without changing any result.
void optimize(ir::Module& module);

/// The cheap part of `optimize`, for use after a target's lowerings: folds, simplifies, merges and removes.
void clean_up(ir::Module& module);

/// A pass over one function. Returns whether it changed anything.
using Pass = bool(ir::Function&);

/// Runs a pass on each function. With CUBIST_VERIFY set, verifies the result and blames `name` for a fault.
bool run(ir::Module& module, std::string_view name, Pass& pass);
/// With CUBIST_VERIFY set, throws an InternalError that blames `name` unless the module is well formed.
void verify_after(const ir::Module& module, std::string_view name);

struct NamedPass {
  std::string_view name;
  void (*run)(ir::Module&);
};
/// What `cubist opt` can run.
std::span<const NamedPass> named_passes();

// One pass a file.

/// Replaces `variable`, `get` and `set` with SSA values.
Pass promote_variables;
/// Fuses a float `mul` into an `add` or `sub` of the same block when both have the Contract flag and that is
/// the product's only use.
Pass fuse_multiply_add;
/// Folds constants and applies algebraic identities.
Pass simplify;
/// Removes branches, loops and carried values whose course is known, and lifts the arm that goes on out of a branch.
Pass simplify_control_flow;
/// Turns small branches into selects and guards.
Pass flatten_branches;
/// Merges equal pure ops, and loads of memory that cannot have changed.
Pass eliminate_common_subexpressions;
Pass hoist_loop_invariants;
Pass eliminate_dead_code;
/// Fully unrolls loops with a small, known trip count.
Pass unroll_loops;
/// Turns a local array whose indices are all constant into SSA values, and reads constant tables.
Pass split_arrays;
/// Folds comparisons, bounds checks among them, that follow from guards, ranges and the launch's facts.
Pass prove_comparisons;
/// Moves the constant part of an index into the access's offset, so that neighbouring accesses share an address.
Pass fold_offsets;
/// Gives the InDomain flag to divisions and shifts whose run-time divisor or count needs no special rule.
Pass prove_domains;
/// Loads and stores bools as bytes.
Pass lower_bools_in_memory;
/// For a compiler that sees only a graph of blocks: keeps each Convergent op inside the loops that it is written in.
/// Run it just before `lower_jumps`.
Pass pin_plane_ops;

/// Inlines each call that `wanted` accepts, and drops the functions that are no longer called.
void inline_calls(ir::Module& module, bool (&wanted)(const ir::Op& call));

/// Leaves only the control flow that shader languages have. Of the other passes, only `eliminate_dead_code` keeps that.
/// - A `break` or `continue` names the innermost loop around it, and leaves no `switch`.
/// - A `switch` has a 32-bit tag, and no Convergent op inside.
/// - There is no `exit` and no `unreachable`.
void lower_jumps(ir::Module& module);

}  // namespace cubist::passes
