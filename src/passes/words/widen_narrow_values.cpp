// Every value is retyped in place, which is all that an op needs if it only moves values. Then the casts and the
// reinterpretations are rebuilt from the types that they had.
#include "ir/evaluate.hpp"
#include "ir/expr.hpp"
#include "ir/walk.hpp"
#include "passes/narrow/parts.hpp"
#include "passes/words/words.hpp"

namespace cubist::passes {
namespace {

using namespace ir;

bool is_narrow(Type type) { return narrow::is_narrow_float(type) || narrow::is_small_integer(type); }
Type carrier(Type type) { return is_narrow(type) ? type.with(DType::U32) : type; }
unsigned stored_bits(Type type) { return static_cast<unsigned>(type.scalar().size_bits()); }

/// `x` carries a value of type `from`.
Value* cast(Expr x, Type from, Type to) {
  if (from.is_signed() && is_narrow(from)) {
    const unsigned spare = 32 - from.scalar_bits();
    x = (x << spare).cast(DType::I32) >> spare;
  }
  x = x.cast(carrier(to).dtype());
  return is_narrow(to) ? x & low_mask(to.scalar_bits()) : x;
}

Value* reinterpret(Expr x, Type from, Type to) {
  Builder& b = x.builder();
  const unsigned from_bits = stored_bits(from);
  const unsigned to_bits = stored_bits(to);
  if (from_bits == to_bits) return x.reinterpret(carrier(to));

  const DType part_type = carrier(to).as_unsigned().dtype();
  const Expr source = narrow::bits_of(x);
  const auto component = [&](unsigned i) { return Expr(b, b.extract(source, i)); };
  std::vector<Value*> parts;
  for (unsigned bit = 0; bit < to.size_bits(); bit += to_bits) {
    Expr part = (component(bit / from_bits) >> (bit % from_bits)).cast(part_type);
    if (to_bits < from_bits) part = part & low_mask(to_bits);
    for (unsigned done = from_bits; done < to_bits; done += from_bits) {
      part = part | (component((bit + done) / from_bits).cast(part_type) << done);
    }
    parts.push_back(part);
  }
  return b.reinterpret(b.concat(parts), carrier(to));
}

void widen(Function& function) {
  std::vector<Type> old_types(function.value_count());
  const auto retype = [&](const List<Value*>& values) {
    for (Value* value : values) {
      old_types[value->id] = value->type;
      if (!is_narrow(value->type)) continue;
      // A parameter's bits are its limit.
      if (!value->op && !value->type.is(Unsigned)) value->bits = low_mask(stored_bits(value->type));
      value->type = carrier(value->type);
    }
  };
  const auto old_type = [&](const Value* value) { return value->is_constant() ? value->type : old_types[value->id]; };

  for (Type& type : function.result_types) type = carrier(type);
  retype(function.parameters());
  std::vector<std::pair<Op*, Type>> conversions;
  walk(function, [&](Op& op) {
    if (op.code == Opcode::Cast || op.code == Opcode::Reinterpret)
      conversions.emplace_back(&op, old_type(op.operands[0]));
    if (op.code == Opcode::Switch && is_narrow(old_type(op.operands[0]))) {
      for (std::int64_t& value : op.attributes) value &= low_mask(old_type(op.operands[0]).scalar_bits());
    }
    for (Value*& operand : op.operands) {
      if (operand->is_constant()) operand = function.constant(carrier(operand->type), operand->bits);
    }
    retype(op.results);
    for (const Block* region : op.regions) retype(region->arguments);
  });
  for (const auto& [op, from] : conversions) {
    const Type to = old_type(op->result());
    const bool regroups = op->code == Opcode::Reinterpret && from.width() != to.width();
    if (!is_narrow(from) && !is_narrow(to) && !regroups) continue;
    Builder builder(function, *op);
    builder.flags = 0;
    const Expr x(builder, op->operands[0]->resolved());
    op->replace_with(op->code == Opcode::Cast && from != to ? cast(x, from, to) : reinterpret(x, from, to));
  }
}

}  // namespace

void widen_narrow_values(Module& module) {
  for (Function* function : module.functions) widen(*function);
  verify_after(module, "widen_narrow_values");
}

}  // namespace cubist::passes
