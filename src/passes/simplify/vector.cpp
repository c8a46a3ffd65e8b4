#include <algorithm>
#include <vector>

#include "passes/simplify/rules.hpp"

namespace cubist::passes {
namespace {

using namespace ir;

Value* extract_from_concat(Builder& b, const Op& concat, unsigned first, unsigned width) {
  std::vector<Value*> parts;
  unsigned start = 0;
  for (Value* part : concat.operands) {
    const unsigned end = start + part->type.width();
    const unsigned from = std::max(start, first);
    const unsigned to = std::min(end, first + width);
    if (from < to) parts.push_back(b.extract(part, from - start, to - from));
    start = end;
    if (start >= first + width) break;
  }
  return b.concat(parts);
}

Value* of_extract(Builder& b, const Op& op) {
  Value* vector = op.operands[0];
  const auto first = static_cast<unsigned>(op.attributes[0]);
  const unsigned width = op.result()->type.width();
  if (vector->is_constant() || vector->type.width() == width) return b.extract(vector, first, width);
  // Inserts that miss the run are stepped over in one go.
  const auto misses = [&](const Op& insert) {
    return insert.attributes[0] < first || insert.attributes[0] >= first + width;
  };
  while (vector->from(Opcode::Insert) && misses(*vector->op)) vector = vector->op->operands[0];
  if (vector != op.operands[0]) return b.extract(vector, first, width);
  const Op* source = vector->op;
  if (!source) return nullptr;
  switch (source->code) {
  case Opcode::Splat: return b.splat(source->operands[0], width);
  case Opcode::Concat: return extract_from_concat(b, *source, first, width);
  case Opcode::Extract:
    return b.extract(source->operands[0], first + static_cast<unsigned>(source->attributes[0]), width);
  case Opcode::Insert: return width == 1 ? source->operands[1] : nullptr;
  default: return nullptr;
  }
}

Value* of_concat(Builder& b, const Op& op) {
  Value* first = op.operands[0];
  const unsigned width = op.result()->type.width();
  if (op.operands.size() == 1) return first;
  const auto same_constant = [&](const Value* part) { return part->is_constant(first->bits); };
  if (std::ranges::all_of(op.operands, same_constant)) return b.constant(op.result()->type, first->bits);

  // Neighbouring pieces of one vector, in order.
  const Op* start = first->from(Opcode::Extract);
  if (!start) return nullptr;
  std::int64_t next = start->attributes[0];
  for (const Value* part : op.operands) {
    const Op* extract = part->from(Opcode::Extract);
    if (!extract || extract->operands[0] != start->operands[0] || extract->attributes[0] != next) return nullptr;
    next += part->type.width();
  }
  return b.extract(start->operands[0], static_cast<unsigned>(start->attributes[0]), width);
}

Value* of_reinterpret(Builder& b, const Op& op) {
  Value* value = op.operands[0];
  const Type to = op.result()->type;
  if (value->type == to) return value;
  if (const Op* inner = value->from(Opcode::Reinterpret); inner && inner->operands[0]->type == to)
    return inner->operands[0];
  // The unused bits of e2m1's byte cannot be in a constant.
  if (!value->is_constant() || to.is(Complex) || value->type.is(Complex) || to.dtype() == DType::E2M1) return nullptr;
  const std::uint64_t from_size = value->type.scalar().size();
  if (value->bits != 0 && to.scalar().size() % from_size != 0) return nullptr;
  std::uint64_t bits = 0;
  for (std::uint64_t byte = 0; byte < to.scalar().size(); byte += from_size) bits |= value->bits << (8 * byte);
  return b.constant(to, bits);
}

}  // namespace

Value* simplify_vector_op(Builder& b, const Op& op) {
  switch (op.code) {
  case Opcode::Splat:
    if (op.result()->type.is_vector() && !op.operands[0]->is_constant()) return nullptr;
    return b.splat(op.operands[0], op.result()->type.width());
  case Opcode::Insert: return op.result()->type.is_vector() ? nullptr : op.operands[1];
  case Opcode::Extract: return of_extract(b, op);
  case Opcode::Concat: return of_concat(b, op);
  case Opcode::Reinterpret: return of_reinterpret(b, op);
  default: return nullptr;
  }
}

}  // namespace cubist::passes
