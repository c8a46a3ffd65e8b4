// The parts of `expand_narrow_op`, and what they share.
#pragma once

#include "ir/expr.hpp"
#include "passes/expand/expand.hpp"

namespace cubist::passes::narrow {

Expansion expand_cast;
Expansion expand_atomic;

/// Does an atomic op on the bits from `position` on of the word at `index`, which has the type of `position`. The
/// word's other bits are written back as they were, in the same step.
ir::Value* update_within_word(ir::Builder& builder, const ir::Op& op, ir::Value* memory, ir::Value* index,
                              ir::Value* position);

/// A scalar or vector of floats other than f32 and f64.
inline bool is_narrow_float(ir::Type type) {
  return type.is(ir::Float | ir::Minifloat) && type.dtype() != DType::F32 && type.dtype() != DType::F64;
}
inline bool is_small_integer(ir::Type type) { return type.is_integer() && type.scalar_bits() < 32; }

/// The 32-bit type that holds each value of a narrow float or small integer.
inline DType wide_type(ir::Type type) {
  if (!type.is_integer()) return DType::F32;
  return type.is_signed() ? DType::I32 : DType::U32;
}

/// The same bits as unsigned integers, and as another scalar of the same size.
inline ir::Expr bits_of(ir::Expr x) { return x.reinterpret(x.type().as_unsigned()); }
inline ir::Expr bits_as(ir::Expr x, DType type) { return x.reinterpret(x.type().with(type)); }

}  // namespace cubist::passes::narrow
