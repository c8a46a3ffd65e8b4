// The rules of `simplify`. Each returns what stands for the op's one result, or null, having emitted nothing.
//
// A rule emits only ops that any target has wherever it has the original, since `clean_up` runs after lowering.
#pragma once

#include "ir/builder.hpp"

namespace cubist::passes {

/// Ops with the Each trait on integers and bools. A constant operand of a commutative op is on the right.
ir::Value* simplify_integer_op(ir::Builder& b, const ir::Op& op);
/// The same on floats. The result keeps its bits, unless the op's flags allow otherwise.
ir::Value* simplify_float_op(ir::Builder& b, const ir::Op& op);
/// Ops that regroup components or bytes.
ir::Value* simplify_vector_op(ir::Builder& b, const ir::Op& op);

}  // namespace cubist::passes
