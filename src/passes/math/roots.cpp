// Reciprocal square roots, by Newton's method, which beats a root and a division, and the lengths of 2-D vectors.
#include "passes/math/coefficients.hpp"
#include "passes/math/functions.hpp"

namespace cubist::passes::math {
namespace {

/// For a positive normal number, within 2^-15 for f32 and 2^-20 for f64.
Expr estimate_rsqrt(Expr x, const Numbers& coefficients = fitted::rsqrt) {
  // Halving and negating the bits does the same to the logarithm, roughly: x y^2 is then from 3 / 4 to 27 / 32.
  const Format format(x);
  const Expr y = from_bits(format.one / 2 * 3 - format.exponent_unit / 4 - (to_bits(x) >> 1));
  return y * polynomial(x * y * y, coefficients);
}

/// 1 - x y^2.
Expr rsqrt_residual(Expr x, Expr y) { return fma(-(x * y), y, 1.0); }

/// y / sqrt(1 - residual).
Expr refine_rsqrt(Expr y, Expr residual) {
  const Expr factor = is_f32(y) ? y * 0.5 : y * fma(residual, 0.375, 0.5);
  return fma(factor, residual, y);
}

Expr sqrt(Expr x) { return x.apply(ir::Opcode::Sqrt); }

/// The magnitudes of a vector's components, in order, so that swapping them changes no result.
struct Legs {
  Expr longer;
  Expr shorter;

  Expr square() const { return fma(longer, longer, shorter * shorter); }
  Expr has_infinity() const { return (longer == infinity) | (shorter == infinity); }
  /// A factor that brings a length whose square is not moderate into range.
  Expr rescue() const {
    const double factor = by_type(longer, 0x1p100, 0x1p700);
    return select(longer < 1.0, longer.like(factor), 1 / factor);
  }
  Legs operator*(Expr factor) const { return {longer * factor, shorter * factor}; }
};

Legs sort_legs(Expr a, Expr b) {
  const Expr first = abs(a);
  const Expr second = abs(b);
  const Expr swap = first < second;
  return {select(swap, second, first), select(swap, first, second)};
}

Expr is_moderate(Expr square) {
  const double limit = by_type(square, 0x1p100, 0x1p900);
  return (square > 1 / limit) & (square < limit);
}

}  // namespace

Expr moderate_rsqrt(Expr x) {
  const Expr y = estimate_rsqrt(x);
  return refine_rsqrt(y, rsqrt_residual(x, y));
}

Expr rsqrt(Expr x) {
  // The estimate for an f64 is made in f32, whose units have time to spare on a GPU.
  constexpr Numbers finer{fitted::rsqrt.f64, {}};
  const Expr y = is_f32(x) ? estimate_rsqrt(x) : estimate_rsqrt(x.cast(DType::F32), finer).cast(DType::F64);
  const Expr residual = rsqrt_residual(x, y);
  // The estimate is poor just where x is not in the range of positive normal f32s.
  return unless_rare(abs(residual) < by_type(x, 0x1p-14, 0x1p-18), refine_rsqrt(y, residual),
                     [&] { return 1.0 / sqrt(x); });
}

Expr hypot(Expr a, Expr b) {
  const Legs legs = sort_legs(a, b);
  const Expr square = legs.square();
  return unless_rare(is_moderate(square), moderate_sqrt(square), [&] {
    const Expr scale = legs.rescue();
    const Expr inverse = from_bits(2 * Format(a).one - to_bits(scale));
    return select(legs.has_infinity(), infinity, moderate_sqrt((legs * scale).square()) * inverse);
  });
}

Expr rhypot(Expr a, Expr b) {
  const Legs legs = sort_legs(a, b);
  const Expr square = legs.square();
  return unless_rare(is_moderate(square), moderate_rsqrt(square), [&] {
    const Expr scale = legs.rescue();
    const Expr scaled = (legs * scale).square();
    return select(legs.has_infinity(), 0.0, select(scaled == 0.0, infinity, moderate_rsqrt(scaled) * scale));
  });
}

}  // namespace cubist::passes::math
