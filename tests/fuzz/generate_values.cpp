// Values, and the statements that only compute.
#include <algorithm>

#include "fuzz/generator.hpp"

namespace cubist::fuzz {

using ir::Type;
using ir::Value;

Value* Generator::emit(Opcode code, ir::Items<Value*> operands, ir::Items<std::int64_t> attributes) {
  used_.insert(operands.begin(), operands.end());
  return note(scope_->builder.emit(code, operands, attributes));
}

Value* Generator::emit_as(Type type, Opcode code, ir::Items<Value*> operands, ir::Items<std::int64_t> attributes) {
  used_.insert(operands.begin(), operands.end());
  return note(scope_->builder.emit_as(type, code, operands, attributes));
}

/// Records whether a new result is the same throughout a cube.
Value* Generator::note(Value* result) {
  if (!result) return result;
  const Op& op = *result->op;
  const auto uniform = [&](const Value* operand) { return is_uniform(operand); };
  const bool from_uniform = op.operands.empty() ? op.code == Opcode::CubePos || op.code == Opcode::CubeCount
                                                : std::ranges::all_of(op.operands, uniform);
  if (op.effects() == ir::Pure && from_uniform) uniform_.insert(result);
  return result;
}

/// Lets later statements use the value.
Value* Generator::offer(Value* value) {
  if (!value->is_constant()) scope_->values.push_back(value);
  return value;
}

Value* Generator::cast(Value* value, DType to) {
  return value->type.dtype() == to ? value : emit_as(value->type.with(to), Opcode::Cast, {value});
}

/// A type of the kernel's palette, or no type if it has none of these classes.
Type Generator::any_type(unsigned classes) {
  std::vector<DType> fitting;
  for (const DType dtype : dtypes_) {
    if (Type(dtype).is(classes)) fitting.push_back(dtype);
  }
  if ((classes & ir::Boolean) && (fitting.empty() || random_.percent(15))) fitting = {DType::Bool};
  if (fitting.empty()) return {};
  const DType dtype = random_.pick(fitting);
  return Type::vector(dtype, random_.pick(widths_));
}

/// A value in reach, most likely a recent one, or null.
Value* Generator::find(FunctionRef<bool(const Value*)> wanted) {
  Values fitting;
  for (Value* candidate : scope_->values) {
    if (wanted(candidate)) fitting.push_back(candidate);
  }
  if (fitting.empty()) return nullptr;
  if (!used_.contains(fitting.back()) && random_.percent(70)) return fitting.back();
  const std::size_t span = random_.percent(60) ? std::min<std::size_t>(fitting.size(), 3) : fitting.size();
  return fitting[fitting.size() - 1 - random_.below(span)];
}

Value* Generator::value(Type type) {
  if (random_.percent(18)) return scope_->builder.constant(type, random_.scalar(type.dtype()));
  if (Value* found = find([&](const Value* v) { return v->type == type; }); found && random_.percent(85)) return found;
  if (type == DType::Bool) return condition();
  Value* other = find([](const Value*) { return true; });
  return offer(convert(other ? other : index(), type));
}

Value* Generator::convert(Value* value, Type type) {
  const unsigned width = value->type.width();
  if (width > type.width()) {
    const Type narrower = value->type.with_width(type.width());
    value = emit_as(narrower, Opcode::Extract, {value}, {random_.below(width - type.width() + 1)});
  }
  value = cast(value, type.dtype());
  if (width >= type.width()) return value;
  if (width == 1 && random_.percent(30)) return emit_as(type, Opcode::Splat, {value});
  Values parts{value};
  for (unsigned have = width; have < type.width(); have += parts.back()->type.width()) {
    Value* part =
        find([&](const Value* v) { return v->type.dtype() == type.dtype() && have + v->type.width() <= type.width(); });
    parts.push_back(
        part && random_.percent(80) ? part : scope_->builder.constant(type.scalar(), random_.scalar(type.dtype())));
  }
  return emit_as(type, Opcode::Concat, parts);
}

/// Devices differ in the bits of their NaNs, so none may reach an op that looks at bits.
Value* Generator::without_nan(Value* value) {
  if (value->type.is(ir::Bits) || value->is_constant()) return value;
  return emit(Opcode::Select, {emit(Opcode::NotEqual, {value, value}), number(value->type, 2), value});
}

Value* Generator::position(bool uniform) {
  const std::int64_t axis = random_.pick({0, 0, 0, 3, 3, 3, 1, 2});
  const Opcode code = uniform
                          ? random_.pick({Opcode::CubePos, Opcode::CubeCount})
                          : random_.pick({Opcode::AbsolutePos, Opcode::AbsolutePos, Opcode::UnitPos, Opcode::UnitPos,
                                          Opcode::UnitPos, Opcode::CubePos, Opcode::LanePos, Opcode::PlanePos});
  return ir::info(code).attributes.empty() ? emit(code) : emit(code, {}, {axis});
}

/// An index of the kinds that the range and stride analyses reason about, or one that only looks like them.
Value* Generator::index(bool uniform) {
  const Type type = module_.facts.index_type();
  const auto term = [&] {
    const bool any_integer = random_.percent(20);
    Value* found = find([&](const Value* v) {
      return (any_integer ? v->type.is_integer() && !v->type.is_vector() : v->type == type) &&
             (!uniform || is_uniform(v));
    });
    return found && random_.percent(50) ? found : position(uniform);
  };
  Value* result = term();
  for (unsigned steps = random_.pick({0, 0, 1, 1, 1, 2, 2, 3}); steps > 0; --steps) {
    const std::int64_t small = random_.pick({1, 1, 2, 2, 3, 4, 5, 7, 8, 16, 31, 32, 33, 64});
    switch (random_.below(14)) {
    case 0:
    case 1:
    case 2: result = with(random_.pick({Opcode::Add, Opcode::Add, Opcode::Sub}), result, small); break;
    case 3:
    case 4: result = with(Opcode::Mul, result, small); break;
    case 5: result = with(random_.pick({Opcode::ShiftLeft, Opcode::ShiftRight}), result, small % 6); break;
    case 6: result = with(random_.pick({Opcode::Div, Opcode::Rem}), result, small); break;
    case 7:
      result = with(random_.pick({Opcode::And, Opcode::Or, Opcode::Xor, Opcode::Min, Opcode::Max}), result, small);
      break;
    case 8: result = emit(Opcode::Sub, {number(result->type, small * 4), result}); break;
    case 9: {  // Wraps in the middle of a plane.
      const std::int64_t edge = random_.pick<std::int64_t>({1 << 7, 1 << 8, 1 << 15, 1 << 16, 1LL << 31, 1LL << 32});
      result = with(Opcode::Add, result, edge - small);
      break;
    }
    case 10:
      result = cast(result, random_.pick({DType::I32, DType::U32, DType::I64, DType::U8, DType::I8, DType::U16}));
      break;
    default: {
      const Opcode code =
          random_.pick({Opcode::Add, Opcode::Add, Opcode::Add, Opcode::Sub, Opcode::Mul, Opcode::Min, Opcode::Rem});
      result = emit(code, {result, cast(term(), result->type.dtype())});
    }
    }
  }
  return offer(cast(result, type.dtype()));
}

Value* Generator::condition(bool uniform) {
  const unsigned kind = random_.below(10);
  const Opcode comparison =
      random_.pick({Opcode::Less, Opcode::Less, Opcode::LessEqual, Opcode::Equal, Opcode::NotEqual});
  if (kind < 2) {
    Value* found = find([&](const Value* v) { return v->type == DType::Bool && (!uniform || is_uniform(v)); });
    if (found) return random_.percent(30) ? emit(Opcode::Not, {found}) : found;
  }
  if (kind == 2) {
    const Opcode code = random_.pick({Opcode::And, Opcode::Or});
    return offer(emit(code, {condition(uniform), condition(uniform)}));
  }
  if (kind < 5 && !uniform) {
    const Type type = any_type(ir::Ordered).scalar();
    return offer(emit(comparison, {value(type), value(type)}));
  }
  Value* left = index(uniform);
  if (random_.percent(25)) {
    const Type type = any_type(ir::Integer).scalar();
    left =
        with(Opcode::Sub, cast(left, random_.percent(60) ? type.as_signed().dtype() : type.dtype()), random_.below(9));
  }
  if (kind == 5) return offer(with(Opcode::Equal, with(Opcode::And, left, random_.pick({1, 2, 3, 8, 32})), 0));
  Value* right = number(left->type, random_.pick({0, 1, 2, 5, 16, 20, 32, 40, 64}));
  if (kind == 6) right = index(uniform);
  if (kind == 7 && !scope_->memories.empty()) right = random_.pick(scope_->memories).length;
  if (uniform && !is_uniform(right)) right = number(left->type, 2);
  right = cast(right, left->type.dtype());
  if (random_.percent(25)) std::swap(left, right);
  return offer(emit(comparison, {left, right}));
}

/// An operand for a letter of the op table.
Value* Generator::operand(char letter, Type type) {
  switch (letter) {
  case 'T': return value(type);
  case 'S': return value(type.scalar());
  case 'n': return value(type.with(DType::I32));
  case 'b': return condition();
  case 'c': return random_.percent(50) ? condition() : value(type.with(DType::Bool));
  default: return random_.percent(40) ? number(DType::U32, random_.below(6)) : cast(index(), DType::U32);
  }
}

void Generator::apply(const ir::OpInfo& row, Type type) {
  if (row.operands.starts_with('n')) type = type.with(DType::I32);
  if ((row.operands == "Tu" && row.effects == ir::Convergent) || row.code == Opcode::PlaneBroadcast) {
    offer(shuffle(row.code, value(type)));
  } else {
    Values operands;
    for (const char letter : row.operands) operands.push_back(operand(letter, type));
    if (row.code == Opcode::CopySign) operands[1] = without_nan(operands[1]);
    offer(emit(row.code, operands));
  }
}

/// A shuffle whose result is dropped where its source lane is inactive.
Value* Generator::shuffle(Opcode code, Value* source) {
  const unsigned plane_size = module_.facts.plane_size;
  const std::int64_t fixed_lane = random_.pick({0, 1, 2, 5, 16, 31}) % plane_size;
  Value* by = code == Opcode::PlaneBroadcast || random_.percent(50) ? number(DType::U32, fixed_lane) : operand('u', {});
  Value* moved = code == Opcode::PlaneBroadcast ? emit(code, {source}, {fixed_lane}) : emit(code, {source, by});
  Value* own = emit(Opcode::LanePos);
  Value* lane = by;
  if (code == Opcode::PlaneShuffleXor) lane = emit(Opcode::Xor, {own, by});
  if (code == Opcode::PlaneShuffleUp) {
    lane = emit(Opcode::Select, {emit(Opcode::LessEqual, {by, own}), emit(Opcode::Sub, {own, by}), own});
  } else if (code == Opcode::PlaneShuffleDown) {
    Value* sum = emit(Opcode::SaturatingAdd, {own, by});
    lane = emit(Opcode::Select, {with(Opcode::Less, sum, plane_size), sum, own});
  }
  if (plane_size < 32) lane = with(Opcode::And, lane, plane_size - 1);
  Value* active =
      scope_->builder.extract(emit(Opcode::PlaneBallot, {scope_->builder.boolean(true)}), 0, plane_size > 32 ? 2 : 1);
  if (plane_size > 32) {
    active = scope_->builder.reinterpret(active, DType::U64);
    lane = cast(lane, DType::U64);
  }
  Value* present = with(Opcode::NotEqual, with(Opcode::And, emit(Opcode::ShiftRight, {active, lane}), 1), 0);
  return emit(Opcode::Select, {present, moved, number(source->type, 1)});
}

/// Makes each bit of the value count in the unit's checksum.
void Generator::observe(Value* value) {
  value = without_nan(value);
  const std::uint64_t size = value->type.size();
  if (value->type.is_bool()) {
    value = cast(value, DType::U32);
  } else if (size % 4 == 0) {
    const Type words = Type::vector(DType::U32, static_cast<unsigned>(size / 4));
    if (value->type != words) value = emit_as(words, Opcode::Reinterpret, {value});
  } else {
    if (!value->type.is_integer()) value = emit_as(value->type.as_unsigned(), Opcode::Reinterpret, {value});
    value = cast(value, DType::U32);
  }
  Value* sum = emit(Opcode::Get, {scope_->checksum});
  for (unsigned i = 0; i < value->type.width(); ++i) {
    sum = emit(Opcode::Add, {with(Opcode::Mul, sum, 31), scope_->builder.extract(value, i)});
  }
  // Without this, two wrong signs would cancel.
  emit(Opcode::Set, {scope_->checksum, emit(Opcode::Xor, {sum, with(Opcode::ShiftRight, sum, 15)})});
}

/// A few ops on one type, which mostly feed each other.
void Generator::compute() {
  const Type type = any_type();
  std::vector<const ir::OpInfo*> rows = pure_rows_;
  std::erase_if(rows, [&](const ir::OpInfo* row) { return !type.is(row->types) || row->operands.empty(); });
  for (unsigned count = random_.pick({1, 1, 2, 3, 6}); count > 0 && !rows.empty(); --count) {
    const ir::OpInfo& row = *random_.pick(rows);
    apply(row, type);
    // An op on its own result, with a constant beside it, is what most rules of algebra look for.
    Value* last = scope_->values.back();
    if (row.operands == "TT" && last->type == type && row.code != Opcode::CopySign && random_.percent(25)) {
      offer(emit(row.code, {last, scope_->builder.constant(type, random_.scalar(type.dtype()))}));
    }
  }
}

void Generator::compute_across_lanes() {
  const ir::OpInfo& row = *random_.pick(plane_rows_);
  if (const Type type = any_type(row.types)) apply(row, type);
}

void Generator::compute_index() { index(random_.percent(30)); }

void Generator::note_compared(Value* test) {
  if (!test->op) return;
  for (Value* operand : test->op->operands) {
    if (operand->type == DType::Bool) note_compared(operand);
    if (operand->type.is_integer() && !operand->type.is_vector() && !operand->is_constant())
      scope_->compared.push_back(operand);
  }
}

/// Asks questions that a wrong idea of a value's range would answer wrongly.
void Generator::probe_range() {
  const Values& known = scope_->compared;
  if (known.empty()) return;
  Value* subject = known[known.size() - 1 - random_.below(std::min<std::size_t>(known.size(), 4))];
  const Type type = subject->type;
  const auto other = [&] {
    Value* related = random_.pick(known);
    return related->type == type && random_.percent(40)
               ? related
               : number(type, random_.pick({0, 0, 1, 2, 4, 5, 16, 20, 32, 64, 127, -1}));
  };
  if (random_.percent(30)) {
    const Opcode code = random_.pick({Opcode::Add, Opcode::Sub, Opcode::Mul, Opcode::Rem, Opcode::And, Opcode::Min});
    subject = emit(code, {subject, other()});
  }
  Values sides{subject, other()};
  if (random_.percent(30)) std::swap(sides[0], sides[1]);
  observe(emit(random_.pick({Opcode::Less, Opcode::Less, Opcode::Less, Opcode::LessEqual, Opcode::LessEqual,
                             Opcode::Equal, Opcode::Div, Opcode::Rem, Opcode::ShiftRight, Opcode::Max}),
               sides));
}

void Generator::multiply_add() {
  const Type type = any_type(ir::Float);
  if (!type) return;
  Value* product = offer(emit(Opcode::Mul, {value(type), value(type)}));
  Values terms{product, value(type)};
  if (random_.percent(50)) std::swap(terms[0], terms[1]);
  Value* sum = offer(emit(random_.pick({Opcode::Add, Opcode::Sub}), terms));
  if (random_.percent(80)) product->op->flags = sum->op->flags = ir::Contract;
}

void Generator::cast_value() {
  const Type from = any_type();
  Value* source = value(from);
  if (from.width() % 2 == 0 && from.is(ir::Number) && random_.percent(10)) {
    Value* packed = emit_as(Type::vector(DType::E2M1x2, from.width() / 2), Opcode::Cast, {source});
    offer(emit_as(packed->type.with(DType::U8), Opcode::Reinterpret, {packed}));
    offer(emit_as(from.with(any_type(ir::Number).dtype()), Opcode::Cast, {packed}));
  } else if (const Type complex = any_type(ir::Complex); complex && random_.percent(50)) {
    const Type part = ir::part_type(complex);
    offer(emit_as(complex, Opcode::MakeComplex, {value(part), value(part)}));
  } else {
    offer(cast(source, any_type().dtype()));
  }
}

void Generator::reinterpret_value() {
  const Type from = any_type(ir::Data);
  const DType to = random_.percent(70) ? any_type(ir::Data).dtype() : random_.pick({DType::U8, DType::I16, DType::U64});
  const std::uint64_t width = from.size() / Type(to).size();
  if (!any_bits_are_valid(to) || from.size() % Type(to).size() != 0 || width > 16) return;
  const Type type = Type::vector(to, static_cast<unsigned>(width));
  offer(emit_as(type, Opcode::Reinterpret, {without_nan(value(from))}));
}

void Generator::rearrange_vector() {
  const Type type = any_type();
  Value* source = value(type);
  if (random_.percent(50)) {
    offer(convert(source, type.with_width(random_.pick(widths_))));
  } else {
    Value* component = value(type.scalar());
    offer(emit(Opcode::Insert, {source, component}, {random_.below(type.width())}));
  }
}

void Generator::use_variable() {
  if (scope_->variables.empty() || random_.percent(15)) {
    scope_->variables.push_back(emit(Opcode::Variable, {value(any_type())}));
    return;
  }
  Value* variable = random_.pick(scope_->variables);
  if (random_.percent(50)) offer(emit(Opcode::Get, {variable}));
  if (random_.percent(50)) compute();
  if (random_.percent(70)) emit(Opcode::Set, {variable, value(variable->type)});
}

}  // namespace cubist::fuzz
