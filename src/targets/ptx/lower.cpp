#include "targets/ptx/lower.hpp"

#include "ir/walk.hpp"
#include "passes/analysis/memory.hpp"
#include "targets/ptx/features.hpp"

namespace cubist::targets::ptx {

using namespace ir;

void lower_bools_in_memory(Function& function) {
  rewrite(function, [](Builder& builder, Op& op) -> Value* {
    if (!op.has(Access) || !passes::accessed_type(op).is_bool()) return nullptr;
    if (op.code == Opcode::Store) {
      op.operands[3] = builder.cast(op.operands[3], DType::U8);
      return nullptr;
    }
    return builder.cast(builder.emit_as(op.result()->type.with(DType::U8), op.code, op.operands, op.attributes),
                        DType::Bool);
  });
}

void lower_fp8_casts(Function& function) {
  rewrite(function, [](Builder& builder, Op& op) -> Value* {
    if (op.code != Opcode::Cast || !is_fp8(op.operands[0]->type) || !is_f32(op.result()->type)) return nullptr;
    return builder.cast(builder.cast(op.operands[0], DType::F16), op.result()->type.dtype());
  });
}

}  // namespace cubist::targets::ptx
