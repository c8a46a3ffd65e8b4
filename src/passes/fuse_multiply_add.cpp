#include "ir/walk.hpp"
#include "passes/passes.hpp"

namespace cubist::passes {

using namespace ir;

bool fuse_multiply_add(Function& function) {
  const std::vector<std::uint32_t> uses = count_uses(function);
  // A product with another use stays as it is, so that all its uses see the same number.
  const auto product = [&](const Op& sum, unsigned side) -> Op* {
    Op* op = sum.operands[side]->from(Opcode::Mul);
    return op && (op->flags & Contract) && op->parent == sum.parent && uses[op->result()->id] == 1 ? op : nullptr;
  };
  const bool changed = rewrite(function, [&](Builder& b, Op& op) -> Value* {
    if ((op.code != Opcode::Add && op.code != Opcode::Sub) || !(op.flags & Contract)) return nullptr;
    const unsigned side = product(op, 0) ? 0 : 1;
    Op* mul = product(op, side);
    if (!mul || !op.result()->type.is_float()) return nullptr;
    b.flags &= mul->flags;
    Value* factor = mul->operands[0];
    Value* addend = op.operands[1 - side];
    if (op.code == Opcode::Sub) {
      Value*& negated = side == 0 ? addend : factor;
      negated = b.emit(Opcode::Neg, {negated});
    }
    mul->erase();
    return b.emit(Opcode::Fma, {factor, mul->operands[1], addend});
  });
  walk(function, [](Op& op) { op.flags &= ~Contract; });
  return changed;
}

}  // namespace cubist::passes
