// The error function, from one polynomial and no exponential.
#include "passes/math/coefficients.hpp"
#include "passes/math/functions.hpp"

namespace cubist::passes::math {

// erf(x) = 1 - (1 - v / k)^k. The power shrinks the error of v as the result nears 1, where a polynomial does worst,
// and no result passes 1. Each step halves k, and is arranged to lose nothing near 0.
Expr erf(Expr x) {
  const Expr magnitude = at_most(abs(x), by_type(x, 4, 6));
  Expr v = fma(magnitude, polynomial(magnitude, fitted::erf), magnitude);
  for (int k = is_f32(x) ? 2 : 4; k > 1; k /= 2) v = fma(v * (-0.5 / k), v, v);
  return copysign(v, x);
}

}  // namespace cubist::passes::math
