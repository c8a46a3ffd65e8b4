// Atomics that a target lacks. Each step leads toward `atomic_load` and `atomic_compare_exchange` on u32 and u64, which
// every target must have.
#include <algorithm>

#include "passes/narrow/parts.hpp"

namespace cubist::passes::narrow {
namespace {

using namespace ir;

constexpr std::size_t first_value_operand = 3;

std::span<Value* const> values_of(const Op& op) { return std::span(op.operands).subspan(first_value_operand); }

/// The place and the ordering of an atomic access.
struct Place {
  explicit Place(const Op& op)
      : memory(op.memory()),
        index(op.index()),
        guard(op.guard()),
        offset(op.offset()),
        order(op.attributes[1]),
        scope(op.attributes[2]) {}

  Value* memory;
  Value* index;
  Value* guard;
  std::int64_t offset;
  std::int64_t order;
  std::int64_t scope;

  bool is_relaxed() const { return order == static_cast<std::int64_t>(Order::Relaxed); }

  /// Emits an atomic op here. A store, which has no result, gives back the value that it writes.
  Expr access(Builder& builder, Opcode code, Type type, Items<Value*> values = {}) const {
    std::array<Value*, first_value_operand + 2> all{memory, index, guard};
    std::copy(values.begin(), values.end(), all.begin() + first_value_operand);
    const auto operands = std::span(all).first(first_value_operand + values.size());
    if (code != Opcode::AtomicStore) return {builder, builder.emit_as(type, code, operands, {offset, order, scope})};
    builder.create(code, operands, {}, {offset, order, scope});
    return {builder, values[0]};
  }
};

/// The op at `place`, on `type`, with each value passed through `convert`.
Expr repeat_with(Builder& builder, const Op& op, const Place& place, Type type, FunctionRef<Value*(Value*)> convert) {
  std::array<Value*, 2> values{};
  const auto given = values_of(op);
  std::transform(given.begin(), given.end(), values.begin(), convert);
  return place.access(builder, op.code, type, std::span(values).first(given.size()));
}

/// The vector of what `access` gives for each component and its place.
Value* each_component(Builder& builder, Place place, Type type, FunctionRef<Value*(const Place&, unsigned)> access) {
  std::vector<Value*> components;
  for (unsigned i = 0; i < type.width(); ++i) {
    components.push_back(access(place, i));
    place.offset += static_cast<std::int64_t>(type.scalar().size());
  }
  return builder.concat(components);
}

Value* split_components(Builder& builder, const Op& op, Type type) {
  return each_component(builder, Place(op), type, [&](const Place& place, unsigned i) {
    Value* old = repeat_with(builder, op, place, type.scalar(), [&](Value* x) { return builder.extract(x, i); });
    if (op.code == Opcode::AtomicAdd) old->op->flags = op.flags;
    return old;
  });
}

Value* repeat_as(Builder& builder, const Op& op, Type type, Type other) {
  return repeat_with(builder, op, Place(op), other, [&](Value* x) { return builder.reinterpret(x, other); })
      .reinterpret(type);
}

/// What the op leaves in memory that held `old`.
Expr updated(Opcode code, Expr old, Items<Value*> values) {
  const Expr value(old.builder(), values.back());
  switch (code) {
  case Opcode::AtomicAdd: return old + value;
  case Opcode::AtomicMin: return min(old, value);
  case Opcode::AtomicMax: return max(old, value);
  case Opcode::AtomicAnd: return old & value;
  case Opcode::AtomicOr: return old | value;
  case Opcode::AtomicXor: return old ^ value;
  case Opcode::AtomicCompareExchange: return select(old == Expr(old.builder(), values.front()), value, old);
  default: return value;
  }
}

/// Replaces the unsigned integer at `place` with `update` of it, and returns the old one. Where the guard is false both
/// accesses read 0, which ends the loop.
Expr retry_until_exchanged(Builder& builder, Place place, Type type, FunctionRef<Expr(Expr)> update) {
  Place unordered = place;
  unordered.order = static_cast<std::int64_t>(Order::Relaxed);
  Op& loop = builder.create_loop({unordered.access(builder, Opcode::AtomicLoad, type).value()}, {type});

  Builder body = builder.at_end(*loop.regions[0]);
  const Expr old(body, loop.regions[0]->arguments[0]);
  const Expr wanted = update(old);
  // A relaxed update that changes nothing, as most `min` and `max` do, is complete once it has read.
  const Expr writes = place.is_relaxed() ? wanted != old : Expr(body, body.boolean(true));
  place.guard = writes & Expr(body, place.guard);
  const Expr seen = place.access(body, Opcode::AtomicCompareExchange, type, {old.value(), wanted.value()});

  Op& lost_race = body.create_if(writes & (seen != old));
  body.at_end(*lost_race.regions[0]).create(Opcode::Yield);
  body.at_end(*lost_race.regions[1]).jump(Opcode::Break, loop, {old.value()});
  body.jump(Opcode::Continue, loop, {seen.value()});
  return {builder, loop.result()};
}

/// The op, of 16 bits or more, on the one component at `place`.
Value* update_in_loop(Builder& builder, Opcode code, const Place& place, Value* value) {
  const auto update = [&](Expr old) { return bits_of(updated(code, old.reinterpret(value->type), {value})); };
  return retry_until_exchanged(builder, place, value->type.as_unsigned(), update).reinterpret(value->type);
}

/// Hardware that adds f32 atomically flushes subnormals to zero. That cannot matter for a large enough addend: a
/// subnormal in memory is then rounded away, and no sum is subnormal. Such an add gets the InDomain flag, and the rare
/// others take the loop.
Value* add_keeping_subnormals(Builder& builder, const Op& op, Type type) {
  const Expr value(builder, op.operands.back());
  const Expr is_small = abs(value) < 0x1p-100;
  Expr any_small(builder, builder.extract(is_small, 0));
  for (unsigned i = 1; i < type.width(); ++i) any_small = any_small | Expr(builder, builder.extract(is_small, i));

  Place place(op);
  place.guard = Expr(builder, op.guard()) & !any_small;
  const Expr fast = place.access(builder, op.code, type, {value.value()});
  fast.value()->op->flags = InDomain;
  place.guard = Expr(builder, op.guard()) & any_small;
  Value* slow = each_component(builder, place, type, [&](const Place& part, unsigned i) {
    return update_in_loop(builder, op.code, part, builder.extract(value, i));
  });
  return select(any_small, Expr(builder, slow), fast);
}

/// Moves `place` to the aligned word that holds it, and returns the bit position there.
Value* move_to_word(Builder& builder, Place& place) {
  const Type pointer = place.memory->type;
  const Expr element = Expr(builder, place.index).cast(DType::U64);
  const Expr byte = element * pointer.element().size() + place.offset;
  const Expr within = (byte.cast(DType::U32) + Expr(builder, builder.emit(Opcode::Misalignment, {place.memory}))) & 3;

  const Type array = pointer.inner();
  const Type bytes =
      array.kind() == TypeKind::Array ? Type::array(DType::U8, array.size()) : Type::runtime_array(DType::U8);
  place.memory = builder.emit_as(Type::pointer(bytes, pointer.space()), Opcode::View, {place.memory});
  // This wraps around where the word starts before the memory does.
  place.index = byte - within.cast(DType::U64);
  place.offset = 0;
  return within << 3;
}

/// An op on 8 or 16 bits, through their word.
Value* within_word(Builder& builder, const Op& op) {
  Place place(op);
  Value* const position = move_to_word(builder, place);
  return update_within_word(builder, op, place.memory, place.index, position);
}

}  // namespace

Value* update_within_word(Builder& builder, const Op& op, Value* memory, Value* index, Value* position) {
  const Type type = op.type_parameter();
  const DType word_type = position->type.dtype();
  Place place(op);
  place.memory = memory;
  place.index = index;
  place.offset = 0;
  const auto field = [&](Expr word) {
    return (word >> Expr(word.builder(), position)).cast(type.as_unsigned().dtype()).reinterpret(type);
  };
  if (op.code == Opcode::AtomicLoad) return field(place.access(builder, op.code, word_type));
  return field(retry_until_exchanged(builder, place, word_type, [&](Expr word) {
    const Expr old = field(word);
    const Expr change = bits_of(old).cast(word_type) ^ bits_of(updated(op.code, old, values_of(op))).cast(word_type);
    return word ^ (change << Expr(word.builder(), position));
  }));
}

Value* expand_atomic(Builder& builder, const Op& op) {
  const Type type = op.results.empty() ? op.operands.back()->type : op.result()->type;
  const bool adds_f32 = op.code == Opcode::AtomicAdd && type.dtype() == DType::F32;
  if (adds_f32 && (op.flags & InDomain) == 0) return add_keeping_subnormals(builder, op, type);
  if (type.is_vector()) return split_components(builder, op, type);
  if (type.dtype() == DType::Flex32) return repeat_as(builder, op, type, DType::F32);

  const Type bits = type.as_unsigned();
  const bool is_primitive = op.code == Opcode::AtomicLoad || op.code == Opcode::AtomicCompareExchange;
  const bool only_moves = is_primitive || op.code == Opcode::AtomicStore || op.code == Opcode::AtomicExchange;
  if (only_moves && type != bits) return repeat_as(builder, op, type, bits);
  if (type.size() == 1 || (type.size() == 2 && is_primitive)) return within_word(builder, op);
  return is_primitive ? nullptr : update_in_loop(builder, op.code, Place(op), op.operands.back());
}

}  // namespace cubist::passes::narrow
