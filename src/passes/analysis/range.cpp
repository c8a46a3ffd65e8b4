#include "passes/analysis/range.hpp"

#include <algorithm>
#include <bit>

#include "ir/evaluate.hpp"

namespace cubist::passes {
namespace {

using namespace ir;
using std::uint64_t;
__extension__ using Wide = __int128;

constexpr uint64_t narrow_index_limit = (uint64_t{1} << 31) - 1;

unsigned trailing_zeros(const Range& range) { return std::countr_one(range.zero_bits); }

Range from_answer(std::optional<bool> answer) { return answer ? Range::exactly(*answer) : Range{0, 1}; }

/// The values from `low` to `high` modulo the type's size, which are a range only if both ends wrap alike.
Range wrapped(Type type, Wide low, Wide high, unsigned zeros) {
  const unsigned bits = type.scalar_bits();
  if (low >> bits != high >> bits) return {.zero_bits = low_mask(zeros)};
  return {static_cast<uint64_t>(low) & low_mask(bits), static_cast<uint64_t>(high) & low_mask(bits), low_mask(zeros)};
}

Range multiplied(Type type, const Range& a, const Range& b) {
  const unsigned zeros = trailing_zeros(a) + trailing_zeros(b);
  uint64_t high = 0;
  if (__builtin_mul_overflow(a.high, b.high, &high)) return {.zero_bits = low_mask(zeros)};
  return wrapped(type, Wide{a.low} * b.low, high, zeros);
}

Range shifted_left(Type type, const Range& a, const Range& count) {
  if (count.high >= type.scalar_bits()) return {.zero_bits = low_mask(trailing_zeros(a))};
  Range result = multiplied(type, a, {uint64_t{1} << count.low, uint64_t{1} << count.high, low_mask(count.low)});
  if (count.is_single()) result.zero_bits |= a.zero_bits << count.low;
  return result;
}

Range shifted_right(Type type, const Range& a, const Range& count) {
  if (count.high >= type.scalar_bits()) return {0, a.high};
  return {a.low >> count.high, a.high >> count.low, count.is_single() ? ~(~a.zero_bits >> count.low) : 0};
}

Range converted(Type from, Type to, const Range& a) {
  if (!from.is(Bits)) return {};
  if (to.is_bool()) return {a.low > 0, a.high > 0};
  if (from.is_signed() && !a.is_natural(from) && to.size() > from.size())
    return {.zero_bits = a.zero_bits & low_mask(from.scalar_bits())};
  Range result = wrapped(to, a.low, a.high, 0);
  result.zero_bits = a.zero_bits;
  return result;
}

std::optional<bool> equal(const Range& a, const Range& b) {
  if (a.is_single() && b.is_single()) return a.low == b.low;
  if (a.high < b.low || b.high < a.low) return false;
  return std::nullopt;
}

Range of_position(const Op& op, const LaunchFacts& facts) {
  const auto units = static_cast<uint64_t>(facts.units.count());
  if (op.code == Opcode::LanePos) return {0, std::min<uint64_t>(units, facts.plane_size) - 1};
  if (op.code == Opcode::PlanePos) return {0, (units - 1) / facts.plane_size};
  const auto axis = static_cast<unsigned>(op.attributes[0]);
  const uint64_t extent = axis < 3 ? facts.units[axis] : units;
  const uint64_t cubes = (facts.wide_index ? low_mask(63) : narrow_index_limit) / units;
  switch (op.code) {
  case Opcode::UnitPos: return {0, extent - 1};
  case Opcode::CubePos: return {0, cubes - 1};
  case Opcode::CubeCount: return {1, cubes};
  default: return {0, cubes * extent - 1};
  }
}

/// The ops whose rules hold only where signed and unsigned readings agree.
Range of_naturals(const Op& op, const Range& a, const Range& b) {
  switch (op.code) {
  case Opcode::Div: return {a.low / std::max<uint64_t>(b.high, 1), a.high / std::max<uint64_t>(b.low, 1)};
  case Opcode::Rem: return {0, std::min(a.high, std::max<uint64_t>(b.high, 1) - 1)};
  case Opcode::Min: return {std::min(a.low, b.low), std::min(a.high, b.high), a.zero_bits & b.zero_bits};
  case Opcode::Max: return {std::max(a.low, b.low), std::max(a.high, b.high), a.zero_bits & b.zero_bits};
  case Opcode::ShiftRight: return shifted_right(op.result()->type, a, b);
  case Opcode::MulHi: {
    const unsigned bits = op.result()->type.scalar_bits();
    return bits < 64 ? Range{a.low * b.low >> bits, a.high * b.high >> bits} : Range{};
  }
  case Opcode::SaturatingSub: return op.result()->type.is_signed() ? Range{} : Range{0, a.high};
  default: return {};
  }
}

Range of_binary(const Op& op, const Range& a, const Range& b) {
  const Type type = op.operands[0]->type;
  if (!type.is(Bits)) return {};
  const unsigned zeros = std::min(trailing_zeros(a), trailing_zeros(b));
  switch (op.code) {
  case Opcode::Add: return wrapped(type, Wide{a.low} + b.low, Wide{a.high} + b.high, zeros);
  case Opcode::Sub: return wrapped(type, Wide{a.low} - b.high, Wide{a.high} - b.low, zeros);
  case Opcode::Mul: return multiplied(type, a, b);
  case Opcode::ShiftLeft: return shifted_left(type, a, b);
  case Opcode::And: return {type.is_bool() ? a.low & b.low : 0, std::min(a.high, b.high), a.zero_bits | b.zero_bits};
  case Opcode::Or: return {.low = std::max(a.low, b.low), .zero_bits = a.zero_bits & b.zero_bits};
  case Opcode::Xor: return {.zero_bits = a.zero_bits & b.zero_bits};
  case Opcode::Less: return from_answer(compare(type, a, b, false));
  case Opcode::LessEqual: return from_answer(compare(type, a, b, true));
  case Opcode::Equal: return from_answer(equal(a, b));
  case Opcode::NotEqual: return equal(a, b) ? Range::exactly(!*equal(a, b)) : Range{};
  default: break;
  }
  if (!type.is_signed() || (a.is_natural(type) && b.is_natural(type))) return of_naturals(op, a, b);
  // A clamp from below makes any signed value natural.
  if (op.code == Opcode::Max && (a.is_natural(type) || b.is_natural(type)))
    return {0, low_mask(type.scalar_bits() - 1)};
  return {};
}

Range of_op(const Op& op, std::span<const Range> operands, const LaunchFacts& facts) {
  const Type from = op.operands.empty() ? Type() : op.operands[0]->type;
  const Type to = op.result()->type;
  switch (op.code) {
  case Opcode::UnitPos:
  case Opcode::CubePos:
  case Opcode::CubeCount:
  case Opcode::AbsolutePos:
  case Opcode::LanePos:
  case Opcode::PlanePos: return of_position(op, facts);
  case Opcode::Splat:
  case Opcode::Extract: return operands[0];
  case Opcode::Cast: return converted(from, to, operands[0]);
  case Opcode::Reinterpret: return from.is_integer() && from.width() == to.width() ? operands[0] : Range{};
  case Opcode::Not:
    return {~operands[0].high & low_mask(to.scalar_bits()), ~operands[0].low & low_mask(to.scalar_bits())};
  case Opcode::Select:
    return operands[0].is_single() ? operands[operands[0].low ? 1 : 2] : operands[1].joined(operands[2]);
  case Opcode::CountOnes:
  case Opcode::LeadingZeros:
  case Opcode::TrailingZeros: return {0, from.scalar_bits()};
  case Opcode::Misalignment: return {0, 3};
  default:
    return op.has(Each) && op.effects() == Pure && operands.size() == 2 ? of_binary(op, operands[0], operands[1])
                                                                        : Range{};
  }
}

}  // namespace

Range Range::whole(Type type) {
  const uint64_t mask = type.is(Bits) ? low_mask(type.scalar_bits()) : ~uint64_t{0};
  return {0, mask, ~mask};
}

bool Range::is_natural(Type type) const { return high <= low_mask(type.scalar_bits() - 1); }

unsigned Range::divisor() const { return 1U << std::min(trailing_zeros(*this), 30U); }

Range Range::joined(const Range& other) const {
  return {std::min(low, other.low), std::max(high, other.high), zero_bits & other.zero_bits};
}

Range Range::narrowed(const Range& other) const {
  Range both{std::max(low, other.low), std::min(high, other.high), zero_bits | other.zero_bits};
  both.high = std::min(both.high, ~both.zero_bits) & ~low_mask(trailing_zeros(both));
  both.zero_bits |= ~low_mask(std::bit_width(both.high));
  if (both.low > both.high) return *this;
  return both.is_single() ? exactly(both.low) : both;
}

Range range_of_result(const Op& op, std::span<const Range> operands, const LaunchFacts& facts) {
  return Range::whole(op.result()->type).narrowed(of_op(op, operands, facts));
}

bool is_exact(const Op& op, const Range& a, const Range& b) {
  const unsigned bits = op.result()->type.scalar_bits();
  const uint64_t most = low_mask(bits);
  switch (op.code) {
  case Opcode::Add: return a.high <= most - b.high;
  case Opcode::Sub: return a.low >= b.high;
  case Opcode::Mul: return b.high == 0 || a.high <= most / b.high;
  case Opcode::ShiftLeft: return b.high < bits && a.high <= most >> b.high;
  default: return false;
  }
}

std::optional<bool> compare(Type type, const Range& a, const Range& b, bool or_equal) {
  // Flipping the sign bit turns signed order into unsigned order, for a range that keeps to one sign.
  const uint64_t sign = type.is_signed() ? uint64_t{1} << (type.scalar_bits() - 1) : 0;
  const auto ordered = [&](const Range& range) {
    return (range.low ^ range.high) & sign ? Range::whole(type) : Range{range.low ^ sign, range.high ^ sign};
  };
  const Range left = ordered(a);
  const Range right = ordered(b);
  if (or_equal ? left.high <= right.low : left.high < right.low) return true;
  if (or_equal ? left.low > right.high : left.low >= right.high) return false;
  return std::nullopt;
}

}  // namespace cubist::passes
