#include <array>
#include <cstdlib>

#include "ir/evaluate.hpp"
#include "ir/text.hpp"
#include "ir/verify.hpp"
#include "ir/walk.hpp"
#include "passes/math/math.hpp"
#include "passes/narrow/narrow.hpp"
#include "passes/passes.hpp"
#include "support/fail.hpp"

namespace cubist::passes {
namespace {

using namespace ir;

/// Whether the evaluator or the hardware says what the op means, so that `define` can leave it.
bool is_primitive(const Op& op) {
  if (op.has(Derived)) return is_hardware_approximation(op);
  if (!op.has(Each) || op.info().effects != Pure) return true;
  return can_evaluate(op.code, op.type_parameter().dtype()) && can_evaluate(op.code, op.result()->type.dtype());
}

}  // namespace

#define CUBIST_RUN(pass) run(module, #pass, pass)

void canonicalize(Module& module) {
  CUBIST_RUN(promote_variables);
  CUBIST_RUN(eliminate_dead_code);
  CUBIST_RUN(fuse_multiply_add);
}

void define(Module& module) {
  canonicalize(module);
  lower_complex(module);
  verify_after(module, "lower_complex");
  expand_ops(module, "cubist", is_primitive);
}

void clean_up(Module& module) {
  // Each round of the two can settle branches that the other then removes.
  constexpr unsigned max_rounds = 8;
  CUBIST_RUN(simplify);
  for (unsigned round = 0; round < max_rounds && CUBIST_RUN(simplify_control_flow); ++round) {
    if (!CUBIST_RUN(simplify)) break;
  }
  if (CUBIST_RUN(eliminate_common_subexpressions)) CUBIST_RUN(simplify);
  CUBIST_RUN(eliminate_dead_code);
}

void optimize(Module& module) {
  // A round unrolls one level of a nest of loops.
  constexpr unsigned max_rounds = 16;
  clean_up(module);
  for (unsigned round = 0; round < max_rounds; ++round) {
    if (!CUBIST_RUN(unroll_loops) && !CUBIST_RUN(split_arrays)) break;
    clean_up(module);
  }
  // Steps and bounds must be out of their loops for the ranges of counters to be known.
  if (CUBIST_RUN(hoist_loop_invariants)) CUBIST_RUN(simplify);
  if (CUBIST_RUN(prove_comparisons)) clean_up(module);
  // Offsets come before flattening, which loses what the branches had told the range analysis.
  bool changed = CUBIST_RUN(fold_offsets);
  changed |= CUBIST_RUN(flatten_branches);
  if (changed) {
    CUBIST_RUN(simplify);
    CUBIST_RUN(hoist_loop_invariants);
    clean_up(module);
  }
  CUBIST_RUN(prove_domains);
  drop_uncalled_functions(module);
}

std::span<const NamedPass> named_passes() {
#define CUBIST_NAMED(pass)                          \
  NamedPass {                                       \
    #pass, [](Module& module) { CUBIST_RUN(pass); } \
  }
  static constexpr std::array passes{
      NamedPass{"canonicalize", canonicalize},
      NamedPass{"define", define},
      NamedPass{"optimize", optimize},
      NamedPass{"clean_up", clean_up},
      CUBIST_NAMED(promote_variables),
      CUBIST_NAMED(fuse_multiply_add),
      CUBIST_NAMED(simplify),
      CUBIST_NAMED(simplify_control_flow),
      CUBIST_NAMED(flatten_branches),
      CUBIST_NAMED(eliminate_common_subexpressions),
      CUBIST_NAMED(hoist_loop_invariants),
      CUBIST_NAMED(eliminate_dead_code),
      CUBIST_NAMED(unroll_loops),
      CUBIST_NAMED(split_arrays),
      CUBIST_NAMED(prove_comparisons),
      CUBIST_NAMED(fold_offsets),
      CUBIST_NAMED(prove_domains),
      CUBIST_NAMED(lower_bools_in_memory),
      CUBIST_NAMED(pin_plane_ops),
      NamedPass{"lower_jumps", lower_jumps},
  };
  return passes;
}

bool run(Module& module, std::string_view name, Pass& pass) {
  bool changed = false;
  for (Function* function : module.functions) changed |= pass(*function);
  if (changed) verify_after(module, name);
  return changed;
}

void verify_after(const Module& module, std::string_view name) {
  static const bool enabled = std::getenv("CUBIST_VERIFY") != nullptr;
  if (!enabled) return;
  try {
    verify(module);
  } catch (const Error& error) {
    fail<InternalError>("after {}: {}\n{}", name, error.what(), print(module, {.locations = false}).substr(0, 20000));
  }
}

}  // namespace cubist::passes
