#include "ir/walk.hpp"
#include "passes/analysis/ranges.hpp"
#include "passes/passes.hpp"

namespace cubist::passes {

using namespace ir;

bool prove_domains(Function& function) {
  std::vector<Op*> candidates;
  walk(function, [&](Op& op) {
    const bool has_rules = (applicable_flags(op) & ~op.flags) == InDomain && op.operands[0]->type.is_integer();
    if (has_rules && !op.operands[1]->is_constant()) candidates.push_back(&op);
  });
  if (candidates.empty()) return false;
  const Ranges ranges(function);
  bool changed = false;
  for (Op* op : candidates) {
    if (!ranges.is_in_domain(*op)) continue;
    op->flags |= InDomain;
    changed = true;
  }
  return changed;
}

}  // namespace cubist::passes
