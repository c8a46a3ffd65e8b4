#include "passes/analysis/facts.hpp"

#include <array>

#include "ir/evaluate.hpp"

namespace cubist::passes {
namespace {

using namespace ir;

// These keep each question to a constant amount of work.
constexpr unsigned max_condition_depth = 6;
constexpr unsigned max_proof_depth = 2;
constexpr unsigned max_orderings = 4;

bool is_ordering(const Op& op) {
  return (op.code == Opcode::Less || op.code == Opcode::LessEqual) && op.operands[0]->type.is_integer();
}

}  // namespace

Facts::Facts(const Function& function) : launch_(function.module().facts), values_(function.value_count()) {}

Facts::Scope::~Scope() {
  auto& undo = facts_.undo_;
  for (; undo.size() > size_; undo.pop_back()) facts_.values_[undo.back().first] = undo.back().second;
  facts_.orderings_.resize(orderings_);
}

Facts::Known& Facts::edit(const Value& value) {
  undo_.emplace_back(value.id, values_[value.id]);
  return values_[value.id];
}

Range Facts::of(Value* value) const {
  value = value->resolved();
  if (!value->type.is(Bits)) return {};
  return value->is_constant() ? Range::exactly(value->bits) : values_[value->id].range;
}

void Facts::assume(Value* value, const Range& range) {
  value = value->resolved();
  if (value->is_constant()) return;
  edit(*value).range = of(value).narrowed(range);
  // A widened copy of an unsigned number is that number.
  const Op* cast = value->from(Opcode::Cast);
  if (cast && cast->operands[0]->type.is(Unsigned) && cast->operands[0]->type.size() < value->type.size()) {
    assume(cast->operands[0], {range.low, range.high});
  }
}

void Facts::assume(Value* condition, bool holds, unsigned depth) {
  condition = condition->resolved();
  assume(condition, Range::exactly(holds));
  const Op* op = condition->op;
  if (!op || op->operands.empty() || depth > max_condition_depth) return;
  Value* a = op->operands.front()->resolved();
  Value* b = op->operands.back()->resolved();
  if (op->code == Opcode::Not) return assume(a, !holds, depth + 1);
  if (op->code == (holds ? Opcode::And : Opcode::Or)) {
    assume(a, holds, depth + 1);
    assume(b, holds, depth + 1);
  } else if (is_ordering(*op)) {
    const bool or_equal = op->code == Opcode::LessEqual;
    holds ? assume_below(a, b, or_equal) : assume_below(b, a, !or_equal);
  } else if ((op->code == Opcode::Equal || op->code == Opcode::NotEqual) && a->type.is_integer()) {
    if (holds != (op->code == Opcode::Equal)) return assume_different(a, b);
    assume(a, of(b));
    assume(b, of(a));
  }
}

void Facts::assume_below(Value* a, Value* b, bool or_equal) {
  if (!a->is_constant()) {
    Known& known = edit(*a);
    orderings_.push_back({b, or_equal, known.ordering});
    known.ordering = static_cast<std::uint32_t>(orderings_.size() - 1);
  }
  const Type type = a->type;
  // Above a natural number all are natural, and there signed order is unsigned order.
  if (type.is_signed() && !of(a).is_natural(type)) return;
  if (type.is_signed()) assume(b, {0, low_mask(type.scalar_bits() - 1)});
  const std::uint64_t gap = or_equal ? 0 : 1;
  assume(a, {0, of(b).high - gap});
  assume(b, {.low = of(a).low + gap});
}

void Facts::assume_different(Value* a, Value* b) {
  const Range range = of(a);
  if (!b->is_constant()) return;
  if (b->bits == range.low) assume(a, {range.low + 1, range.high});
  if (b->bits == range.high) assume(a, {range.low, range.high - 1});
}

Range Facts::evaluate(const Op& op, unsigned depth) const {
  std::array<Range, 3> operands;
  if (op.operands.size() > operands.size() || !op.result()->type.is(Bits)) return Range::whole(op.result()->type);
  for (std::size_t i = 0; i < op.operands.size(); ++i) {
    Value* operand = op.operands[i]->resolved();
    operands[i] = of(operand);
    if (depth > 0 && operand->op && operand->op->has(Each) && operand->type.is(Bits)) {
      operands[i] = operands[i].narrowed(evaluate(*operand->op, depth - 1));
    }
  }
  const Range range = range_of_result(op, {operands.data(), op.operands.size()}, launch_);
  if (range.is_single() || !is_ordering(op)) return range;
  const bool or_equal = op.code == Opcode::LessEqual;
  if (proves_below(op.operands[0], op.operands[1], or_equal)) return Range::exactly(1);
  return proves_below(op.operands[1], op.operands[0], !or_equal) ? Range::exactly(0) : range;
}

bool Facts::proves_below(Value* a, Value* b, bool or_equal, unsigned depth) const {
  a = a->resolved();
  b = b->resolved();
  if (a == b) return or_equal;
  if (const auto answer = compare(a->type, of(a), of(b), or_equal)) return *answer;
  if (depth > max_proof_depth) return false;
  std::uint32_t next = a->is_constant() ? none : values_[a->id].ordering;
  for (unsigned i = 0; next != none && i < max_orderings; ++i, next = orderings_[next].older) {
    const Ordering& known = orderings_[next];
    if (proves_below(known.greater, b, or_equal || !known.or_equal, depth + 1)) return true;
  }
  return follows_from_definitions(a, b, or_equal, depth + 1);
}

bool Facts::follows_from_definitions(Value* a, Value* b, bool or_equal, unsigned depth) const {
  const Op* op = a->op;
  if (!op || op->operands.size() != 2) return false;
  Value* x = op->operands[0];
  Value* y = op->operands[1];
  if (op->code == Opcode::Min) return proves_below(x, b, or_equal, depth) || proves_below(y, b, or_equal, depth);
  if (!a->type.is(Unsigned)) return false;
  switch (op->code) {
  case Opcode::Rem: return (of(y).low > 0 && proves_below(y, b, true, depth)) || proves_below(x, b, or_equal, depth);
  case Opcode::And: return proves_below(x, b, or_equal, depth) || proves_below(y, b, or_equal, depth);
  case Opcode::Div:
  case Opcode::ShiftRight: return proves_below(x, b, or_equal, depth);
  case Opcode::Sub: return proves_below(y, x, true, depth) && proves_below(x, b, or_equal || of(y).low > 0, depth);
  default: return false;
  }
}

}  // namespace cubist::passes
