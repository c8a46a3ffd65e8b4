// The ops of the IR and the values of their attributes.
#pragma once

#include <cstdint>

namespace cubist::ir {

enum class Opcode : std::uint16_t {
#define CUBIST_OP(enumerator, ...) enumerator,
#include <cubist/ir/ops.def>
#undef CUBIST_OP
};

/// The `axis` attribute.
enum class Axis : std::uint8_t { X, Y, Z, Linear };
/// The `order` attribute, as in C++.
enum class Order : std::uint8_t { Relaxed, Acquire, Release, AcquireRelease };
/// The `scope` attribute: the units for which an atomic op is atomic and ordered.
enum class Scope : std::uint8_t { Device, Cube, System };
/// The `unroll` attribute. `Full` unrolls a loop whose trip count is known, however large.
enum class Unroll : std::uint8_t { Auto, Full, Never };
/// The `work` attribute: a kind of asynchronous work that a unit commits in groups, and waits for.
enum class AsyncWork : std::uint8_t {
  Copies,      ///< `copy_async`.
  Stores,      ///< `bulk_store` and `tensor_store`.
  StoreReads,  ///< The same groups, but a wait ends once they have read their shared memory.
  Products,    ///< `warpgroup_mma`.
};

/// What an op may assume or do, as bits.
enum Flag : std::uint8_t {
  /// `fuse_multiply_add` may fuse this op, and then clears the flag.
  Contract = 1,
  NoNan = 2,
  NoInf = 4,
  NoSignedZero = 8,
  Reciprocal = 16,
  Reassociate = 32,
  /// The hardware's approximation will do.
  Approximate = 64,
  /// Where this integer division or shift runs, its divisor or count needs none of the special rules. On a float
  /// division or square root: the operands are far from overflow and underflow, or else the result is not used. On a
  /// float `atomic_add`: hardware that flushes subnormals gives the right sum. On a cast to an integer: the value fits.
  InDomain = 128,
  FastMath = NoNan | NoInf | NoSignedZero | Reciprocal | Reassociate | Approximate,
};

/// What an op does besides giving results, as bits. Effects decide what may move, merge or be removed.
enum Effect : std::uint8_t {
  Pure = 0,
  Reads = 1,
  Writes = 2,
  /// No access moves across it.
  Orders = 4,
  /// Depends on which units run it together, so it stays in its block.
  Convergent = 8,
  /// Starts or awaits work that goes on using its memory operands. Nothing that touches memory moves across it.
  Asynchronous = 16,
  /// Each one makes distinct storage.
  Allocates = 32,
  /// Control may leave other than by the op's end.
  Jumps = 64,
  /// May end the unit.
  Exits = 128,
  Updates = Reads | Writes | Orders,
};

}  // namespace cubist::ir
