// An op whose operands are unknown, and unrelated to each other, can only be run as it stands. Hiding costs one integer
// instruction, so `fma`, which is most of the arithmetic that matters, hides only what could be folded into it.
#include <cmath>

#include "ir/evaluate.hpp"
#include "ir/expr.hpp"
#include "ir/walk.hpp"
#include "passes/words/words.hpp"

namespace cubist::passes {
namespace {

using namespace ir;

bool is_normal(const Value& constant) {
  const double value = decode_float(constant.type.dtype(), constant.bits);
  return constant.type.scalar_bits() == 32 ? std::isnormal(static_cast<float>(value)) : std::isnormal(value);
}

/// The sums in an approximation count too, since they round numbers to whole ones.
bool is_exact_arithmetic(const Op& op) {
  if (op.code == Opcode::Add || op.code == Opcode::Sub) return (op.flags & Reassociate) == 0;
  return op.has(Each) && op.info().effects == Pure && op.code != Opcode::Select && (op.flags & Approximate) == 0;
}

bool is_sum_or_product(const Value& value) {
  return value.from(Opcode::Add) || value.from(Opcode::Sub) || value.from(Opcode::Mul);
}

bool has_known_values(const Value& value) {
  const Op* choice = value.from(Opcode::Select);
  return value.is_constant() || (choice && (choice->operands[1]->is_constant() || choice->operands[2]->is_constant()));
}

/// Whether the operand may be the upper bound of a clamp to [0, 1].
bool is_bound_of_one(const Op& user, const Value& operand) {
  const bool compares = user.code == Opcode::Less || user.code == Opcode::LessEqual;
  return compares && operand.is_constant() && decode_float(operand.type.dtype(), operand.bits) == 1;
}

bool needs_hiding(const Op& user, std::size_t position, Liberties liberties) {
  const Value& operand = *user.operands[position];
  if (user.code == Opcode::Fma && position == 0 && has_known_values(operand) && has_known_values(*user.operands[1])) {
    return true;
  }
  if (!operand.type.is_float()) return false;
  if (liberties == Liberties::Constants) {
    return is_exact_arithmetic(user) && (user.code == Opcode::Div || is_bound_of_one(user, operand));
  }
  if (operand.is_constant()) return !is_normal(operand) && (operand.bits != 0 || is_exact_arithmetic(user));
  return is_exact_arithmetic(user) && (user.code != Opcode::Fma || is_sum_or_product(operand));
}

/// Whether the op has a simpler result when its operands are the same.
bool cancels(Opcode code) { return code == Opcode::Sub || code == Opcode::Div || info(code).result == 'B'; }

void hide(Function& function, Value* zero, Liberties liberties) {
  walk(function, [&](Op& op) {
    if (op.callee) op.operands.push_back(zero);
    Builder b(function, op);
    b.flags = 0;
    for (std::size_t i = 0; i < op.operands.size(); ++i) {
      Value*& operand = op.operands[i];
      if (!needs_hiding(op, i, liberties)) continue;
      const Type bits = operand->type.as_unsigned();
      Value* known = operand->is_constant() ? b.constant(bits, operand->bits) : b.reinterpret(operand, bits);
      Value* unknown = b.splat(b.cast(zero, bits.dtype()), bits.width());
      const Opcode mix = i == 1 && cancels(op.code) ? Opcode::Or : Opcode::Xor;
      operand = b.reinterpret(b.emit(mix, {known, unknown}), operand->type);
    }
  });
}

}  // namespace

Value* hide_floats(Module& module, Liberties liberties) {
  for (Function* function : module.functions) {
    hide(*function, function->add_argument(function->body(), DType::U32), liberties);
    eliminate_common_subexpressions(*function);
  }
  verify_after(module, "hide_floats");
  return module.kernel().parameters().back();
}

}  // namespace cubist::passes
