// Counted loops.
//
// The plain form is `while (next < limit) { i = next; next += step; ... }`, which the passes know best. Where that
// could step over the end of the type, the loop instead keeps a flag that says whether the limit is more than a step
// away.
#include <cubist/lang/range.hpp>

#include "ir/evaluate.hpp"
#include "lang/tracer.hpp"
#include "support/fail.hpp"

namespace cubist::lang {
namespace {

bool counts_down(const Bounds& bounds) { return is_host(bounds.step) && is_negative(bounds.step); }

std::uint64_t step_size(const Bounds& bounds) {
  return counts_down(bounds) ? 0 - integer_bits(bounds.step) : integer_bits(bounds.step);
}

/// A host limit's distance from the end of its type that the loop heads for.
std::uint64_t room_past_limit(const Emitter& at, const Bounds& bounds, ir::Type type) {
  const std::uint64_t all = ir::low_mask(type.scalar_bits());
  const std::uint64_t sign = type.is_signed() ? all / 2 + 1 : 0;
  const std::uint64_t from_lowest = to_number(bounds.limit, type.dtype(), at.where()).bits[0] ^ sign;
  return counts_down(bounds) ? from_lowest : all - from_lowest;
}

bool needs_flag(const Emitter& at, const Bounds& bounds) {
  const ir::Type type = at.type_of(bounds.first);
  if (is_host(bounds.step)) {
    const std::uint64_t overshoot = step_size(bounds) - (bounds.inclusive ? 0 : 1);
    if (overshoot == 0) return false;
    if (is_host(bounds.limit)) return overshoot > room_past_limit(at, bounds, type);
  }
  return bounds.inclusive || type.scalar_bits() < 32 || (counts_down(bounds) && !type.is_signed());
}

Node* read_step(const Emitter& at, const Bounds& bounds) {
  return is_host(bounds.step) ? at.constant(at.type_of(bounds.first), integer_bits(bounds.step)) : at.read(bounds.step);
}

/// `up` or `down`, by the sign of the step.
Node* by_direction(const Emitter& at, const Bounds& bounds, FunctionRef<Node*()> up, FunctionRef<Node*()> down) {
  if (counts_down(bounds)) return down();
  if (is_host(bounds.step) || !is_signed(bounds.step.type)) return up();
  Node* step = at.read(bounds.step);
  Node* negative = at.binary(Opcode::Less, step, at.constant(step->type, 0));
  Node* if_down = down();
  return at.op(Opcode::Select, if_down->type, {negative, if_down, up()});
}

Opcode before(const Bounds& bounds) { return bounds.inclusive ? Opcode::LessEqual : Opcode::Less; }

Node* in_range(const Emitter& at, const Bounds& bounds, Node* value) {
  Node* limit = at.read(bounds.limit);
  return by_direction(
      at, bounds, [&] { return at.binary(before(bounds), value, limit); },
      [&] { return at.binary(before(bounds), limit, value); });
}

/// Whether the value after `value`, which is in range, is too.
Node* next_in_range(const Emitter& at, const Bounds& bounds, Node* value) {
  const DType distance = value->type.as_unsigned().dtype();
  Node* step = at.cast(read_step(at, bounds), distance);
  Node* ahead = at.cast(at.binary(Opcode::Sub, at.read(bounds.limit), value), distance);
  const auto negate = [&](Node* node) { return at.op(Opcode::Neg, node->type, {node}); };
  return by_direction(
      at, bounds, [&] { return at.binary(before(bounds), step, ahead); },
      [&] {
        Node* size = negate(step);
        return at.binary(before(bounds), size, negate(ahead));
      });
}

Handle fixed(const Handle& value, Location where) { return is_host(value) ? value : copy(value, where); }

Handle first_flag(const Bounds& bounds, const Handle& first) {
  const Emitter at(bounds.where);
  return needs_flag(at, bounds) ? at.variable(in_range(at, bounds, at.read(first))) : Handle{};
}

}  // namespace

Bounds::Bounds(const Handle& first_value, const Handle& limit_value, const Handle& step_value, Location location)
    : first(fixed(first_value, location)),
      limit(fixed(limit_value, location)),
      step(fixed(step_value, location)),
      where(location) {
  const ir::Type type = Emitter(where).type_of(first);
  if (!is_host(step)) return;
  if (step_size(*this) == 0) fail_at(where, "a range's step cannot be 0");
  if (step_size(*this) > ir::low_mask(type.scalar_bits())) {
    fail_at(where, "a step of {} does not fit {}", step_size(*this), name(type.dtype()));
  }
}

Counter::Counter(const Bounds& bounds)
    : bounds_(bounds),
      next_(copy(bounds.first, bounds.where)),
      more_(first_flag(bounds, next_)),
      loop_(bounds.where, bounds.unroll) {}

bool Counter::operator!=(End) {
  const Emitter at(bounds_.where);
  const bool has_flag = !is_host(more_);
  loop_.begin_trip();
  Node* value = at.snapshot(next_);
  if (!loop_.test(has_flag ? more_ : at.variable(in_range(at, bounds_, value)))) return false;
  if (has_flag) assign(more_, at.variable(next_in_range(at, bounds_, value)));
  assign(next_, at.variable(at.binary(Opcode::Add, value, read_step(at, bounds_))));
  current_ = at.variable(value);
  return true;
}

}  // namespace cubist::lang
