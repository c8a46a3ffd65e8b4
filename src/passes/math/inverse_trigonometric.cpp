// Inverse sine, cosine and tangent: an odd polynomial of a small argument, plus some quarter turns.
#include "passes/math/coefficients.hpp"
#include "passes/math/functions.hpp"

namespace cubist::passes::math {
namespace {

/// A number of quarter turns, in the form that `add_quarter_turns` takes.
Expr quarter_turns(Expr like, int count) { return like.like(count * fitted::half_pi_factors.of(like)[0]); }

/// pi / 2 is a product of two floats, so that the one rounding of an fma is the only error.
Expr add_quarter_turns(Expr angle, Expr turns) { return fma(turns, fitted::half_pi_factors.of(angle)[1], angle); }

/// Beyond 0.55, acos(x) = 2 asin(sqrt((1 - x) / 2)) takes over. There it is under 1, which halves its rounding error.
struct Arc {
  explicit Arc(Expr x)
      : is_small(abs(x) < 0.55),
        square(select(is_small, x * x, fma(abs(x), -0.5, 0.5))),
        chord(moderate_sqrt(fma(abs(x), -2.0, 2.0))) {}

  /// asin(small) where x is small, and otherwise acos(|x|) with the sign of `signed_chord`.
  Expr angle(Expr small, Expr signed_chord) const {
    return odd_polynomial(select(is_small, small, signed_chord), square, fitted::asin);
  }

  Expr is_small;
  Expr square;
  Expr chord;
};

Expr atan_to_one(Expr x) { return odd_polynomial(x, x * x, fitted::atan); }

}  // namespace

Expr asin(Expr x) {
  const Arc arc(x);
  const Expr angle = arc.angle(abs(x), -arc.chord);
  return copysign(select(arc.is_small, angle, add_quarter_turns(angle, quarter_turns(x, 1))), x);
}

Expr acos(Expr x) {
  const Arc arc(x);
  const Expr angle = arc.angle(-x, copysign(arc.chord, x));
  const Expr turns = select(x < 0.0, quarter_turns(x, 2), 0.0);
  return add_quarter_turns(angle, select(arc.is_small, quarter_turns(x, 1), turns));
}

Expr atan(Expr x) {
  const Expr magnitude = at_most(abs(x), 0x1p60);
  const Expr is_large = magnitude > 1.0;
  const Expr angle = atan_to_one(select(is_large, moderate_reciprocal(magnitude), magnitude));
  return copysign(select(is_large, add_quarter_turns(-angle, quarter_turns(x, 1)), angle), x);
}

Expr atan2(Expr y, Expr x) {
  const Expr rise = abs(y);
  const Expr run = abs(x);
  const Expr is_steep = rise > run;
  const Expr quotient = select(is_steep, run, rise) / select(is_steep, rise, run);
  // Two zeros or two infinities have no quotient.
  const Expr slope = select(rise == run, select(run == 0.0, run, 1.0), quotient);
  const Expr angle = copysign(atan_to_one(slope), x);
  const Expr is_left = x.reinterpret(x.type().as_signed()) < 0;
  const Expr turns = select(is_steep, quarter_turns(x, 1), select(is_left, quarter_turns(x, 2), 0.0));
  return copysign(add_quarter_turns(select(is_steep, -angle, angle), turns), y);
}

}  // namespace cubist::passes::math
