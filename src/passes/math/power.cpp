// x^y as exp(y log(x)). The exponential magnifies the logarithm's error up to 745 times, so that is kept in two floats.
#include <numbers>

#include "passes/math/coefficients.hpp"
#include "passes/math/functions.hpp"

namespace cubist::passes::math {
namespace {

/// An unrounded sum, where `low` is under a thousandth of `high`.
struct Pair {
  Expr high;
  Expr low;
};

Pair exact_product(Expr a, Expr b) {
  const Expr high = a * b;
  return {high, fma(a, b, -high)};
}

/// log(1 + f) = s + s^3 / 12 + s^5 / 80 + ..., where s = f / (1 + f / 2).
Pair long_log1p(Expr f) {
  const Expr half = f * 0.5;
  const Expr inverse = moderate_reciprocal(half + 1.0);
  const Expr s = f * inverse;
  const Expr s_error = fma(-s, half, f - s) * inverse;
  const Pair square = exact_product(s, s);
  const Pair cube = exact_product(square.high, s);

  constexpr double twelfth = 1.0 / 12;
  const Expr high = fma(cube.high, twelfth, s);
  Expr low = fma(cube.high, twelfth, s - high);
  low = fma(fma(square.low, s, cube.low), twelfth, low);
  const Expr slope = fma(square.high, fma(square.high, 1.0 / 16, 0.25), 1.0);
  low = fma(s_error, slope, low);
  return {high, fma(cube.high, polynomial(square.high, fitted::pow_log), low)};
}

Pair long_log(Expr x) {
  const auto [f, exponent] = split(x);
  const Pair rest = long_log1p(f);
  const std::span<const double> ln2 = fitted::ln2_parts.of(x);
  const Expr high = fma(exponent, ln2[0], rest.high);
  const Expr lost = fma(exponent, ln2[0], -high) + rest.high;
  return {high, lost + fma(exponent, ln2[1], rest.low)};
}

Pair multiply(Pair a, Expr b) {
  const Pair product = exact_product(a.high, b);
  return {product.high, fma(a.low, b, product.low)};
}

Scaled long_exp(Pair x) {
  const Whole n = nearest_whole(x.high + x.low, std::numbers::log2e);
  const std::span<const double> ln2 = fitted::ln2_parts.of(x.high);
  const Expr high = fma(n.value, -ln2[0], x.high);
  const Expr low = fma(n.value, -ln2[1], x.low);
  const Expr rest = high + low;
  return {high + fma(rest * rest, polynomial(rest, fitted::expm1), low) + 1.0, n};
}

Expr is_whole(Expr x) { return x.apply(ir::Opcode::Trunc) == x; }

}  // namespace

ir::Value* simple_power(Expr x, Expr y) {
  if (y.value() == y.like(1).value()) return x;
  if (y.value() == y.like(2).value()) return x * x;
  if (y.value() == y.like(-1).value()) return 1.0 / x;
  return nullptr;
}

Expr pow(Expr x, Expr y) {
  const Expr magnitude = abs(x);
  const Pair product = multiply(long_log(magnitude), y);
  const Scaled power = long_exp(product);
  const double limit = exp_limit(x);
  return unless_rare((abs(product.high) < limit) & (x > 0.0), power.normal_value(), [&] {
    const Expr is_one = (y == 0.0) | (x == 1.0) | ((x == -1.0) & (abs(y) == infinity));
    const Expr size = select(is_one, 1.0, power.any_value(product.high, limit));
    const Expr is_real = is_whole(y) | (x >= 0.0) | (magnitude == infinity);
    return select(is_real, select(is_whole(y) & !is_whole(y * 0.5), copysign(size, x), size), not_a_number);
  });
}

Expr powi(Expr x, Expr n) {
  const Expr y = n.cast(x.type().dtype());
  const Pair logarithm = long_log(abs(x));
  Pair product = multiply(logarithm, y);
  if (is_f32(x)) {  // An f32 does not hold every n.
    const Expr lost = (n & ~0xff).cast(DType::F32) - y + (n & 0xff).cast(DType::F32);
    product.low = fma(logarithm.high, lost, product.low);
  }
  const Scaled power = long_exp(product);
  const double limit = exp_limit(x);
  const Expr size = unless_rare(abs(product.high) < limit, power.normal_value(),
                                [&] { return select(y == 0.0, 1.0, power.any_value(product.high, limit)); });
  const Expr bits = to_bits(x);
  return flip_sign(size, (n.cast(bits.type().dtype()) << (Format(x).width - 1)) & bits);
}

}  // namespace cubist::passes::math
