// Logarithms and inverse hyperbolic functions. Each splits off a power of 2, and approximates log(1 + f) for a small f.
#include <cmath>
#include <numbers>

#include "passes/math/coefficients.hpp"
#include "passes/math/functions.hpp"

namespace cubist::passes::math {
namespace {

/// How far the bits of 0.70703125, the least 1 + f, are below those of 1.
std::uint64_t split_offset(const Format& format) { return format.exponent_unit / 128 * 75; }

/// Bits whose exponent field is that of `Split::exponent`.
Expr offset_bits(Expr x) { return to_bits(x) + split_offset(Format(x)); }

Expr exponent_of(Expr x) {
  const Format format(x);
  // The field goes into the low bits of a float whose neighbours are 1 apart.
  const Expr shifted =
      (offset_bits(x) >> format.fraction_width) + (format.one + format.fraction_width * format.exponent_unit);
  return from_bits(shifted) - (static_cast<double>(format.exponent_unit) + format.bias);
}

/// 2^-exponent.
Expr inverse_power_of(Expr x) {
  const Format format(x);
  return from_bits(2 * format.one - (offset_bits(x) & ~format.fraction_mask));
}

/// Implies that the number with this exponent is positive and normal.
Expr is_moderate(Expr exponent) { return abs(exponent) < Format(exponent).bias - 1; }

Split split_rare(Expr x) {
  const int lift = static_cast<int>(Format(x).fraction_width);
  const Expr is_small = x < 1.0;
  const Split lifted = split_normal(select(is_small, x * std::ldexp(1.0, lift), x));
  const Expr exponent = select(is_small, lifted.exponent - lift, select(x < infinity, lifted.exponent, x));
  return {lifted.fraction, select(x > 0.0, exponent, select(x == 0.0, x.like(-infinity), not_a_number))};
}

/// `guess` if its exponent is moderate, and otherwise the split of `x`.
Split correct_rare(Split guess, Expr x) {
  std::array parts{guess.fraction, guess.exponent};
  replace_rare(is_moderate(guess.exponent), parts, [&] {
    const Split right = split_rare(x);
    return std::vector{right.fraction, right.exponent};
  });
  return {parts[0], parts[1]};
}

/// `addend` + log(1 + f) - f.
Expr add_log_tail(Expr addend, Expr f, const Numbers& f32_coefficients = fitted::log) {
  if (is_f32(f)) return fma(f * f, polynomial(f, f32_coefficients), addend);
  // With s = f / (2 + f), 1 + f = (1 + s) / (1 - s) and 2 s = f - s f. The series in s is a third as long.
  const Expr s = f * moderate_reciprocal(f + 2.0);
  const Expr square = s * s;
  return fma(s, fma(square, polynomial(square, fitted::log_ratio), -f), addend);
}

Expr log_of(Split x) { return fma(x.exponent, std::numbers::ln2, add_log_tail(x.fraction, x.fraction)); }

/// (1 + high + low) * 2^exponent. The sum is never rounded, but in terms of the second order.
struct SplitSum {
  Expr high;
  Expr low;
  Expr exponent;
};

/// `whole` is near 1 + high + low, and moderate.
SplitSum split_sum(Expr whole, Expr high, Expr low) {
  const Expr scale = inverse_power_of(whole);
  return {fma(high, scale, scale - 1.0), low * scale, exponent_of(whole)};
}

Expr log_of(SplitSum sum) {
  return fma(sum.exponent, std::numbers::ln2, sum.high + add_log_tail(sum.low, sum.high + sum.low, fitted::fine_log));
}

/// The logarithm of `sum` where `ordinary` holds, and otherwise of 2 x.
Expr log_of_sum_or_double(Expr ordinary, SplitSum sum, Expr x) {
  std::array parts{sum.high, sum.low, sum.exponent};
  replace_rare(ordinary, parts, [&] {
    const Split half = split_normal(x);
    const Expr exponent = select(x < infinity, half.exponent + 1.0, x);
    return std::vector{half.fraction, x.like(0.0), select(x > 1.0, exponent, not_a_number)};
  });
  return log_of(SplitSum{parts[0], parts[1], parts[2]});
}

/// Below this, x^2 is in the domain of `moderate_sqrt`.
double square_limit(Expr x) { return by_type(x, 0x1p49, 0x1p449); }

/// 1 / (2 x) within an eighth, and exactly for a power of 2.
Expr estimate_half_reciprocal(Expr x) {
  const Format format(x);
  return from_bits(2 * format.one - format.exponent_unit - to_bits(x));
}

}  // namespace

Split split_normal(Expr x) {
  const Format format(x);
  const Expr significand = from_bits((offset_bits(x) & format.fraction_mask) + (format.one - split_offset(format)));
  return {significand - 1.0, exponent_of(x)};
}

Split split(Expr x) { return correct_rare(split_normal(x), x); }

Expr log(Expr x) { return log_of(split(x)); }

Expr log2(Expr x) {
  const auto [f, exponent] = split(x);
  if (is_f32(x)) return fma(f, polynomial(f, fitted::log2), exponent);
  return fma(add_log_tail(f, f), std::numbers::log2e, exponent);
}

Expr log1p(Expr x) {
  // The rounded sum only chooses the exponent.
  const Expr whole = x + 1.0;
  const Expr scale = inverse_power_of(whole);
  return copysign(log_of(correct_rare({fma(x, scale, scale - 1.0), exponent_of(whole)}, whole)), x);
}

// log(1 + x + c), where 1 + c = sqrt(1 + x^2). One Newton step restores the bits of c that the root rounded away.
Expr asinh(Expr x) {
  const Expr magnitude = abs(x);
  const Expr root = moderate_sqrt(fma(x, x, 1.0));
  const Expr rough = root - 1.0;
  const Expr residual = fma(-rough, rough, fma(x, x, rough * -2.0));
  const Expr excess = fma(residual, estimate_half_reciprocal(root), rough);
  const SplitSum sum = split_sum(magnitude + root, magnitude, excess);
  return copysign(log_of_sum_or_double(magnitude < square_limit(x), sum, magnitude), x);
}

// log(1 + sqrt(x^2 - 1) + (x - 1)).
Expr acosh(Expr x) {
  const Expr root = moderate_sqrt(fma(x, x, -1.0));
  return log_of_sum_or_double((x >= 1.0) & (x < square_limit(x)), split_sum(x + root, root, x - 1.0), x);
}

// log(1 + 2 x + 2 x^2 / (1 - x)) / 2.
Expr atanh(Expr x) {
  const Expr magnitude = abs(x);
  const Expr twice = magnitude + magnitude;
  const Expr ratio = twice * moderate_reciprocal(1.0 - magnitude);
  const Expr result = log_of(split_sum(ratio + 1.0, twice, ratio * magnitude)) * 0.5;
  return copysign(select(magnitude < 1.0, result, select(magnitude == 1.0, x.like(infinity), not_a_number)), x);
}

}  // namespace cubist::passes::math
