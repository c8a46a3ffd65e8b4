// The math functions, on f32 or f64 at any width, and the steps that several of them share. docs/math.md gives their
// error bounds. They use only ops whose results are defined bit for bit.
#pragma once

#include "passes/math/real.hpp"

namespace cubist::passes::math {

// exponential.cpp
Expr exp(Expr x);
Expr exp2(Expr x);
Expr expm1(Expr x);
Expr sinh(Expr x);
Expr cosh(Expr x);
Expr tanh(Expr x);

/// A float near 1, times 2^n.
struct Scaled {
  Expr significand;
  Whole n;

  /// Right only if the result is a normal number.
  Expr normal_value() const { return from_bits(to_bits(significand) + n.exponent()); }
  /// Overflows and underflows as it should. `x` is the exponential's argument, and `limit` is about where its results
  /// stop being normal; well past that, or for a NaN, only `x` counts.
  Expr any_value(Expr x, double limit) const;
};
/// Below this magnitude of x, exp(x) is a normal number.
inline double exp_limit(Expr x) { return by_type(x, 87, 708); }

// logarithm.cpp
Expr log(Expr x);
Expr log2(Expr x);
Expr log1p(Expr x);
Expr asinh(Expr x);
Expr acosh(Expr x);
Expr atanh(Expr x);

/// (1 + fraction) * 2^exponent, with a fraction from -0.293 to 0.415.
struct Split {
  Expr fraction;
  Expr exponent;
};
/// For a positive normal number.
Split split_normal(Expr x);
/// For any number. Where the logarithm is infinite or NaN, so is the exponent, and the fraction is finite.
Split split(Expr x);

// power.cpp
Expr pow(Expr x, Expr y);
Expr powi(Expr x, Expr n);
/// Either of those for a constant exponent that needs at most one rounding; otherwise null.
ir::Value* simple_power(Expr x, Expr y);

// trigonometric.cpp
Expr sin(Expr x);
Expr cos(Expr x);
Expr tan(Expr x);

// huge_angle.cpp
/// An angle as n turns of some size and a rest of `high + low`; `odd` is the sign bit where n is odd.
struct Angle {
  Expr high;
  Expr low;
  Expr odd;
};
enum class Grid { Multiples, HalfMultiples, Midpoints };
/// Reduces an angle of 1 or more by the nearest n pi, n pi / 2 or, for a positive x, (n - 1 / 2) pi.
Angle reduce_huge_angle(Expr x, Grid grid);

// inverse_trigonometric.cpp
Expr asin(Expr x);
Expr acos(Expr x);
Expr atan(Expr x);
Expr atan2(Expr y, Expr x);

// roots.cpp
Expr rsqrt(Expr x);
Expr hypot(Expr a, Expr b);
Expr rhypot(Expr a, Expr b);
/// For a positive normal number.
Expr moderate_rsqrt(Expr x);

// erf.cpp
Expr erf(Expr x);

// fmod.cpp
Expr fmod(Expr a, Expr b);
/// a modulo b, for positive numbers, given their rounded quotient, which is below 2^21 (2^50 for f64).
Expr small_remainder(Expr a, Expr b, Expr quotient);

// approximate.cpp
/// An f32 op under `fast_math`, given its operands; null if the accurate function is no slower.
ir::Value* approximate(ir::Opcode code, Expr x, Expr y);

}  // namespace cubist::passes::math
