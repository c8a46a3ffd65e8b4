// f32 functions under `fast_math`. GPUs have six of them as instructions, and the others are made of those six. Every
// op made here has the Approximate flag, so a target that lacks one of the six comes back for its polynomial.
#include <numbers>

#include "passes/math/coefficients.hpp"
#include "passes/math/functions.hpp"

namespace cubist::passes::math {

using ir::Opcode;
using std::numbers::ln2;
using std::numbers::log2e;

namespace {

/// For x from -127, which gives 0, to 128, which gives infinity.
Expr moderate_rough_exp2(Expr x) {
  const Whole n = nearest_whole(x);
  const Expr rest = x - n.value;
  return fma(rest, polynomial(rest, fitted::rough_exp2), 1.0) * n.power_of_two();
}

Expr rough_exp2(Expr x) { return moderate_rough_exp2(at_least(at_most(x, 128), -127)); }

Expr rough_log2(Expr x) {
  const auto [f, exponent] = split_normal(x);
  return fma(f, polynomial(f, fitted::rough_log2), exponent);
}

/// sin(x - count pi), negated where `odd` says.
Expr rough_sin(Expr x, Expr count, Expr odd) {
  const std::span<const double> pi = fitted::pi_parts.f32;
  const Expr rest = fma(count, -pi[1], fma(count, -pi[0], x));
  return flip_sign(odd_polynomial(rest, rest * rest, fitted::rough_sin), odd);
}

Expr rough_sin(Expr x) {
  const Whole n = nearest_whole(x, std::numbers::inv_pi);
  return rough_sin(x, n.value, n.odd());
}

Expr rough_cos(Expr x) {
  const Whole n = nearest_whole(fma(x, std::numbers::inv_pi, 0.5));
  return rough_sin(x, n.value - 0.5, n.odd());
}

Expr fast_log(Expr x) { return x.apply(Opcode::Log2) * ln2; }

/// A logarithm's error is absolute, so a small x gets a polynomial.
Expr fast_log1p(Expr x) {
  return select(abs(x) < 0.25, fma(x * x, polynomial(x, fitted::rough_log), x), fast_log(x + 1.0));
}

Expr fast_expm1(Expr x) {
  const Expr small = fma(x * x, fma(x, fma(x, 1.0 / 24, 1.0 / 6), 0.5), x);
  return select(abs(x) < 0.125, small, (x * log2e).apply(Opcode::Exp2) - 1.0);
}

/// exp(x) / 2.
Expr half_exp(Expr x) { return fma(x, log2e, -1.0).apply(Opcode::Exp2); }

Expr fast_sinh(Expr x) {
  const Expr rising = half_exp(abs(x));
  const Expr large = copysign(fma(1.0 / rising, -0.25, rising), x);
  return select(abs(x) < 0.35, odd_polynomial(x, x * x, fitted::sinh), large);
}

Expr fast_cosh(Expr x) {
  const Expr rising = half_exp(abs(x));
  return fma(1.0 / rising, 0.25, rising);
}

/// x + x^3 (third + fifth x^2) for a small x, and otherwise `large` with the sign of x.
Expr series_or(Expr x, double third, double fifth, Expr large) {
  const Expr square = x * x;
  return select(abs(x) < 0.125, fma(x * square, fma(square, fifth, third), x), copysign(large, x));
}

Expr rough_tanh(Expr x) {
  return series_or(x, -1.0 / 3, 2.0 / 15, 1.0 - 2.0 / (moderate_rough_exp2(at_most(abs(x) * (2 * log2e), 64)) + 1.0));
}

Expr fast_asinh(Expr x) {
  return series_or(x, -1.0 / 6, 3.0 / 40, fast_log(abs(x) + fma(x, x, 1.0).apply(Opcode::Sqrt)));
}

Expr fast_acosh(Expr x) { return fast_log(x + fma(x, x, -1.0).apply(Opcode::Sqrt)); }

Expr fast_atanh(Expr x) { return series_or(x, 1.0 / 3, 0.2, ((1.0 + x) / (1.0 - x)).apply(Opcode::Log2) * (ln2 / 2)); }

/// `odd` has the sign bit where y is odd.
Expr fast_pow(Expr x, Expr y, Expr odd) {
  const Expr size = (y * abs(x).apply(Opcode::Log2)).apply(Opcode::Exp2);
  return select(y == 0.0, 1.0, flip_sign(size, odd & to_bits(x)));
}

Expr fast_fmod(Expr a, Expr b) { return copysign(small_remainder(abs(a), abs(b), abs(a) / abs(b)), a); }

}  // namespace

ir::Value* approximate(Opcode code, Expr x, Expr y) {
  switch (code) {
  case Opcode::Exp2: return rough_exp2(x);
  case Opcode::Log2: return rough_log2(x);
  case Opcode::Sin: return rough_sin(x);
  case Opcode::Cos: return rough_cos(x);
  case Opcode::Tanh: return rough_tanh(x);
  case Opcode::Rsqrt: return moderate_rsqrt(x);
  case Opcode::Exp: return (x * log2e).apply(Opcode::Exp2);
  case Opcode::Expm1: return fast_expm1(x);
  case Opcode::Log: return fast_log(x);
  case Opcode::Log1p: return fast_log1p(x);
  case Opcode::Pow: return fast_pow(x, y, nearest_whole(y).odd());
  case Opcode::Powi: return fast_pow(x, y.cast(DType::F32), y.cast(DType::U32) << 31);
  case Opcode::Tan: return x.apply(Opcode::Sin) / x.apply(Opcode::Cos);
  case Opcode::Sinh: return fast_sinh(x);
  case Opcode::Cosh: return fast_cosh(x);
  case Opcode::Asinh: return fast_asinh(x);
  case Opcode::Acosh: return fast_acosh(x);
  case Opcode::Atanh: return fast_atanh(x);
  case Opcode::Hypot: return fma(x, x, y * y).apply(Opcode::Sqrt);
  case Opcode::Rhypot: return fma(x, x, y * y).apply(Opcode::Rsqrt);
  case Opcode::Fmod: return fast_fmod(x, y);
  default: return nullptr;
  }
}

}  // namespace cubist::passes::math
