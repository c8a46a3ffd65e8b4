#include "ir/evaluate.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "support/fail.hpp"

namespace cubist::ir {
namespace {

using std::int64_t;
using std::uint64_t;
__extension__ using Wide = __int128;
__extension__ using UnsignedWide = unsigned __int128;

[[noreturn]] void undefined(Opcode code, DType type) {
  fail<InternalError>("the evaluator has no {} on {}", info(code).name, name(type));
}

/// An integer type's values as mathematical integers.
struct IntegerType {
  explicit IntegerType(Type type) : bits(type.scalar_bits()), is_signed(type.is_signed()) {}

  Wide value(uint64_t x) const { return is_signed ? Wide{sign_extend(x, bits)} : Wide{x}; }
  Wide lowest() const { return is_signed ? -(Wide{1} << (bits - 1)) : 0; }
  Wide highest() const { return low_mask(is_signed ? bits - 1 : bits); }
  uint64_t wrap(Wide x) const { return static_cast<uint64_t>(x) & low_mask(bits); }
  uint64_t saturate(Wide x) const { return wrap(std::clamp(x, lowest(), highest())); }

  unsigned bits;
  bool is_signed;
};

uint64_t reverse_bits(uint64_t x, unsigned bits) {
  uint64_t reversed = 0;
  for (unsigned i = 0; i < bits; ++i) reversed |= (x >> i & 1) << (bits - 1 - i);
  return reversed;
}

uint64_t dot_of_bytes(uint64_t a, uint64_t b) {
  int64_t sum = 0;
  for (unsigned shift = 0; shift < 32; shift += 8) sum += sign_extend(a >> shift, 8) * sign_extend(b >> shift, 8);
  return static_cast<uint64_t>(sum);
}

uint64_t evaluate_integer(Opcode code, DType dtype, const ScalarOperands& operands) {
  const IntegerType type{Type(dtype)};
  const auto [x, y, z] = operands;
  const Wide a = type.value(x);
  const Wide b = type.value(y);
  switch (code) {
  case Opcode::Add: return type.wrap(a + b);
  case Opcode::Sub: return type.wrap(a - b);
  case Opcode::Mul: return type.wrap(x * y);
  case Opcode::Div: return b == 0 ? x : type.wrap(a / b);
  case Opcode::Rem: return b == 0 ? 0 : type.wrap(a % b);
  case Opcode::Neg: return type.wrap(-a);
  case Opcode::Abs: return type.wrap(a < 0 ? -a : a);
  case Opcode::Min: return a < b ? x : y;
  case Opcode::Max: return a < b ? y : x;
  case Opcode::MulHi:
    return type.wrap(static_cast<Wide>(static_cast<UnsignedWide>(a) * static_cast<UnsignedWide>(b) >> type.bits));
  case Opcode::SaturatingAdd: return type.saturate(a + b);
  case Opcode::SaturatingSub: return type.saturate(a - b);
  case Opcode::And: return x & y;
  case Opcode::Or: return x | y;
  case Opcode::Xor: return x ^ y;
  case Opcode::Not: return type.wrap(~x);
  case Opcode::ShiftLeft: return type.wrap(x << (y % type.bits));
  case Opcode::ShiftRight: return type.wrap(a >> (y % type.bits));
  case Opcode::CountOnes: return std::popcount(x);
  case Opcode::LeadingZeros: return type.bits - std::bit_width(x);
  case Opcode::TrailingZeros: return std::min<unsigned>(std::countr_zero(x), type.bits);
  case Opcode::ReverseBits: return reverse_bits(x, type.bits);
  case Opcode::Dp4a: return type.wrap(dot_of_bytes(x, y) + z);
  case Opcode::Equal: return a == b;
  case Opcode::NotEqual: return a != b;
  case Opcode::Less: return a < b;
  case Opcode::LessEqual: return a <= b;
  default: undefined(code, dtype);
  }
}

/// `nearest + error`, rounded to odd. Rounding that again to a narrower type gives what rounding once would.
double round_to_odd(double nearest, double error) {
  if (error == 0 || !std::isfinite(nearest) || std::bit_cast<uint64_t>(nearest) % 2 == 1) return nearest;
  return std::nextafter(nearest, std::copysign(std::numeric_limits<double>::infinity(), error));
}

double fused_multiply_add(DType type, double a, double b, double c) {
  if (type == DType::F64) return std::fma(a, b, c);
  const double product = a * b;  // Exact, as the factors have at most 24 bits each.
  const double sum = product + c;
  const double c_part = sum - product;
  return round_to_odd(sum, (product - (sum - c_part)) + (c - c_part));
}

bool is_below(double a, double b) { return a < b || (a == b && std::signbit(a)); }

/// Types narrower than f64 have under half its precision, so rounding twice is harmless for + - * / and sqrt.
uint64_t evaluate_float(Opcode code, DType type, const ScalarOperands& operands) {
  const auto [x, y, z] = operands;
  const uint64_t sign = uint64_t{1} << (Type(type).scalar_bits() - 1);
  const double a = decode_float(type, x);
  const double b = decode_float(type, y);
  switch (code) {
  case Opcode::Add: return encode_float(type, a + b);
  case Opcode::Sub: return encode_float(type, a - b);
  case Opcode::Mul: return encode_float(type, a * b);
  case Opcode::Div: return encode_float(type, a / b);
  case Opcode::Fma: return encode_float(type, fused_multiply_add(type, a, b, decode_float(type, z)));
  case Opcode::Sqrt: return encode_float(type, std::sqrt(a));
  case Opcode::Round: return encode_float(type, std::nearbyint(a));
  case Opcode::Floor: return encode_float(type, std::floor(a));
  case Opcode::Ceil: return encode_float(type, std::ceil(a));
  case Opcode::Trunc: return encode_float(type, std::trunc(a));
  case Opcode::Neg: return x ^ sign;
  case Opcode::Abs: return x & ~sign;
  case Opcode::CopySign: return (x & ~sign) | (y & sign);
  case Opcode::Min: return std::isnan(b) || is_below(a, b) ? x : y;
  case Opcode::Max: return std::isnan(b) || is_below(b, a) ? x : y;
  case Opcode::MinNan: return std::isnan(a) || is_below(a, b) ? x : y;
  case Opcode::MaxNan: return std::isnan(a) || is_below(b, a) ? x : y;
  case Opcode::Equal: return a == b;
  case Opcode::NotEqual: return a != b;
  case Opcode::Less: return a < b;
  case Opcode::LessEqual: return a <= b;
  default: undefined(code, type);
  }
}

uint64_t convert_integer(Wide value, Type to) {
  if (to.is_bool()) return value != 0;
  if (to.is_integer()) return IntegerType(to).wrap(value);
  const auto nearest = static_cast<double>(value);
  const auto error = static_cast<double>(value - static_cast<Wide>(nearest));
  return encode_float(to.dtype(), to.dtype() == DType::F64 ? nearest : round_to_odd(nearest, error));
}

uint64_t convert_float(double value, Type to) {
  if (to.is_bool()) return value != 0;
  if (!to.is_integer()) return encode_float(to.dtype(), value);
  return std::isnan(value) ? 0 : IntegerType(to).saturate(static_cast<Wide>(std::clamp(value, -0x1p65, 0x1p65)));
}

}  // namespace

bool can_evaluate(Opcode code, DType type) {
  const OpInfo& op = info(code);
  if (!op.has(Each) || op.has(Derived) || op.effects != Pure || Type(type).is(Complex)) return false;
  return type != DType::E2M1x2 || code == Opcode::Select;
}

uint64_t evaluate(Opcode code, DType type, DType result, const ScalarOperands& operands) {
  if (code == Opcode::Select) return operands[0] ? operands[1] : operands[2];
  if (code == Opcode::Cast) return convert(type, result, operands[0]);
  return type <= DType::U64 ? evaluate_integer(code, type, operands) : evaluate_float(code, type, operands);
}

uint64_t convert(DType from, DType to, uint64_t bits) {
  if (from == to) return bits;
  if (Type(from).is(Bits)) return convert_integer(IntegerType(Type(from)).value(bits), to);
  return convert_float(decode_float(from, bits), to);
}

}  // namespace cubist::ir
