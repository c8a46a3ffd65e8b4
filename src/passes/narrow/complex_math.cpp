#include "passes/narrow/complex_math.hpp"

#include <limits>
#include <numbers>

namespace cubist::passes::narrow {
namespace {

using ir::Expr;
using ir::Opcode;

constexpr double infinity = std::numeric_limits<double>::infinity();

double by_type(Expr x, double for_f32, double for_f64) { return x.type().dtype() == DType::F32 ? for_f32 : for_f64; }
/// Below this, a sum of a few magnitudes cannot overflow.
double huge(Expr x) { return by_type(x, 0x1p125, 0x1p1021); }
/// Below this, `exp` cannot overflow.
double exp_limit(Expr x) { return by_type(x, 88, 709); }

Expr copysign(Expr magnitude, Expr sign) { return magnitude.apply(Opcode::CopySign, sign); }
Expr larger_part(ComplexParts z) { return max(abs(z.real), abs(z.imag)); }
ComplexParts scaled(ComplexParts z, Expr factor) { return {z.real * factor, z.imag * factor}; }

ComplexParts choose(Expr condition, ComplexParts z, ComplexParts w) {
  return {select(condition, z.real, w.real), select(condition, z.imag, w.imag)};
}

/// A product in which a zero `x` wins over an infinite or NaN `y`.
Expr times_keeping_zero(Expr x, Expr y) { return x * select(x == 0.0, copysign(y.like(1.0), y), y); }

/// Moves magnitudes near either end of the range inward, by a power of four.
class Scaling {
public:
  static constexpr double down = 0x1p-2;
  static constexpr double up = 0x1p60;

  Scaling(Expr magnitude, double small)
      : magnitude_(magnitude), is_huge_(magnitude >= huge(magnitude)), is_small_(magnitude < small) {}

