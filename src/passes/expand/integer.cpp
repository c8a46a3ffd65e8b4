#include <bit>

#include "ir/evaluate.hpp"
#include "ir/expr.hpp"
#include "passes/expand/expand.hpp"

namespace cubist::passes {
namespace {

using namespace ir;
__extension__ using Wide = unsigned __int128;

unsigned bits_of(Expr x) { return x.type().scalar_bits(); }
Expr as_unsigned(Expr x) { return x.cast(x.type().as_unsigned().dtype()); }
Expr as_type_of(Expr x, Expr other) { return x.cast(other.type().dtype()); }

Expr in_domain(Expr result) {
  result.value()->op->flags |= InDomain;
  return result;
}
Expr shift_up(Expr x, unsigned count) { return count == 0 ? x : in_domain(x << count); }
Expr shift_down(Expr x, unsigned count) { return count == 0 ? x : in_domain(x >> count); }

/// Granlund and Montgomery, "Division by invariant integers using multiplication", 1994.
Expr divide_unsigned(Expr x, std::uint64_t divisor) {
  const unsigned bits = bits_of(x);
  const unsigned floor_log = std::bit_width(divisor) - 1;
  if (std::has_single_bit(divisor)) return shift_down(x, floor_log);
  const Wide power = Wide{1} << (bits + floor_log);
  if (divisor - power % divisor <= Wide{1} << floor_log) {
    return shift_down(x.apply(Opcode::MulHi, static_cast<std::uint64_t>(power / divisor + 1)), floor_log);
  }
  // The multiplier needs one more bit, which is added in without overflow.
  const Wide excess = (Wide{2} << floor_log) - divisor;
  const Expr high = x.apply(Opcode::MulHi, static_cast<std::uint64_t>((excess << bits) / divisor + 1));
  return shift_down(shift_down(x - high, 1) + high, floor_log);
}

Expr divide_signed(Expr x, std::int64_t divisor) {
  const unsigned bits = bits_of(x);
  const std::uint64_t magnitude = divisor < 0 ? 0 - static_cast<std::uint64_t>(divisor) : divisor;
  const unsigned ceil_log = std::bit_width(magnitude - 1);
  Expr quotient = x;
  if (std::has_single_bit(magnitude)) {
    if (magnitude > 1) quotient = shift_down(x + (shift_down(x, bits - 1) & (magnitude - 1)), ceil_log);
  } else {
    const auto multiplier = static_cast<std::uint64_t>((Wide{1} << (bits + ceil_log - 1)) / magnitude + 1);
    const Expr scaled = shift_down(x + x.apply(Opcode::MulHi, multiplier), ceil_log - 1);
    quotient = scaled - shift_down(x, bits - 1);
  }
  return divisor < 0 ? -quotient : quotient;
}

Expr divide(Opcode code, Expr x, Expr divisor) {
  const bool is_signed = x.type().is_signed();
  if (divisor.value()->is_constant()) {
    const std::uint64_t bits = divisor.value()->bits;
    if (bits == 0) return code == Opcode::Div ? x : divisor;
    const Expr quotient = is_signed ? divide_signed(x, sign_extend(bits, bits_of(x))) : divide_unsigned(x, bits);
    return code == Opcode::Div ? quotient : x - quotient * divisor;
  }
  // Dividing by 1 gives what the rules ask for in both special cases.
  if (!is_signed) return in_domain(x.apply(code, max(divisor, 1)));
  const Expr overflows = (x == std::uint64_t{1} << (bits_of(x) - 1)) & (divisor == -1);
  return in_domain(x.apply(code, select((divisor == 0) | overflows, 1, divisor)));
}

Expr shift(Opcode code, Expr x, Expr count) {
  const unsigned mask = bits_of(x) - 1;
  return in_domain(x.apply(code, count.value()->is_constant() ? x.like(count.value()->bits & mask) : count & mask));
}

Expr mod_floor(Expr x, Expr y) {
  const Expr rest = x % y;
  return x.type().is_signed() ? select((rest != 0) & ((rest ^ y) < 0), rest + y, rest) : rest;
}

Expr mul_hi(Expr x, Expr y) {
  const unsigned bits = bits_of(x);
  if (bits < 64) {
    const bool is_signed = x.type().is_signed();
    const DType wide = bits == 32 ? (is_signed ? DType::I64 : DType::U64) : (is_signed ? DType::I32 : DType::U32);
    return as_type_of(shift_down(x.cast(wide) * y.cast(wide), bits), x);
  }
  if (x.type().is_signed()) {
    const Expr high = as_type_of(as_unsigned(x).apply(Opcode::MulHi, as_unsigned(y)), x);
    return high - (shift_down(x, 63) & y) - (shift_down(y, 63) & x);
  }
  const auto low = [](Expr v) { return v & low_mask(32); };
  const auto high = [](Expr v) { return shift_down(v, 32); };
  const Expr middle = high(x) * low(y) + high(low(x) * low(y));
  return high(x) * high(y) + high(middle) + high(low(x) * high(y) + low(middle));
}

Expr saturate(Opcode code, Expr x, Expr y) {
  const bool adds = code == Opcode::SaturatingAdd;
  if (!x.type().is_signed()) return adds ? min(x, ~y) + y : max(x, y) - y;
  const Expr wrapped = adds ? x + y : x - y;
  const Expr overflows = ((wrapped ^ x) & (adds ? wrapped ^ y : x ^ y)) < 0;
  return select(overflows, shift_down(x, bits_of(x) - 1) ^ low_mask(bits_of(x) - 1), wrapped);
}

/// The lower `run` bits of each `2 * run`.
std::uint64_t alternating(unsigned run) { return ~std::uint64_t{0} / ((std::uint64_t{1} << run) + 1); }

Expr count_ones(Expr x) {
  x = as_unsigned(x);
  x = x - (shift_down(x, 1) & alternating(1));
  x = (x & alternating(2)) + (shift_down(x, 2) & alternating(2));
  x = (x + shift_down(x, 4)) & alternating(4);
  return shift_down(x * (~std::uint64_t{0} / 255), bits_of(x) - 8).cast(DType::U32);
}

Expr leading_zeros(Expr x) {
  x = as_unsigned(x);
  for (unsigned count = 1; count < bits_of(x); count *= 2) x = x | shift_down(x, count);
  return (~x).apply(Opcode::CountOnes);
}

Expr reverse_bits(Expr value) {
  Expr x = as_unsigned(value);
  for (unsigned run = 1; run < bits_of(x); run *= 2) {
    x = shift_up(x & alternating(run), run) | (shift_down(x, run) & alternating(run));
  }
  return as_type_of(x, value);
}

Expr dp4a(Expr x, Expr y, Expr sum) {
  for (unsigned above = 0; above < 32; above += 8) {
    sum = sum + shift_down(shift_up(x, above), 24) * shift_down(shift_up(y, above), 24);
  }
  return sum;
}

}  // namespace

Value* expand_integer_op(Builder& builder, const Op& op) {
  if (!op.has(Each) || !op.operands[0]->type.is_integer()) return nullptr;
  const Expr x(builder, op.operands.front());
  const Expr y(builder, op.operands[op.operands.size() > 1 ? 1 : 0]);
  const Expr z(builder, op.operands.back());
  const bool is_in_domain = op.flags & InDomain;
  switch (op.code) {
  case Opcode::Div:
  case Opcode::Rem: return is_in_domain && !y.value()->is_constant() ? nullptr : divide(op.code, x, y).value();
  case Opcode::ShiftLeft:
  case Opcode::ShiftRight: return is_in_domain ? nullptr : shift(op.code, x, y).value();
  case Opcode::Neg: return 0 - x;
  case Opcode::Not: return x ^ -1;
  case Opcode::Abs: return x.type().is_signed() ? max(x, -x) : x;
  case Opcode::Min: return select(y < x, y, x);
  case Opcode::Max: return select(x < y, y, x);
  case Opcode::Clamp: return max(min(x, z), y);
  case Opcode::ModFloor: return mod_floor(x, y);
  case Opcode::MulHi: return mul_hi(x, y);
  case Opcode::SaturatingAdd:
  case Opcode::SaturatingSub: return saturate(op.code, x, y);
  case Opcode::CountOnes: return count_ones(x);
  case Opcode::LeadingZeros: return leading_zeros(x);
  case Opcode::TrailingZeros: return (~x & (x - 1)).apply(Opcode::CountOnes);
  case Opcode::FindFirstSet: return select(x == 0, 0, x.apply(Opcode::TrailingZeros) + 1);
  case Opcode::ReverseBits: return reverse_bits(x);
  case Opcode::Dp4a: return dp4a(x, y, z);
  default: return nullptr;
  }
}

}  // namespace cubist::passes
