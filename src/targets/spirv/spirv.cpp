#include "targets/spirv/spirv.hpp"

#include "ir/walk.hpp"
#include "passes/analysis/float_bits.hpp"
#include "passes/expand/matrix.hpp"
#include "passes/expand/plane.hpp"
#include "passes/shader/shader.hpp"
#include "passes/vectors/vectors.hpp"
#include "passes/words/words.hpp"
#include "targets/spirv/emitter.hpp"

namespace cubist::targets::spirv {
namespace {

/// Newer than Debian 12's headers.
constexpr auto maximally_reconverges = static_cast<spv::ExecutionMode>(6023);

/// Less than a word is worth keeping only where other units may be writing beside it.
bool is_storable(ir::Type element, ir::Space space) { return element.size() >= 4 || space == ir::Space::Shared; }

/// The instructions cost nothing, and stay where only a number is read from them.
void change_signs_in_bits(ir::Function& function) {
  const std::vector<bool> bits_matter = passes::find_bits_that_matter(function);
  ir::rewrite(function, [&](ir::Builder& builder, ir::Op& op) -> ir::Value* {
    if (op.code != ir::Opcode::Neg && op.code != ir::Opcode::Abs) return nullptr;
    return bits_matter[op.result()->id] ? passes::expand_float_op(builder, op) : nullptr;
  });
}

void lower(ir::Module& module, const Capabilities& capabilities) {
  const auto native = [&](const ir::Op& op) { return is_native(op, capabilities); };
  const auto each = [&](std::string_view name, auto pass) {
    for (ir::Function* function : module.functions) pass(*function);
    passes::verify_after(module, name);
  };

  passes::expand_matrix_ops(module, "SPIR-V", [&](const ir::Op& op) {
    return capabilities.f16_fragments && op.code == ir::Opcode::Mma && op.operands[0]->type.dtype() == DType::F16 &&
           op.result()->type.dtype() == DType::F32;
  });
  passes::inline_for_shader(module);
  passes::optimize(module);
  each("expand_plane_reductions", [&](ir::Function& function) { passes::expand_plane_reductions(function, native); });
  each("lower_bools_in_memory", passes::lower_bools_in_memory);
  each("merge_accesses", passes::merge_accesses);
  each("split_accesses", passes::split_accesses);
  passes::keep_units_for_barriers(module);
  passes::expand_ops(module, "SPIR-V", native);
  passes::retype_arrays(module, is_storable);
  passes::tile_grid(module);
  passes::clean_up(module);
  each("change_signs_in_bits", change_signs_in_bits);
  // The steps since the first expansion may have made ops that are not native.
  passes::expand_ops(module, "SPIR-V", native);
  const passes::Arithmetic& arithmetic = capabilities.arithmetic;
  const bool is_strict = arithmetic.f16.identities && arithmetic.f32.identities && arithmetic.f64.identities;
  passes::hide_floats(module, is_strict ? passes::Liberties::Constants : passes::Liberties::Any);
  if (!capabilities.maximal_reconvergence) each("pin_plane_ops", passes::pin_plane_ops);
  passes::lower_jumps(module);
  each("eliminate_dead_code", passes::eliminate_dead_code);
}

void add_float_modes(Binary& binary, const Capabilities& capabilities) {
  using spv::Capability;
  using spv::ExecutionMode;
  for (const ir::Type type : {DType::F16, DType::F32, DType::F64}) {
    const auto ask = [&](DTypeSet types, ExecutionMode mode, Capability capability) {
      if (!types.contains(type.dtype()) || !binary.has_float_type(type.scalar_bits())) return;
      binary.require(capability);
      binary.add_mode(mode, {type.scalar_bits()});
    };
    ask(capabilities.subnormals_mode, ExecutionMode::DenormPreserve, Capability::DenormPreserve);
    ask(capabilities.specials_mode, ExecutionMode::SignedZeroInfNanPreserve, Capability::SignedZeroInfNanPreserve);
    ask(capabilities.rounding_mode, ExecutionMode::RoundingModeRTE, Capability::RoundingModeRTE);
  }
}

}  // namespace

Code translate(ir::Module& module, const Capabilities& capabilities) {
  lower(module, capabilities);
  const Signature signature = signature_of(module.kernel(), capabilities);
  Shader shader{capabilities, {}, {}};
  for (const ir::Function* function : ir::callees_first(module)) {
    Emitter emitter(shader, *function);
    function->is_kernel() ? emitter.emit_kernel(signature) : emitter.emit_function();
  }

  Binary& binary = shader.binary;
  binary.add_mode(spv::ExecutionMode::LocalSize, {static_cast<std::uint32_t>(module.facts.units.count()), 1, 1});
  add_float_modes(binary, capabilities);
  if (capabilities.maximal_reconvergence) {
    binary.require_extension("SPV_KHR_maximal_reconvergence");
    binary.add_mode(maximally_reconverges);
  }
  return {.text = binary.finish(), .extension = "spv", .entry = signature.text, .units = module.facts.units};
}

}  // namespace cubist::targets::spirv
