// Payne and Hanek's reduction. x / pi modulo 2 depends only on a window of the bits of 1 / pi, which x's exponent
// selects. The arithmetic is in words as wide as x.
#include <cmath>
#include <string>

#include "passes/math/coefficients.hpp"
#include "passes/math/functions.hpp"

namespace cubist::passes::math {
namespace {

constexpr unsigned window_words = 3;

/// A table of a zero word and then the bits of 1 / pi, as far as the greatest exponent needs.
ir::Value* inverse_pi_table(Expr word, const Format& format) {
  const unsigned length = format.width == 32 ? 8 : 20;
  const unsigned halves = format.width / 32;
  std::string bytes(format.width / 8, '\0');
  for (unsigned end = halves; end < length * halves; end += halves) {
    for (unsigned byte = 0; byte < 4 * halves; ++byte) {
      bytes += static_cast<char>(fitted::inverse_pi_words[end - 1 - byte / 4] >> (byte % 4 * 8));
    }
  }
  ir::Builder& builder = word.builder();
  const ir::Type type = ir::Type::pointer(ir::Type::array(word.type(), length), ir::Space::Constant);
  ir::Op& table = builder.create(ir::Opcode::Alloc, {}, {type});
  table.text = builder.module().keep(bytes);
  return table.result();
}

/// The words of the table from bit `position` on, highest first.
std::vector<Expr> load_window(Expr position, const Format& format) {
  ir::Builder& builder = position.builder();
  ir::Value* table = inverse_pi_table(position, format);
  const Expr first = position.cast(DType::U32) / format.width;
  const auto load = [&](unsigned i) {
    return Expr{builder, builder.emit_as(position.type(), ir::Opcode::Load, {table, first + i, builder.boolean(true)})};
  };
  std::vector<Expr> window;
  Expr upper = load(0);
  for (unsigned i = 1; i <= window_words; ++i) {
    const Expr lower = load(i);
    // Counts are taken modulo the width, so these shift by the rest and by the width less the rest.
    window.push_back(upper << position | lower >> 1 >> ~position);
    upper = lower;
  }
  return window;
}

/// A fixed-point number of two words.
struct Fixed {
  Expr high;
  Expr low;
};

/// |x| 2^doubling / pi modulo 2, with the point after the top bit.
Fixed divide_by_pi(Expr x, Expr doubling) {
  const Format format(x);
  const Expr bits = to_bits(abs(x));
  const Expr significand = (bits & format.fraction_mask) | format.exponent_unit;
  // The table's first bit lines up with the top of the product at this exponent. Smaller ones are not asked for.
  const unsigned least = static_cast<unsigned>(format.bias) + format.fraction_width + 1 - format.width;
  const std::vector<Expr> window = load_window(max(bits >> format.fraction_width, least) - least + doubling, format);
  const Expr middle = significand * window[1];
  const Expr low = middle + significand.apply(ir::Opcode::MulHi, window[2]);
  const Expr carry = (low < middle).cast(bits.type().dtype());
  return {significand * window[0] + significand.apply(ir::Opcode::MulHi, window[1]) + carry, low};
}

/// pi times a signed fraction with the point before its top bit, as a rounded float and its error.
std::array<Expr, 2> times_pi(Fixed fraction, Expr x) {
  const unsigned width = Format(x).width;
  const unsigned piece = 2 * width / 3;
  const auto exactly = [&](Expr bits, unsigned last_bit) {
    return bits.cast(x.type().dtype()) * std::ldexp(1.0, static_cast<int>(last_bit) - static_cast<int>(2 * width));
  };
  const std::uint64_t mask = (std::uint64_t{1} << piece) - 1;
  const Expr top = exactly(fraction.high.reinterpret(x.type().as_signed()) >> (2 * piece - width), 2 * piece);
  const Expr middle = exactly((fraction.high << (width - piece) | fraction.low >> piece) & mask, piece);
  const Expr high = top + middle;
  const Expr low = top - high + middle + exactly(fraction.low & mask, 0);

  const std::span<const double> pi = fitted::pi_parts.of(x);
  const Expr small = fma(high, pi[1], low * pi[0]);
  const Expr rounded = fma(high, pi[0], small);
  return {rounded, fma(high, pi[0], -rounded) + small};
}

/// Takes x, a power of 2 to multiply it by, and what to add to the high word of the quotient.
std::vector<Expr> reduce(std::span<const Expr> parameters) {
  const Expr x = parameters[0];
  const Format format(x);
  const Fixed quotient = divide_by_pi(x, parameters[1]);
  const Expr high = quotient.high + parameters[2];
  const auto [rest, error] = times_pi({high << 1 | quotient.low >> (format.width - 1), quotient.low << 1}, x);
  // NaN for an x that is not finite.
  const Expr sign = copysign(x.like(1.0), x) + (x - x);
  return {rest * sign, error * sign, (high + format.sign_mask / 2) & format.sign_mask};
}

constexpr Routine reduce_routine{"math.reduce_angle.f32", "math.reduce_angle.f64", reduce};

}  // namespace

Angle reduce_huge_angle(Expr x, Grid grid) {
  const Expr word = to_bits(x);
  const Expr doubling = word.like(grid == Grid::HalfMultiples ? 1 : 0);
  const Expr offset = word.like(grid == Grid::Midpoints ? Format(x).sign_mask / 2 : 0);
  const std::vector<Expr> parts = call(reduce_routine, {x, doubling, offset});
  if (grid == Grid::HalfMultiples) return {parts[0] * 0.5, parts[1] * 0.5, parts[2]};
  return {parts[0], parts[1], parts[2]};
}

}  // namespace cubist::passes::math
