// What the math functions share: the bits of f32 and f64, polynomials, and paths for rare inputs.
#pragma once

#include <array>
#include <initializer_list>
#include <limits>
#include <string_view>
#include <vector>

#include "ir/expr.hpp"
#include "support/function_ref.hpp"

namespace cubist::passes::math {

using ir::Expr;

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

inline bool is_f32(Expr x) { return x.type().dtype() == DType::F32; }
/// The first number if `x` is f32, and the second if it is f64.
inline double by_type(Expr x, double f32, double f64) { return is_f32(x) ? f32 : f64; }

/// A list of constants for each type.
struct Numbers {
  std::initializer_list<double> f32;
  std::initializer_list<double> f64;

  std::span<const double> of(Expr x) const { return is_f32(x) ? std::span(f32) : std::span(f64); }
};

/// How a float is encoded.
struct Format {
  explicit Format(Expr x) : Format(x.type().scalar_bits()) {}

  unsigned width;
  unsigned fraction_width = width == 32 ? 23 : 52;
  int bias = width == 32 ? 127 : 1023;
  std::uint64_t sign_mask = std::uint64_t{1} << (width - 1);
  /// The lowest bit of the exponent field.
  std::uint64_t exponent_unit = std::uint64_t{1} << fraction_width;
  std::uint64_t fraction_mask = exponent_unit - 1;
  /// The bits of 1.
  std::uint64_t one = static_cast<std::uint64_t>(bias) << fraction_width;

private:
  explicit Format(unsigned bits) : width(bits) {}
};

/// A float's bits as an unsigned integer, and back.
Expr to_bits(Expr x);
Expr from_bits(Expr bits);
Expr copysign(Expr magnitude, Expr sign);
/// `x`, negated where `flip`, a set of bits, has the sign bit. It must have no other.
Expr flip_sign(Expr x, Expr flip);
/// Clamps that keep a NaN.
Expr at_most(Expr x, double limit);
Expr at_least(Expr x, double limit);

/// What rounding `x + y` to `sum` lost.
Expr sum_error(Expr x, Expr y, Expr sum);
/// `nearest + error` rounded to odd: toward zero, with the last bit set if that lost anything. A NaN error counts as 0.
Expr round_to_odd(Expr nearest, Expr error);

/// A whole number, well within the fraction's width, as a float and as the low bits of an integer.
struct Whole {
  Expr value;
  Expr bits;

  /// The sign bit where the number is odd.
  Expr odd() const { return bits << (bits.type().scalar_bits() - 1); }
  /// What to add to a float's bits to multiply it by 2 to this power.
  Expr exponent() const { return bits << Format(value).fraction_width; }
  /// Right only if it is a normal number.
  Expr power_of_two() const { return from_bits(exponent() + Format(value).one); }
};
/// The whole number nearest to `x * factor`.
Whole nearest_whole(Expr x, double factor = 1);

/// The polynomial with these coefficients, the constant term first.
Expr polynomial(Expr x, const Numbers& coefficients);
/// x + x^3 P(square), where `square` stands for x^2.
Expr odd_polynomial(Expr x, Expr square, const Numbers& coefficients);

/// These are correctly rounded, and quicker on a GPU than the plain ops. Their results must be discarded unless x is
/// NaN or has a magnitude from 2^-120 to 2^120 (reciprocal), or from 2^-100 to 2^100, or is +0 (square root). For f64
/// the exponents are 1000 and 900.
Expr moderate_reciprocal(Expr x);
Expr moderate_sqrt(Expr x);

/// Replaces `values` where `ordinary` is false by what `rare` gives, in a branch that is skipped if that is nowhere.
/// `rare` may also run on ordinary components.
void replace_rare(Expr ordinary, std::span<Expr> values, FunctionRef<std::vector<Expr>()> rare);

/// `value` where `ordinary` holds, and otherwise what `rare` gives.
Expr unless_rare(Expr ordinary, Expr value, FunctionRef<Expr()> rare);

/// A function on scalars that is too long to inline. A module gets one copy for each type.
struct Routine {
  std::string_view f32_name;
  std::string_view f64_name;
  std::vector<Expr> (*body)(std::span<const Expr> parameters);
};
/// Calls the routine on each component. The first argument is a float.
std::vector<Expr> call(const Routine& routine, std::initializer_list<Expr> arguments);

/// While it lives, ops made from `x` and its like go to the end of `block`.
class InBlock {
public:
  InBlock(Expr x, ir::Block& block) : builder_(x.builder()), outer_(builder_) { builder_ = outer_.at_end(block); }
  InBlock(const InBlock&) = delete;
  InBlock& operator=(const InBlock&) = delete;
  ~InBlock() { builder_ = outer_; }

private:
  ir::Builder& builder_;
  ir::Builder outer_;
};

}  // namespace cubist::passes::math
