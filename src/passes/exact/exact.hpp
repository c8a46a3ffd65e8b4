// The IR's exact results on shader hardware, which promises less: its division and square root may be estimates, its
// `fma` may round twice, and it leaves signed remainders and casts out of range undefined.
#pragma once

#include "ir/expr.hpp"
#include "passes/expand/expand.hpp"

namespace cubist::passes {

/// What a device's own instructions on one float type get right. Sums and products of normal numbers always are.
struct FloatUnit {
  /// Every instruction takes and gives subnormals. NVIDIA's Vulkan driver keeps them in f32 sums and products, but not
  /// in comparisons or `fma`.
  bool subnormals = true;
  bool fma = true;
  bool division = true;
  bool sqrt = true;
  /// The compiler does not take x + 0 for x, nor x * 0 or x - x for 0. Where it does, `hide_floats` stops it.
  bool identities = true;
};

struct Arithmetic {
  FloatUnit f16;
  FloatUnit f32;
  FloatUnit f64;

  const FloatUnit& of(ir::Type type) const;
};

/// Whether a shader's instruction for the op, if it has one, gives the IR's result. A target refuses the others in
/// `expand_ops`.
bool is_exact(const ir::Op& op, const Arithmetic& arithmetic);

/// Supplies what `is_exact` refuses. It leaves divisions and roots with the Approximate flag, which need 16 good bits,
/// and casts with the InDomain flag. An f32 `fma` becomes f64 arithmetic. The target must round each op on its own.
Expansion expand_exact_op;

/// Between this and its inverse, neither a quotient nor its remainder overflows or underflows in f32.
inline constexpr double moderate_magnitude = 0x1p60;

/// The correctly rounded quotient of moderate numbers, without a division.
ir::Expr divide_by_constant(ir::Expr x, double divisor);

}  // namespace cubist::passes
