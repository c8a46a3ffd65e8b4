// Division follows Granlund and Montgomery, "Division by Invariant Integers using Multiplication", figure 4.1, whose
// halved sum cannot wrap.
#include <cubist/lang/indexing.hpp>

#include "ir/evaluate.hpp"
#include "lang/tracer.hpp"
#include "support/fail.hpp"

namespace cubist {
namespace {

using lang::Emitter;
using lang::Handle;
using lang::Node;
using lang::Opcode;

std::uint32_t checked_divisor(std::int64_t divisor) {
  if (divisor < 1 || divisor > 0xffffffff) fail("a FastDivisor is from 1 to 2^32 - 1, not {}", divisor);
  return static_cast<std::uint32_t>(divisor);
}

unsigned ceil_log2(std::int64_t divisor) { return std::bit_width(static_cast<std::uint64_t>(divisor - 1)); }

/// floor(2^(32 * words) * (2^ceil_log2 - divisor) / divisor) + 1, by long division.
std::uint64_t multiplier(std::int64_t divisor, unsigned words) {
  const auto d = static_cast<std::uint64_t>(divisor);
  std::uint64_t rest = (std::uint64_t{1} << ceil_log2(divisor)) - d;
  std::uint64_t quotient = 0;
  for (unsigned i = 0; i < words; ++i) {
    quotient = quotient << 32 | (rest << 32) / d;
    rest = (rest << 32) % d;
  }
  return quotient + 1;
}

/// A scalar in the type and width of `model`.
Node* like(const Emitter& at, const Node* model, const Handle& scalar) {
  return at.splat(at.cast(at.read(scalar), model->type.dtype()), model->type.width());
}

}  // namespace

FastDivisor::FastDivisor(std::int64_t divisor)
    : divisor_(checked_divisor(divisor)),
      narrow_multiplier_(multiplier(divisor, 1)),
      wide_multiplier_(multiplier(divisor, 2)),
      first_shift_(divisor == 1 ? 0U : 1U),
      second_shift_(divisor == 1 ? 0U : ceil_log2(divisor) - 1) {}

Handle FastDivisor::quotient(const Handle& n) const {
  const Emitter at(lang::origin(n));
  Node* value = at.read(n);
  const bool is_wide = value->type.dtype() == DType::U64;
  Node* high = at.binary(Opcode::MulHi, value,
                         like(at, value, is_wide ? wide_multiplier_.handle() : narrow_multiplier_.handle()));
  Node* rest = at.binary(Opcode::Sub, value, high);
  Node* sum = at.binary(Opcode::Add, high, at.binary(Opcode::ShiftRight, rest, like(at, value, first_shift_.handle())));
  return at.variable(at.binary(Opcode::ShiftRight, sum, like(at, value, second_shift_.handle())));
}

Handle FastDivisor::remainder(const Handle& n) const {
  const Emitter at(lang::origin(n));
  Node* value = at.read(n);
  Node* whole = quotient(at.variable(value)).node;
  return at.variable(at.binary(Opcode::Sub, value, at.binary(Opcode::Mul, whole, like(at, value, divisor_.handle()))));
}

Handle lang::swizzle(const Handle& offset, unsigned bits, unsigned base, unsigned shift, Location where) {
  const Emitter at(where);
  Node* value = at.snapshot(offset);
  check_accepts(Opcode::ShiftRight, value->type, where);
  if (bits == 0) return at.variable(value);
  if (shift == 0 || std::uint64_t{bits} + base + shift > value->type.scalar_bits()) {
    fail_at(where, "a swizzle of {} bits from bit {} cannot shift by {} in {}", bits, base, shift,
            name(value->type.dtype()));
  }
  Node* moved = at.binary(Opcode::ShiftRight, value, at.constant(value->type, shift));
  Node* field = at.binary(Opcode::And, moved, at.constant(value->type, ir::low_mask(bits) << base));
  return at.variable(at.binary(Opcode::Xor, value, field));
}

}  // namespace cubist
