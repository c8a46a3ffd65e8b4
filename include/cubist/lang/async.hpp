// Work that goes on while its unit does something else, and the means to wait for it. Each part needs the feature of
// the device that its heading names. docs/async.md is the guide.
//
// Only the `check` device checks the indices and the alignment of shared memory here.
#pragma once

#include <cubist/lang/matrix.hpp>

namespace cubist {

/// `Copies`, `Stores`, `StoreReads` or `Products`.
using ir::AsyncWork;
/// `Shared` or `Global`.
using ir::Space;

/// Makes a group of the work of this kind that the unit has started since its last commit.
void async_commit(AsyncWork work, Location where = Location::here());
/// Waits for all but the unit's newest `pending` groups. Other units need a barrier after it.
void async_wait(AsyncWork work, unsigned pending = 0, Location where = Location::here());

// async_copies

/// Names the phase in which an arrival took place.
struct BarrierToken {
  U64 bits;
};

/// One of `Barriers`. A phase ends once it has had all its arrivals and all expected bytes, and the next starts. What
/// precedes an arrival is ordered before what follows a wait for that phase.
class Barrier {
public:
  BarrierToken arrive(Location where = Location::here()) const { return arrive_expecting({0, where}); }
  /// The token must be of this phase or the one before.
  void wait(const BarrierToken& token, Location where = Location::here()) const;
  /// Waits until the phase with this parity, 0 or 1, has ended. On a new barrier, parity 1 has.
  void wait(lang::Operand<U32> parity) const;
  void arrive_and_wait(Location where = Location::here()) const { wait(arrive(where), where); }
  /// Keeps the phase open until the unit's `copy_async`s so far are done. It is not an arrival.
  void track_copies(Location where = Location::here()) const;

  // These two need tensor_maps.
  void expect(lang::Operand<U32> bytes) const;
  BarrierToken arrive_expecting(lang::Operand<U32> bytes) const;
  /// Arrives at this barrier's twin in a cube of the cluster, to say that the unit has read its shared memory.
  void arrive_at(lang::Operand<U32> rank) const;

  const lang::Array& array() const { return array_; }
  const U32& index() const { return index_; }

private:
  friend class Barriers;
  Barrier(lang::Array array, const U32& index) : array_(std::move(array)), index_(index) {}

  lang::Array array_;
  U32 index_;
};

/// Barrier objects in shared memory. The whole cube makes them together, which ends with a `sync_cube()`.
class Barriers {
public:
  Barriers(unsigned count, lang::Operand<U32> arrivals);
  Barriers(const Barriers&) = default;
  Barriers& operator=(const Barriers&) = delete;

  Barrier operator[](const U32& index) const { return {array_, index}; }

private:
  lang::Array array_;
};

/// Waits until `units` units, in whole planes, have reached the barrier with this number, from 1 to 15.
void sync_units(lang::Operand<U32> number, lang::Operand<U32> units);
/// Counts as reaching it, but does not wait.
void arrive_units(lang::Operand<U32> number, lang::Operand<U32> units);

/// Starts to copy `count` elements, of 4, 8 or 16 bytes in all, from a buffer to shared memory. Both places are aligned
/// to that size. Elements past the end of `from` arrive as zeros. It is `Copies` work.
void copy_async(const Slice<Any>& to, lang::Integer to_index, const Slice<const Any>& from, lang::Integer from_index,
                unsigned count);

// tensor_maps

/// Lets bulk copies, tensor copies and warpgroup products see this unit's earlier writes of shared memory, or with
/// `Space::Global` of any. It goes between the writes and the barrier.
void async_fence(Space space = Space::Shared, Location where = Location::here());

/// Starts to copy as many elements as both slices have, from a buffer to shared memory. The barrier must expect their
/// bytes. Both places, and the size, are multiples of 16 bytes.
void bulk_load(const Slice<Any>& to, const Slice<const Any>& from, const Barrier& barrier,
               Location where = Location::here());
/// The same from shared memory to a buffer. It is `Stores` work.
void bulk_store(const Slice<Any>& to, const Slice<const Any>& from, Location where = Location::here());

// clusters

/// Cubes that run at the same time, and can use each other's barriers and loads.
class Cluster {
public:
  /// Declares the kernel's clusters, of up to 8 cubes. The grid must be a whole number of them along each axis.
  explicit Cluster(const Dim3& shape, Location where = Location::here());

  const Dim3& shape() const { return shape_; }
  unsigned size() const { return static_cast<unsigned>(shape_.count()); }
  /// The cube's position in its cluster, along an axis or as a linear rank.
  U32 pos(ir::Axis axis = ir::Axis::Linear, Location where = Location::here()) const;
  /// Waits for each live unit of the cluster, and orders their accesses. Use it after making barriers that other cubes
  /// use, and before a cube ends that others may still use.
  void sync(Location where = Location::here()) const;

private:
  Dim3 shape_;
};

// warpgroups: each 128 consecutive units are one, and run these together.

/// The warpgroup's position in its cube.
U32 warpgroup_pos(Location where = Location::here());
/// Gives each unit of the warpgroup this many registers, once: a multiple of 8 from 24 to 256. The cube's units start
/// with equal shares of 65,536, and those that take more wait for others to give them up.
void set_registers(unsigned count, Location where = Location::here());
/// Comes before a warpgroup's first product, and after any other use of its accumulator or of its fragment of A.
void warpgroup_fence(Location where = Location::here());

/// A factor of a warpgroup's product, in swizzled shared memory whose rows are `swizzle` bytes: 32, 64 or 128. Eight
/// rows are aligned to their size.
struct SharedFactor {
  Slice<const Any> memory;
  U32 index;  ///< Of the first element, as if there were no swizzle.
  unsigned swizzle = 128;
  /// 0 if k runs along the rows. Otherwise, for 16-bit numbers, m or n does, and goes on this many bytes further.
  unsigned panel_bytes = 0;
};

/// The 64 rows of f32 or i32 that a warpgroup sums products into. Each of its planes has 16.
class Accumulator {
public:
  /// Zeros. There are up to 256 columns, in eights.
  Accumulator(DType type, unsigned columns, Location where = Location::here());
  Accumulator(const Accumulator&) = delete;
  Accumulator& operator=(const Accumulator&) = delete;

  unsigned columns() const { return columns_; }
  // This plane's rows. No product may be under way.
  Matrix get(Location where = Location::here()) const;
  void set(const Matrix& rows, Location where = Location::here());

  /// Starts one product whose k is 32 bytes, which is added to the sums or else replaces them. It is `Products` work.
  void warpgroup_mma(const SharedFactor& a, const SharedFactor& b, const Bool& add, Location where = Location::here());
  /// The same with this plane's fragment of A.
  void warpgroup_mma(const AnyVec& a, const SharedFactor& b, const Bool& add, Location where = Location::here());

private:
  lang::Array array_;
  unsigned columns_;
};

}  // namespace cubist
