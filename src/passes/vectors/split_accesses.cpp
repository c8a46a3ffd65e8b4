#include <algorithm>
#include <bit>

#include "ir/walk.hpp"
#include "passes/analysis/memory.hpp"
#include "passes/vectors/pieces.hpp"
#include "passes/vectors/vectors.hpp"

namespace cubist::passes {

using namespace ir;

bool split_accesses(Function& function) {
  const Ranges ranges(function);
  bool changed = false;
  walk(function, [&](Op& op) {
    if (!op.has(Access) || op.info().effects == Updates) return;
    const Type type = accessed_type(op);
    if (!type.is_vector()) return;
    const auto scalar_size = static_cast<unsigned>(type.scalar().size());
    const unsigned bytes = std::min(known_alignment(function, op, ranges), max_access_bytes);
    if (type.size() <= bytes && std::has_single_bit(type.size())) return;
    split_op(function, op, std::max(bytes / scalar_size, 1U));
    changed = true;
  });
  return changed;
}

}  // namespace cubist::passes
