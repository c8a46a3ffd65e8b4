#include "ir/walk.hpp"
#include "passes/analysis/memory.hpp"
#include "passes/passes.hpp"

namespace cubist::passes {

using namespace ir;

bool lower_bools_in_memory(Function& function) {
  bool changed = false;
  rewrite(function, [&](Builder& builder, Op& op) -> Value* {
    if (!op.has(Access) || !accessed_type(op).is_bool()) return nullptr;
    changed = true;
    if (op.code == Opcode::Store) {
      op.operands[3] = builder.cast(op.operands[3], DType::U8);
      return nullptr;
    }
    return builder.cast(builder.emit_as(op.result()->type.with(DType::U8), op.code, op.operands, op.attributes),
                        DType::Bool);
  });
  return changed;
}

}  // namespace cubist::passes
