// Exponentials and hyperbolic functions. Each takes n log(2) from its argument, and puts 2^n into the result's
// exponent.
#include <numbers>

#include "passes/math/coefficients.hpp"
#include "passes/math/functions.hpp"

namespace cubist::passes::math {
namespace {

/// n log(2) + rest.
struct Reduced {
  Expr rest;
  Whole n;
};

Reduced reduce(Expr x) {
  const Whole n = nearest_whole(x, std::numbers::log2e);
  Expr rest = x;
  for (const double part : fitted::ln2_parts.of(x)) rest = fma(n.value, -part, rest);
  return {rest, n};
}

Expr value_of(Scaled result, Expr x, double limit) {
  return unless_rare(abs(x) < limit, result.normal_value(), [&] { return result.any_value(x, limit); });
}

/// Below this, exp(x) / 2 is in the domain of `moderate_reciprocal`; above it, exp(-x) is lost beside exp(x).
double hyperbolic_limit(Expr x) { return by_type(x, 80, 690); }

}  // namespace

Expr Scaled::any_value(Expr x, double limit) const {
  // Half of the power is applied by a multiplication, which rounds a subnormal result and overflows to infinity.
  const Format format(x);
  const Expr half = n.bits << (format.fraction_width - 1) & ~format.fraction_mask;
  const Expr product = from_bits(to_bits(normal_value()) - half) * from_bits(half + format.one);
  const Expr extreme = select(x < 0.0, 0.0, x + infinity);
  return select(abs(x) < 1.25 * limit, product, extreme);
}

Expr exp(Expr x) {
  const auto [rest, n] = reduce(x);
  return value_of({fma(rest, polynomial(rest, fitted::exp), 1.0), n}, x, exp_limit(x));
}

Expr exp2(Expr x) {
  const Whole n = nearest_whole(x);
  const Expr rest = x - n.value;
  return value_of({fma(rest, polynomial(rest, fitted::exp2), 1.0), n}, x, Format(x).bias - 1);
}

Expr expm1(Expr x) {
  const Reduced reduced = reduce(at_least(x, -40));
  const Expr tail = fma(reduced.rest * reduced.rest, polynomial(reduced.rest, fitted::expm1), reduced.rest);
  const Expr power = reduced.n.power_of_two();
  return unless_rare(x < exp_limit(x), copysign(fma(tail, power, power - 1.0), x),
                     [&] { return Scaled{tail + 1.0, reduced.n}.any_value(x, exp_limit(x)); });
}

// sinh(k + r) = sinh(k) cosh(r) + cosh(k) sinh(r), where k = n log(2). No division is needed, and nothing cancels at 0.
Expr sinh(Expr x) {
  const Format format(x);
  const Expr magnitude = abs(x);
  const Reduced reduced = reduce(magnitude);
  const Expr square = reduced.rest * reduced.rest;
  const Expr even = square * polynomial(square, fitted::cosh);
  const Expr odd = odd_polynomial(reduced.rest, square, fitted::sinh);

  const std::uint64_t half = format.one - format.exponent_unit;
  const Expr rising = from_bits(half + reduced.n.exponent());
  const Expr falling = from_bits(half - reduced.n.exponent());
  const Expr sinh_k = rising - falling;
  const Expr sum = fma(rising + falling, odd, sinh_k * even) + sinh_k;

  const double limit = hyperbolic_limit(x);
  const Expr result = unless_rare(
      magnitude < limit, sum, [&] { return Scaled{fma(even + odd, 0.5, 0.5), reduced.n}.any_value(magnitude, limit); });
  return copysign(result, x);
}

Expr cosh(Expr x) {
  const Expr magnitude = abs(x);
  const auto [rest, n] = reduce(magnitude);
  const Scaled half_exp{fma(rest, polynomial(rest, fitted::half_exp), 0.5), n};
  const Expr rising = half_exp.normal_value();
  const double limit = hyperbolic_limit(x);
  return unless_rare(magnitude < limit, fma(moderate_reciprocal(rising), 0.25, rising),
                     [&] { return half_exp.any_value(magnitude, limit); });
}

// 1 - 1 / (1 + h), where h = expm1(2 x) / 2. The reciprocal's residual restores what that subtraction cancels.
Expr tanh(Expr x) {
  const Expr magnitude = at_most(abs(x), by_type(x, 10, 20));
  const Whole n = nearest_whole(magnitude, 2 * std::numbers::log2e);
  const Expr rest = fma(n.value, -std::numbers::ln2 / 2, magnitude);
  const Expr power = n.power_of_two();
  const Expr h = fma(fma(rest * rest, polynomial(rest, fitted::half_expm1), rest), power, fma(power, 0.5, -0.5));
  const Expr inverse = moderate_reciprocal(h + 1.0);
  const Expr rough = 1.0 - inverse;
  return copysign(fma(inverse, fma(inverse, h, -rough), rough), x);
}

}  // namespace cubist::passes::math
