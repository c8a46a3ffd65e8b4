#include "passes/shader/shader.hpp"

#include <array>

#include "ir/walk.hpp"
#include "passes/passes.hpp"

namespace cubist::passes {
namespace {

using namespace ir;

bool needs_the_kernel(const Op& call) {
  bool needs = (call.effects() & (Exits | Convergent | Orders)) != 0;
  for (const Value* operand : call.operands) needs |= operand->type.is_pointer();
  walk(*call.callee, [&](const Op& op) { needs |= op.code >= Opcode::UnitPos && op.code <= Opcode::PlanePos; });
  return needs;
}

}  // namespace

void inline_for_shader(Module& module) { inline_calls(module, needs_the_kernel); }

void tile_grid(Module& module) {
  Function& kernel = module.kernel();
  std::array<Value*, tile_parameters> parameters{};
  for (Value*& parameter : parameters) {
    parameter = kernel.add_argument(kernel.body(), DType::U32);
    parameter->bits = 0x7fffffff;
  }
  const DType index = module.facts.index_type().dtype();
  rewrite(kernel, [&](Builder& builder, Op& op) -> Value* {
    if (op.code == Opcode::CubeCount) return builder.cast(parameters.at(3 + op.attributes[0]), index);
    if (op.code != Opcode::CubePos) return nullptr;
    Value* within = builder.emit(Opcode::CubePos, {}, op.attributes);
    return builder.emit(Opcode::Add, {within, builder.cast(parameters.at(op.attributes[0]), index)});
  });
  verify_after(module, "tile_grid");
}

}  // namespace cubist::passes
