#include "passes/vectors/vectors.hpp"

#include <array>

#include "passes/expand/plane.hpp"

namespace cubist::passes {
namespace {

bool is_narrow_float(ir::Type type) { return type.is(ir::Float | ir::Minifloat) && type.scalar().size() < 4; }

bool pack_narrow_floats(ir::Function& function) {
  return pack_vectors(function, [](const ir::Op& op) {
    return is_narrow_float(op.type_parameter()) || is_narrow_float(op.result()->type) ? 2U : 1U;
  });
}

bool expand_every_reduction(ir::Function& function) {
  return expand_plane_reductions(function, [](const ir::Op&) { return false; });
}

}  // namespace

std::span<const NamedPass> vector_passes() {
  static constexpr std::array passes{
      NamedPass{"unroll_vectors", [](ir::Module& module) { unroll_vectors(module, 4); }},
      NamedPass{"pack_vectors", [](ir::Module& module) { run(module, "pack_vectors", pack_narrow_floats); }},
      NamedPass{"merge_accesses", [](ir::Module& module) { run(module, "merge_accesses", merge_accesses); }},
      NamedPass{"split_accesses", [](ir::Module& module) { run(module, "split_accesses", split_accesses); }},
      NamedPass{"expand_plane_reductions",
                [](ir::Module& module) { run(module, "expand_plane_reductions", expand_every_reduction); }},
  };
  return passes;
}

}  // namespace cubist::passes
