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
  Expr exponent;  ///< n, as `Whole::exponent` gives it.
};

Reduced reduce(Expr x) {
  const Whole n = nearest_whole(x, std::numbers::log2e);
  Expr rest = x;
  for (const double part : fitted::ln2_parts.of(x)) rest = fma(n.value, -part, rest);
  return {rest, n.exponent()};
}

Expr expm1_of_rest(Expr rest) { return fma(rest * rest, polynomial(rest, fitted::expm1), rest); }

Expr exp2_of_rest(Expr rest) { return fma(rest, polynomial(rest, fitted::exp2), 1.0); }

Expr value_of(Scaled result, Expr x, double limit) {
  return unless_rare(abs(x) < limit, result.normal_value(), [&] { return result.any_value(x, limit); });
}

/// exp(x) - 1, while 2^n is a normal number.
Expr moderate_expm1(Expr expm1_rest, Expr exponent) {
  const Expr power = from_bits(exponent + Format(expm1_rest).one);
  return fma(expm1_rest, power, power - 1.0);
}

/// Below this, exp(x) / 2 is in the domain of `moderate_reciprocal`; above it, exp(-x) is lost beside exp(x).
double hyperbolic_limit(Expr x) { return by_type(x, 80, 690); }

}  // namespace

Expr Scaled::any_value(Expr x, double limit) const {
  // Half of the power is applied by a multiplication, which rounds a subnormal result and overflows to infinity.
  const Format format(x);
  const ir::Type bits = exponent.type();
  const Expr half = (exponent.reinterpret(bits.as_signed()) >> 1).reinterpret(bits) & ~format.fraction_mask;
  const Expr product = Scaled{significand, exponent - half}.normal_value() * from_bits(half + format.one);
  const Expr extreme = select(x < 0.0, 0.0, x + infinity);
  return select(abs(x) < 1.25 * limit, product, extreme);
}

Expr exp(Expr x) {
  const auto [rest, exponent] = reduce(x);
  return value_of({fma(rest, polynomial(rest, fitted::exp), 1.0), exponent}, x, exp_limit(x));
}

Expr exp2(Expr x) {
  const Whole n = nearest_whole(x);
  return value_of({exp2_of_rest(x - n.value), n.exponent()}, x, Format(x).bias - 1);
}

Expr expm1(Expr x) {
  const Reduced reduced = reduce(at_least(x, -40));
  const Expr tail = expm1_of_rest(reduced.rest);
  return unless_rare(x < exp_limit(x), copysign(moderate_expm1(tail, reduced.exponent), x),
                     [&] { return Scaled{tail + 1.0, reduced.exponent}.any_value(x, exp_limit(x)); });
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
  const Expr rising = from_bits(half + reduced.exponent);
  const Expr falling = from_bits(half - reduced.exponent);
  const Expr sinh_k = rising - falling;
  const Expr sum = fma(rising + falling, odd, sinh_k * even) + sinh_k;

  const double limit = hyperbolic_limit(x);
  const Expr result = unless_rare(magnitude < limit, sum, [&] {
    return Scaled{even + odd + 1.0, reduced.exponent - format.exponent_unit}.any_value(magnitude, limit);
  });
  return copysign(result, x);
}

Expr cosh(Expr x) {
  const Expr magnitude = abs(x);
  const auto [rest, exponent] = reduce(magnitude);
  const Expr slope = fma(rest, polynomial(rest, fitted::expm1), 1.0);
  const Scaled half_exp{fma(rest, slope, 1.0), exponent - Format(x).exponent_unit};
  const Expr rising = half_exp.normal_value();
  const double limit = hyperbolic_limit(x);
  return unless_rare(magnitude < limit, fma(moderate_reciprocal(rising), 0.25, rising),
                     [&] { return half_exp.any_value(magnitude, limit); });
}

Expr tanh(Expr x) {
  const Expr magnitude = at_most(abs(x), by_type(x, 10, 20));
  if (!is_f32(x)) {
    const auto [rest, exponent] = reduce(magnitude + magnitude);
    const Expr grown = moderate_expm1(expm1_of_rest(rest), exponent);
    return copysign(grown / (grown + 2.0), x);
  }
  // That quotient would be off by over 2 ULP. This is 1 - 2 / (exp(2 x) + 1), with a polynomial where that cancels.
  constexpr double factor = 2 * std::numbers::log2e;
  const Whole n = nearest_whole(magnitude, factor);
  const Expr power = from_bits(n.exponent() + Format(x).one);
  const Expr denominator = fma(exp2_of_rest(fma(magnitude, factor, -n.value)), power, 1.0);
  const Expr large = fma(moderate_reciprocal(denominator), -2.0, 1.0);
  const Expr small = odd_polynomial(magnitude, magnitude * magnitude, fitted::tanh);
  return copysign(select(magnitude < 0.7, small, large), x);
}

}  // namespace cubist::passes::math
