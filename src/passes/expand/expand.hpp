// Expansions: each says how one op is made of simpler ones. They define the Derived ops, and supply what a target
// lacks, once for all targets.
#pragma once

#include "ir/builder.hpp"
#include "support/function_ref.hpp"

namespace cubist::passes {

/// Replaces each op that `native` refuses with its expansion, and so on for the ops of that expansion and of any
/// function that it adds. Throws a KernelError at an op that has none. `target` names the device in that message.
void expand_ops(ir::Module& module, std::string_view target, FunctionRef<bool(const ir::Op&)> native);

/// Emits the op's equal with the builder, which stands before it, and returns the new result. Returns null, having
/// emitted nothing, for an op that it does not know. Expansions work at any vector width. For an op
/// with no result, any value means that it is done.
using Expansion = ir::Value*(ir::Builder&, const ir::Op&);

/// Integer ops. A `div`, `rem` or shift becomes one with the InDomain flag, or a multiplication for a constant divisor.
Expansion expand_integer_op;
/// Float ops that are a few exact steps: clamps, tests, `copysign`, NaN-keeping `min` and `max`, and so on.
Expansion expand_float_op;
/// Whole-vector ops.
Expansion expand_vector_op;
/// Leaves `cube_pos` and `cube_count` along single axes, and `unit_pos` either along single axes or linear.
Expansion expand_position;
/// Plane ops, as ballots and shuffles.
Expansion expand_plane_op;

}  // namespace cubist::passes
