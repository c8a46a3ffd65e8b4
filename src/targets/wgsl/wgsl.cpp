#include "targets/wgsl/wgsl.hpp"

#include "passes/expand/matrix.hpp"
#include "passes/expand/plane.hpp"
#include "passes/shader/shader.hpp"
#include "passes/vectors/vectors.hpp"
#include "targets/wgsl/features.hpp"
#include "targets/wgsl/interface.hpp"
#include "targets/wgsl/lower.hpp"
#include "targets/wgsl/printer.hpp"

namespace cubist::targets::wgsl {
namespace {

constexpr unsigned max_vector_width = 4;

Lowered lower(ir::Module& module, const Options& options) {
  const auto native = [&](const ir::Op& op) { return is_native(op) && passes::is_exact(op, options.arithmetic); };
  const auto expand = [&] { passes::expand_ops(module, "WGSL", native); };
  const auto each = [&](std::string_view name, auto pass) {
    for (ir::Function* function : module.functions) pass(*function);
    passes::verify_after(module, name);
  };
  Lowered lowered{.slot_count = module.kernel().parameters().size()};

  passes::expand_matrix_ops(module, "WGSL");
  passes::inline_for_shader(module);
  passes::optimize(module);
  each("expand_plane_reductions", [&](ir::Function& function) { passes::expand_plane_reductions(function, native); });
  each("lower_bools_in_memory", passes::lower_bools_in_memory);
  each("merge_accesses", passes::merge_accesses);
  each("split_accesses", passes::split_accesses);
  each("skip_hardware_float_adds", skip_hardware_float_adds);
  passes::keep_units_for_barriers(module);
  expand();
  passes::tile_grid(module);

  passes::retype_arrays(module, is_storable);
  lowered.buffers = passes::bind_buffers(module, is_storable);
  // Cleaning up may make ops that WGSL lacks, so an expansion follows each time.
  passes::clean_up(module);
  expand();
  passes::unroll_vectors(module, max_vector_width);
  passes::widen_narrow_values(module);
  passes::clean_up(module);
  expand();

  lowered.zero = passes::hide_floats(module);
  if (options.lockstep_planes) each("drop_plane_barriers", drop_plane_barriers);
  each("pin_plane_ops", passes::pin_plane_ops);
  passes::lower_jumps(module);
  each("eliminate_dead_code", passes::eliminate_dead_code);
  lowered.storage_barriers = find_storage_barriers(module.kernel());
  return lowered;
}

}  // namespace

Code translate(ir::Module& module, const Options& options) {
  const Lowered lowered = lower(module, options);
  return {.text = print(module, lowered),
          .extension = "wgsl",
          .entry = std::string(kernel_symbol),
          .units = module.facts.units};
}

}  // namespace cubist::targets::wgsl
