// Lowerings for shader languages, where a memory has one element type and small scalars may not exist.
#pragma once

#include <vector>

#include "passes/passes.hpp"
#include "support/function_ref.hpp"

namespace cubist::passes {

/// Whether a target has arrays of this scalar or vector in this space. It must have those of u32, u32x2 and u32x4.
using Storable = FunctionRef<bool(ir::Type element, ir::Space space)>;

/// Leaves each shared, local and constant array with no views, and each access to it on one whole element with no
/// offset and a u32 index. The element is the accesses' type if they agree and that is storable, and else words. It is
/// `atomic<T>` if any atomic op is left on the array; a store of less than a word becomes two of those.
///
/// No call takes a pointer, no access is of bools, no atomic op is of vectors, and `split_accesses` has run.
void retype_arrays(ir::Module& module, Storable storable);

/// A buffer of the kernel, as `bind_buffers` leaves it. The u32 parameters are new.
struct BoundBuffer {
  ir::Value* buffer;  ///< Now the whole allocation, which has fewer than 2^32 bytes.
  bool is_written;
  ir::Value* start;  ///< The byte in it at which the argument starts.
  /// Null unless buffers may overlap: the position in this list of the first written buffer with the same allocation,
  /// or else its own. Its accesses go through that one, since drivers take two bindings for different memory.
  ir::Value* host;
};

/// As `retype_arrays`, for the buffers that the kernel uses.
std::vector<BoundBuffer> bind_buffers(ir::Module& module, Storable storable);

/// Carries each small integer and narrow float in a u32, zero-extended, and spells out each `reinterpret` between
/// scalars of two sizes. Such values may only be moved, reinterpreted, and cast between integers by way of 32 bits.
void widen_narrow_values(ir::Module& module);

/// What a driver's compiler may do to floats.
enum class Liberties : std::uint8_t {
  /// It rounds the product in an `fma` of two constants, takes a quotient with a constant 0 in it for 0, and takes any
  /// clamp to [0, 1] for a saturation, which turns NaN into 0.
  Constants,
  Any,
};

/// Keeps a compiler that takes liberties with floats from fusing, regrouping or simplifying them, by mixing a zero that
/// it cannot know into their bits. That also replaces each constant that is not finite, is subnormal, or is -0. The
/// zero is a new u32 parameter of the kernel, which this returns.
ir::Value* hide_floats(ir::Module& module, Liberties liberties = Liberties::Any);

}  // namespace cubist::passes
