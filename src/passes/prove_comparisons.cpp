#include "ir/walk.hpp"
#include "passes/analysis/ranges.hpp"
#include "passes/passes.hpp"

namespace cubist::passes {
namespace {

using namespace ir;

/// Unsigned division and shifts are cheaper, and more is known of their results.
Value* as_unsigned_op(Builder& b, const Op& op) {
  const Type type = op.result()->type;
  const DType plain = type.as_unsigned().dtype();
  Value* x = b.cast(op.operands[0], plain);
  Value* y = b.cast(op.operands[1], plain);
  return b.cast(b.emit(op.code, {x, y}), type.dtype());
}

}  // namespace

bool prove_comparisons(Function& function) {
  const Ranges ranges(function);
  bool changed = false;
  const bool replaced = rewrite(function, [&](Builder& b, Op& op) -> Value* {
    for (unsigned i = 0; i < op.operands.size(); ++i) {
      if (op.operands[i]->type != DType::Bool || op.operands[i]->is_constant()) continue;
      const std::optional<bool> known = ranges.known(op, i);
      if (known) op.operands[i] = b.boolean(*known);
      changed |= known.has_value();
    }
    if (op.results.size() != 1 || op.effects() != Pure || !op.regions.empty()) return nullptr;
    const Type type = op.result()->type;
    if (!type.is(Bits)) return nullptr;
    const Range range = ranges.of(*op.result());
    if (range.is_single()) return b.constant(type, range.low);
    const bool divides = op.code == Opcode::Div || op.code == Opcode::Rem;
    return divides && type.is_signed() && ranges.has_natural_operands(op) ? as_unsigned_op(b, op) : nullptr;
  });
  return changed || replaced;
}

}  // namespace cubist::passes
