// The exact remainder. One fma gives it while the quotient is a small whole number; larger ones take several steps.
#include <cmath>

#include "passes/math/functions.hpp"

namespace cubist::passes::math {
namespace {

/// The quotients that one step takes are below 2 to this power.
int step_bits(Expr x) { return static_cast<int>(Format(x).fraction_width) - 2; }

/// From this divisor up, no step makes a subnormal, which some devices would lose.
double least_divisor(Expr x) { return by_type(x, 0x1p-100, 0x1p-960); }

/// a modulo b, where b is 0 or not tiny. Each trip divides by b times a power of 2.
Expr divide_repeatedly(Expr a, Expr b) {
  const Format format(a);
  const Expr fraction = to_bits(b) & format.fraction_mask;

  ir::Builder& builder = a.builder();
  ir::Op& loop = builder.create_loop({select((a < infinity) & (b > 0.0), a, not_a_number).value()}, {a.type()});
  const InBlock inside(a, *loop.regions[0]);
  const Expr rest{builder, loop.regions[0]->arguments[0]};
  ir::Op& branch = builder.create_if(rest >= b);
  builder.at_end(*branch.regions[0]).create(ir::Opcode::Yield);
  builder.at_end(*branch.regions[1]).jump(ir::Opcode::Break, loop, {rest.value()});

  const Expr aligned = from_bits((to_bits(rest) & ~format.fraction_mask) | fraction);
  const Expr multiple = aligned * std::ldexp(1.0, 1 - step_bits(a));
  const Expr divisor = select((multiple > b) & (multiple <= rest), multiple, b);
  builder.jump(ir::Opcode::Continue, loop, {small_remainder(rest, divisor, rest / divisor).value()});
  return {builder, loop.result()};
}

/// a modulo b, for any magnitudes. A tiny b is scaled up, and so is a once it is small enough.
std::vector<Expr> long_remainder(std::span<const Expr> parameters) {
  const Expr b = parameters[1];
  const Expr is_tiny = b < least_divisor(b);
  const double lift = by_type(b, 0x1p50, 0x1p120);
  const Expr scale = select(is_tiny, b.like(lift), 1.0);
  const Expr lifted = b * scale;
  const Expr rest = divide_repeatedly(divide_repeatedly(parameters[0], lifted) * scale, lifted);
  return {rest * select(is_tiny, b.like(1 / lift), 1.0)};
}

constexpr Routine long_remainder_routine{"math.fmod.f32", "math.fmod.f64", long_remainder};

}  // namespace

Expr small_remainder(Expr a, Expr b, Expr quotient) {
  const Expr rest = fma(-nearest_whole(quotient).value, b, a);
  return select(rest < 0.0, rest + b, rest);
}

Expr fmod(Expr a, Expr b) {
  const Expr dividend = abs(a);
  const Expr divisor = abs(b);
  const Expr quotient = dividend / divisor;
  const Expr ordinary =
      (quotient < std::ldexp(1.0, step_bits(a))) & (divisor >= least_divisor(a)) & (divisor < infinity);
  const Expr rest = unless_rare(ordinary, small_remainder(dividend, divisor, quotient),
                                [&] { return call(long_remainder_routine, {dividend, divisor}).front(); });
  return copysign(rest, a);
}

}  // namespace cubist::passes::math
