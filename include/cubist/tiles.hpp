// Tensor cores and asynchronous copies, and the tile layer over them. docs/tiles.md is the guide.
#pragma once

#include <cubist/lang/async.hpp>
#include <cubist/lang/matrix.hpp>
#include <cubist/lang/tensor_map.hpp>

namespace cubist {

/// A matrix in shared memory, laid out so that copies, matrix loads and warpgroup products all take it without bank
/// conflicts. Copies refer to the same memory. Only the `check` device checks positions.
class SharedTile {
public:
  /// Allocates `stages` tiles, and refers to the first. Rows come in eights, and have a multiple of 32 bytes.
  SharedTile(DType type, unsigned rows, unsigned columns, unsigned stages = 1, Location where = Location::here());

  DType type() const { return memory_.type(); }
  unsigned rows() const { return transposed_ ? stored_columns_ : stored_rows_; }
  unsigned columns() const { return transposed_ ? stored_rows_ : stored_columns_; }
  unsigned bytes() const;

  // These move no data.
  SharedTile stage(const U32& index) const;
  /// Along its stored rows, a part starts and ends at multiples of 32 bytes, and across them at multiples of 8.
  SharedTile part(const U32& row, const U32& column, unsigned rows, unsigned columns,
                  Location where = Location::here()) const;
  SharedTile transposed() const;
  /// The memory from its first element on.
  Slice<Any> data() const;

  Any& operator[](const U32& row, const U32& column) const;
  /// The whole tile, into this plane's registers.
  Matrix read(MatrixRole role, Location where = Location::here()) const;
  /// From this plane's registers, of the same type and shape.
  void write(const Matrix& matrix, Location where = Location::here()) const;

  /// The whole cube copies the elements from (row, column) on, with zeros outside the tensor. `column` is a multiple of
  /// the tensor's width. Use it in `pipelined`, which waits for it.
  void fetch(const TensorSlice<const AnyVec>& from, lang::Integer row, lang::Integer column) const;
  /// The same from anywhere, in runs of `run` elements that divide 16 bytes. `source(row, column)` gives the index of a
  /// run, which is a multiple of `run`. One that is not wholly inside `from` gives zeros.
  void fetch(const Slice<const Any>& from, unsigned run, const std::function<Index(const U32&, const U32&)>& source,
             Location where = Location::here()) const;

  // One unit starts these, with a map from `tile_map`, on a part that has whole boxes. See TensorMap.
  void load(const TensorMap& map, const Coords& at, const Barrier& barrier) const;
  void multicast(const TensorMap& map, const Coords& at, const Barrier& barrier, const U32& cubes) const;
  void store(const TensorMap& map, const Coords& at) const;

  /// As the A or the B of a warpgroup's product, from `k` on.
  SharedFactor factor(MatrixRole role, unsigned k) const;

private:
  U32 unswizzled(unsigned row, unsigned column) const;
  U32 position(const U32& row, const U32& column) const;
  bool moves_by_blocks(MatrixRole role) const;
  BlockRows block_rows(MatrixRole role, unsigned row, unsigned column) const;
  void for_each_box(const TensorMap& map, const Coords& at,
                    const std::function<void(const Slice<Any>&, const Coords&)>& copy) const;

  // Memory is a row of panels, each of which has all the rows of `panel_columns_` columns.
  Slice<Any> memory_;
  unsigned panel_columns_;
  unsigned panel_size_;
  unsigned stage_size_;
  U32 start_;
  U32 first_row_;
  U32 first_column_;
  unsigned stored_rows_;
  unsigned stored_columns_;
  bool transposed_ = false;
};

/// A map of the last two axes of a tensor, for tiles that were made with `columns`, which copies `rows` at a time.
TensorMap tile_map(const AnyTensor& tensor, unsigned rows, unsigned columns, TensorMapOptions options = {});

/// Starts `sums += a * b` in a warpgroup, or with `add` false `sums = a * b`, as one group of `Products`. `a` has 64
/// rows.
void multiply(Accumulator& sums, const SharedTile& a, const SharedTile& b, const Bool& add = true,
              Location where = Location::here());
/// The same with this plane's 16 rows of A.
void multiply(Accumulator& sums, const Matrix& a, const SharedTile& b, const Bool& add = true,
              Location where = Location::here());

/// A loop of the whole cube, on any device. It calls `fetch(stage, step)` up to `stages - 1` steps ahead, and
/// `use(stage, step)` once those tiles have arrived. There are at least two stages.
void pipelined(unsigned stages, const U32& steps, const std::function<void(U32, U32)>& fetch,
               const std::function<void(U32, U32)>& use, Location where = Location::here());

/// A ring of stages that one unit fills by tensor loads, while other planes use them. The whole cube makes it.
class Pipeline {
public:
  struct Stage {
    U32 index;
    Barrier filled;
  };

  /// Each stage is used by `planes` planes of the cube.
  Pipeline(unsigned stages, unsigned planes, Location where = Location::here());
  /// For loads that are multicast: a stage is free once the planes of all cubes have released it. The whole cluster
  /// makes it, and ends with the cluster's `sync()`.
  Pipeline(unsigned stages, unsigned planes, const Cluster& cluster, Location where = Location::here());

  /// In the unit that loads: waits until the next stage is free, and expects this many bytes in it.
  Stage acquire(lang::Operand<U32> bytes);

  // In each plane that uses the stages.
  /// Waits until the next stage is filled, and gives its index.
  U32 wait(Location where = Location::here());
  /// Frees the oldest stage that this plane holds.
  void release(Location where = Location::here());
  /// Passes over stages that other planes use, and have already waited for. This plane must hold none.
  void skip(const U32& count);

private:
  unsigned stages_;
  unsigned cubes_;
  Barriers filled_;
  Barriers freed_;
  U32 acquired_;
  U32 started_;
  U32 released_;

  Pipeline(unsigned stages, unsigned planes, unsigned cubes, Location where);
};

}  // namespace cubist
