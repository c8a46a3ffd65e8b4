// Sine, cosine and tangent. Each takes a multiple of pi or pi / 2 from its argument, with pi in three parts.
#include <numbers>

#include "passes/math/coefficients.hpp"
#include "passes/math/functions.hpp"

namespace cubist::passes::math {
namespace {

/// Whether three parts of pi are enough for this angle.
Expr is_moderate(Expr x) { return abs(x) < by_type(x, 0x1p15, 0x1p36); }

/// x - count * unit * pi.
Expr subtract_turns(Expr x, Expr count, double unit) {
  for (const double part : fitted::pi_parts.of(x)) x = fma(count, -part * unit, x);
  return x;
}

/// The rest and the parity of `x` on the grid, given those that hold if it is moderate.
std::array<Expr, 2> correct_huge(Expr x, Grid grid, Expr rest, Expr odd) {
  std::array parts{rest, odd};
  replace_rare(is_moderate(x), parts, [&] {
    const Angle angle = reduce_huge_angle(x, grid);
    return std::vector{angle.high, angle.odd};
  });
  return parts;
}

Expr sin_on_grid(Expr x, Grid grid, Expr count, Expr count_is_odd) {
  const auto [rest, odd] = correct_huge(x, grid, subtract_turns(x, count, 1), count_is_odd);
  return flip_sign(odd_polynomial(rest, rest * rest, fitted::sin), odd);
}

/// Inverting the rounded tangent of a rounded rest would be off by over 2 ULP, so both carry their errors along.
Expr tan_f32(Expr x, Whole n) {
  const std::span<const double> part = fitted::half_pi_parts.f32;
  const Expr exact = fma(n.value, -part[0], x);
  // The later parts are negative. Where n is 0, each product is -0 and the overshoot is +0, which keeps an x of -0.
  const Expr minus_n = 0.0 - n.value;
  const Expr rounded = fma(minus_n, part[2], fma(minus_n, part[1], exact));
  std::array parts{rounded, fma(n.value, part[1], rounded - exact), (n.bits & 1) != 0};
  // Past this limit, the third part of pi costs too much accuracy near the poles.
  replace_rare(abs(x) < 0x1p12, parts, [&] {
    const Angle angle = reduce_huge_angle(x, Grid::HalfMultiples);
    return std::vector{angle.high, -angle.low, angle.odd != 0};
  });
  const auto [rest, overshoot, is_odd] = parts;

  // The overshoot is known only for a large rest, and matters most there, so it is weighted by r^2.
  const Expr square = rest * rest;
  const Expr excess = fma(rest, polynomial(square, fitted::tan), -overshoot);
  const Expr tangent = fma(square, excess, rest);
  const Expr lost = fma(square, excess, rest - tangent);
  const Expr inverse = moderate_reciprocal(-tangent);
  const Expr residual = fma(inverse, lost, fma(inverse, tangent, 1.0));
  return select(is_odd, fma(inverse, residual, inverse), tangent);
}

}  // namespace

Expr sin(Expr x) {
  const Whole n = nearest_whole(x, std::numbers::inv_pi);
  return sin_on_grid(x, Grid::Multiples, n.value, n.odd());
}

Expr cos(Expr x) {
  const Expr magnitude = abs(x);
  const Whole n = nearest_whole(fma(magnitude, std::numbers::inv_pi, 0.5));
  return sin_on_grid(magnitude, Grid::Midpoints, n.value - 0.5, n.odd());
}

Expr tan(Expr x) {
  const Whole n = nearest_whole(x, 2 * std::numbers::inv_pi);
  if (is_f32(x)) return tan_f32(x, n);
  const auto [rest, odd] = correct_huge(x, Grid::HalfMultiples, subtract_turns(x, n.value, 0.5), n.odd());
  const Expr square = rest * rest;
  const Expr rest_by_tangent = fma(square, polynomial(square, fitted::cot), 1.0);
  const Expr is_even = odd == 0;
  return flip_sign(select(is_even, rest, rest_by_tangent) / select(is_even, rest_by_tangent, rest), odd);
}

}  // namespace cubist::passes::math