  Expr factor() const { return pick(down, up, 1); }
  Expr pick(double if_down, double if_up, double otherwise) const {
    return select(is_huge_, if_down, select(is_small_, if_up, magnitude_.like(otherwise)));
  }

private:
  Expr magnitude_;
  Expr is_huge_;
  Expr is_small_;
};

/// (u cosh y, v sinh y), which stays finite where small `u` and `v` keep it so.
ComplexParts times_hyperbolic(Expr u, Expr v, Expr y) {
  const Expr is_large = abs(y) > exp_limit(y);
  const Expr reduced = select(is_large, y * 0.5, y);
  const Expr cosh = reduced.apply(Opcode::Cosh);
  const Expr rest = select(is_large, cosh * 2.0, 1.0);
  const Expr sinh = reduced.apply(Opcode::Sinh);
  return {times_keeping_zero(times_keeping_zero(u, cosh), rest),
          select(y == 0.0, y * copysign(v.like(1.0), v), times_keeping_zero(times_keeping_zero(v, sinh), rest))};
}

}  // namespace

ComplexParts multiply(ComplexParts z, ComplexParts w) {
  return {fma(z.real, w.real, -(z.imag * w.imag)), fma(z.real, w.imag, z.imag * w.real)};
}

ComplexParts divide_plainly(ComplexParts z, ComplexParts w) {
  return scaled(multiply(z, {w.real, -w.imag}), 1.0 / fma(w.real, w.real, w.imag * w.imag));
}

/// Smith's method, on scaled operands.
ComplexParts divide(ComplexParts z, ComplexParts w) {
  const Expr factor = Scaling(max(larger_part(z), larger_part(w)), Scaling::up).factor();
  // Multiplying both by -i makes the divisor's real part the larger.
  const Expr turn = abs(w.real) < abs(w.imag);
  const auto [a, b] = scaled(choose(turn, {z.imag, -z.real}, z), factor);
  const auto [c, d] = scaled(choose(turn, {w.imag, -w.real}, w), factor);
  // A divisor with two zero or two infinite parts acts as a real one.
  const Expr quotient = d / c;
  const Expr is_extreme = (quotient != quotient) & (abs(c) == abs(d));
  const Expr ratio = select(is_extreme, 0.0, quotient);
  const Expr divisor = select(is_extreme, c, fma(d, ratio, c));
  return {fma(b, ratio, a) / divisor, fma(-a, ratio, b) / divisor};
}

ComplexParts sqrt(ComplexParts z) {
  const Scaling scaling(larger_part(z), 1 / Scaling::up);
  const auto [a, b] = scaled(z, scaling.factor());
  const Expr root = ((abs(a) + a.apply(Opcode::Hypot, b)) * 0.5).apply(Opcode::Sqrt) * scaling.pick(2, 0x1p-30, 1);
  const Expr height = abs(z.imag);
  const Expr larger = select(height == infinity, height, root);
  const Expr smaller = select((height == infinity) | (height == 0.0), height, height / (root * 2.0));
  const Expr is_left = z.real < 0.0;
  const Expr real = select(is_left, smaller, larger);
  const Expr imag = select(is_left | (root != root), larger, smaller);
  return {real, copysign(imag, z.imag)};
}

ComplexParts exp(ComplexParts z) {
  const Expr is_large = z.real > exp_limit(z.real);
  const Expr growth = select(is_large, z.real * 0.5, z.real).apply(Opcode::Exp);
  const Expr rest = select(is_large, growth, 1.0);
  // The angle does not matter to a length of exactly 0.
  const Expr angle = select((z.real == -infinity) & !(abs(z.imag) < infinity), 0.0, z.imag);
  return {growth * angle.apply(Opcode::Cos) * rest,
          select(angle == 0.0, angle, growth * angle.apply(Opcode::Sin) * rest)};
}

ComplexParts log(ComplexParts z) {
  const Expr larger = larger_part(z);
  const Scaling scaling(larger, 1 / Scaling::up);
  const auto [a, b] = scaled(z, scaling.factor());
  const Expr modulus = a.apply(Opcode::Hypot, b);
  const Expr far = modulus.apply(Opcode::Log) + scaling.pick(2 * std::numbers::ln2, -60 * std::numbers::ln2, 0);
  // Near the unit circle, the modulus has lost the digits that its logarithm needs.
  const Expr smaller = min(abs(z.real), abs(z.imag));
  const Expr near = fma(smaller, smaller, fma(larger, larger, -1.0)).apply(Opcode::Log1p) * 0.5;
  const Expr is_near = (larger > 0.5) & (modulus < 2.0);
  return {select(is_near, near, far), z.imag.apply(Opcode::Atan2, z.real)};
}

ComplexParts pow(ComplexParts z, ComplexParts w) {
  const ComplexParts one{z.real.like(1.0), z.real.like(0.0)};
  return choose((w.real == 0.0) & (w.imag == 0.0), one, exp(multiply(w, log(z))));
}

ComplexParts sin(ComplexParts z) {
  return times_hyperbolic(z.real.apply(Opcode::Sin), z.real.apply(Opcode::Cos), z.imag);
}

ComplexParts cos(ComplexParts z) {
  return times_hyperbolic(z.real.apply(Opcode::Cos), -z.real.apply(Opcode::Sin), z.imag);
}

/// Kahan's formula, and its limit once the real part has rounded to 1.
ComplexParts tanh(ComplexParts z) {
  const Expr tangent = z.imag.apply(Opcode::Tan);
  const Expr secant_squared = fma(tangent, tangent, 1.0);
  const Expr sinh = z.real.apply(Opcode::Sinh);
  const Expr cosh = fma(sinh, sinh, 1.0).apply(Opcode::Sqrt);
  const Expr divisor = fma(secant_squared * sinh, sinh, 1.0);
  const ComplexParts near{secant_squared * cosh * sinh / divisor, tangent / divisor};

  const Expr decay = (abs(z.real) * -2.0).apply(Opcode::Exp);
  const ComplexParts far{copysign(z.real.like(1.0), z.real), times_keeping_zero(decay, tangent * 4.0 / secant_squared)};
  const auto [real, imag] = choose(abs(z.real) > by_type(z.real, 11, 22), far, near);
  return {select(z.real == 0.0, z.real, real), select(z.imag == 0.0, z.imag, imag)};
}

}  // namespace cubist::passes::narrow
