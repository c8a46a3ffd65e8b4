#include <algorithm>
#include <bit>

#include "ir/walk.hpp"
#include "passes/analysis/memory.hpp"
#include "passes/vectors/pieces.hpp"
#include "passes/vectors/vectors.hpp"

namespace cubist::passes {

using namespace ir;

namespace {

/// Makes a plain access move unsigned integers of `size` bytes, for scalars that are not aligned.
void access_as_integers(Function& function, Op& access, unsigned size) {
  const Type type = accessed_type(access);
  const Type integers = unsigned_vector(size, type.size());
  Builder builder(function, access);
  if (access.code == Opcode::Store) {
    access.operands[3] = builder.reinterpret(access.operands[3], integers);
    split_op(function, access, 1);
    return;
  }
  Op& load = builder.create(Opcode::Load, access.operands, {integers}, access.attributes);
  split_op(function, load, 1);
  access.replace_with(builder.reinterpret(load.result()->resolved(), type));
}

}  // namespace

bool split_accesses(Function& function) {
  const Ranges ranges(function);
  bool changed = false;
  walk(function, [&](Op& op) {
    if (!op.has(Access) || op.info().effects == Updates) return;
    const Type type = accessed_type(op);
    const auto scalar_size = static_cast<unsigned>(type.scalar().size());
    const unsigned bytes = std::min(known_alignment(function, op, ranges), max_access_bytes);
    if (type.size() <= bytes && std::has_single_bit(type.size())) return;
    const bool plain = op.code == Opcode::Load || op.code == Opcode::Store;
    if (!plain && !type.is_vector()) return;
    changed = true;
    for (Op* piece : split_op(function, op, std::max(bytes / scalar_size, 1U))) {
      if (plain && bytes < scalar_size) access_as_integers(function, *piece, bytes);
    }
  });
  // Pieces that were split again are named by a `concat` that the walk did not visit.
  if (changed) walk(function, [](Op&) {});
  return changed;
}

}  // namespace cubist::passes
