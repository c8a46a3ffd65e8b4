#include <algorithm>
#include <optional>

#include "ir/walk.hpp"
#include "passes/analysis/memory.hpp"
#include "passes/vectors/pieces.hpp"
#include "passes/vectors/vectors.hpp"

namespace cubist::passes {

using namespace ir;

namespace {

bool is_atomic_update(const Op& op) { return op.has(Access) && op.info().effects == Updates; }

bool acts_per_component(const Op& op) {
  if (op.code == Opcode::Select) return op.operands[0]->type.is_vector();
  return op.has(Each) || is_atomic_update(op);
}

/// A cast to or from packed pairs cannot split a pair.
unsigned least_width(const Op& op) {
  return op.code == Opcode::Cast && op.operands[0]->type.width() != op.result()->type.width() ? 2 : 1;
}

}  // namespace

bool pack_vectors(Function& function, FunctionRef<unsigned(const Op&)> pack_width) {
  // The snapshot must be taken before any value is replaced.
  std::optional<Ranges> ranges;
  walk(function, [&](Op& op) {
    if (!ranges && is_atomic_update(op) && op_width(op) > 1) ranges.emplace(function);
  });

  bool changed = false;
  walk(function, [&](Op& op) {
    if (!acts_per_component(op)) return;
    const unsigned width = op_width(op);
    if (width == 1) return;
    unsigned limit = op.has(Packable) ? pack_width(op) : 1;
    if (op.has(Access)) {
      const auto size = static_cast<unsigned>(accessed_type(op).scalar().size());
      limit = std::min(limit, known_alignment(function, op, *ranges) / size);
    }
    limit = std::max(limit, least_width(op));
    if (cut(width, limit).size() == 1) return;
    split_op(function, op, limit);
    changed = true;
  });
  return changed;
}

}  // namespace cubist::passes
