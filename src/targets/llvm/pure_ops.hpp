// Ops with no effects, each on scalars or across the gang as its result's shape asks.
#pragma once

#include "targets/llvm/frame.hpp"

namespace cubist::targets::llvm {

/// The result of a pure op that has no regions. It adds no blocks.
Reg compute(Frame& frame, const ir::Op& op);

/// The same, but it may branch around work that is seldom needed.
Reg compute_or_skip(Frame& frame, const ir::Op& op);

/// A scalar test, far cheaper than asking each lane, which implies that the bool is `expected` in all lanes. Empty if
/// there is none.
Reg surely(Frame& frame, const ir::Value& condition, bool expected);

/// Of the whole launch along an axis, as an i64.
Reg cube_count(Frame& frame, std::int64_t axis);

}  // namespace cubist::targets::llvm
