// The error function, from one polynomial and no exponential.
#include "passes/math/coefficients.hpp"
#include "passes/math/functions.hpp"

namespace cubist::passes::math {

// The k-th power shrinks the polynomial's error as the result nears 1, where a polynomial does worst, and no result
// passes 1. Each step halves k, and is arranged to lose nothing near 0.
Expr saturating(Expr x, double limit, int k, const Numbers& coefficients) {
  const Expr magnitude = at_most(abs(x), limit);
  Expr v = fma(magnitude, polynomial(magnitude, coefficients), magnitude);
  for (; k > 1; k /= 2) v = fma(v * (-0.5 / k), v, v);
  return copysign(v, x);
}

Expr erf(Expr x) { return saturating(x, by_type(x, 4, 6), is_f32(x) ? 2 : 4, fitted::erf); }

}  // namespace cubist::passes::math
