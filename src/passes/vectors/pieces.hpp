// Cutting vectors, and the ops on them, into pieces.
#pragma once

#include <vector>

#include "ir/builder.hpp"

namespace cubist::passes {

/// A run of components.
struct Piece {
  unsigned first;
  unsigned width;
};

/// `width` components in pieces of `limit`, a power of two, and the tail in ever smaller powers of two.
std::vector<Piece> cut(unsigned width, unsigned limit);

/// Some components of a value. It looks through `concat`, `splat` and constants, so a vector that was only put together
/// to be taken apart again falls out of use.
ir::Value* slice(ir::Builder& builder, ir::Value* value, Piece piece);

/// The most components that an operand or the result has.
unsigned op_width(const ir::Op& op);

/// Replaces an op that has the Each or the Access trait with one for each piece, and returns those.
std::vector<ir::Op*> split_op(ir::Function& function, ir::Op& op, unsigned limit);

/// `bytes` bytes as unsigned integers of `scalar_size` bytes each.
ir::Type unsigned_vector(std::uint64_t scalar_size, std::uint64_t bytes);

/// An index as `base + constant`, wrapping as its type does. A constant index has no base.
struct IndexParts {
  ir::Value* base;
  std::int64_t constant;
};
IndexParts take_apart(ir::Value* index);

}  // namespace cubist::passes
