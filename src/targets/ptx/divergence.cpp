#include "targets/ptx/divergence.hpp"

#include "ir/matrix.hpp"
#include "ir/walk.hpp"

namespace cubist::targets::ptx {

using namespace ir;
using passes::Uniform;

bool takes_mask(const Op& op) {
  if (is_matrix_op(op.code) || is_async_op(op.code)) return false;
  return (op.effects() & Convergent) != 0 && op.code != Opcode::SyncCube && op.code != Opcode::InlinePtx;
}

bool takes_mask(const Function& function) { return !function.is_kernel() && (function.effects() & Convergent) != 0; }

Divergence::Divergence(const Function& function) {
  bool convergent = false;
  walk(function, [&](const Op& op) { convergent = convergent || (op.effects() & Convergent) != 0; });
  if (!convergent) return;

  uniformity_.emplace(function);
  marks_.resize(function.op_count());
  walk(function, [&](const Op& op) {
    if (!is_partial(op)) return;
    if (takes_mask(op)) {
      needs_masks_ = true;
      mark_around(op, nullptr, Tracked);
    } else if (op.target || (op.code == Opcode::Return && !function.is_kernel())) {
      mark_around(op, op.target, Leaks);
      if (op.target) marks_[op.target->id] |= Targeted;
    }
  });
}

void Divergence::mark_around(const Op& op, const Op* up_to, Mark mark) {
  for (const Op* outer = op.parent->owner; outer != up_to; outer = outer->parent->owner) marks_[outer->id] |= mark;
}

bool Divergence::is_partial(const Op& op) const { return !uniformity_ || uniformity_->live_control(op) == Uniform::No; }

bool Divergence::is_cube_wide(const Op& op) const {
  return uniformity_ && uniformity_->live_control(op) == Uniform::Cube;
}

bool Divergence::differs(const Value& value) const { return !uniformity_ || uniformity_->of(value) == Uniform::No; }

}  // namespace cubist::targets::ptx
