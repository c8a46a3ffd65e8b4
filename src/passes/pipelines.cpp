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

void define(Module& module) {
  CUBIST_RUN(promote_variables);
  CUBIST_RUN(eliminate_dead_code);
  CUBIST_RUN(fuse_multiply_add);
  lower_complex(module);
  verify_after(module, "lower_complex");
  expand_ops(module, "cubist", is_primitive);
}

void optimize(Module& module) { clean_up(module); }

void clean_up(Module& module) { CUBIST_RUN(eliminate_dead_code); }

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
