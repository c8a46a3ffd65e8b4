// A batch of matrix products, as `matmul` and `conv` both pose it, and the kernels that can run one.
#pragma once

#include <cubist/ops/matmul.hpp>

#include "ops/matmul/factor.hpp"
#include "ops/matmul/result.hpp"

namespace cubist::ops::product {

/// No extent is 0.
struct Problem {
  Factor a, b;
  Result result;
  std::int64_t batches, m, n, k;
  DType sum_type;
  bool allow_tf32 = false;

  /// Sets the extents and the type from the factors.
  void measure();
  /// Makes it the product of the transposes, in the other order.
  void transpose();
};

/// What a product of these types is summed in. Throws an Error, which starts with `op`, if they cannot be multiplied.
DType sum_type(std::string_view op, DType a, DType b);

/// The type as which matrix units would take a factor.
constexpr DType matrix_type(DType type, bool allow_tf32) {
  return type == DType::F32 && allow_tf32 ? DType::TF32 : type;
}

/// Applies the epilogue, and has `run` store its expression to a tensor of the shape of `out`: `out` itself, unless
/// that overlaps what is read. With no depth the sums are zeros, and `run` is not called.
void store_product(std::string_view op, const Queue& queue, const Epilogue& epilogue, const Expression& a,
                   const Expression& b, const AnyTensor& out,
                   const std::function<void(const Expression& stored, const AnyTensor& to)>& run);

/// Chooses the kernels, and launches them.
void multiply(const Queue& queue, Problem& problem);

/// How a problem is cut up. Each piece is a tile of one matrix, over one of `splits` parts of the depth.
struct Cut {
  std::int64_t rows, columns;
  std::int64_t depth, splits;

  /// Into at most `splits` parts, each a multiple of `step` deep.
  Cut(const Problem& problem, std::int64_t tile_rows, std::int64_t tile_columns, std::int64_t most_splits = 1,
      std::int64_t step = 1);

  std::int64_t row_tiles, column_tiles, count;
};

/// Whether a GPU's tiles of this shape would waste little, and be enough for its processors.
bool suits_tile(const Problem& problem, const DeviceProperties& device, std::int64_t rows, std::int64_t columns);
/// Splits the depth if there are too few tiles to fill a GPU with cubes of `units`.
Cut filling_cut(const Problem& problem, const DeviceProperties& device, std::int64_t rows, std::int64_t columns,
                std::int64_t step, unsigned units);

/// In a kernel, one piece of a `Cut`.
struct Piece {
  Index batch;
  Index slot;  ///< The batch to give to the `Sink`.
  Index row, column;
  Index first, end;  ///< Of the depth.
};

/// A `Cut` as a kernel's argument. Neighbouring pieces share rows and columns, so that those stay in a cache.
struct Pieces {
  Pieces(const Problem& problem, const Cut& cut);

  Piece operator[](const Index& number) const;

  template <class Visit>
  void for_each_field(Visit visit) const {
    visit(std::tie(count, rows, columns, row_tiles, column_tiles, batches, depth, k));
  }

  Index count, rows, columns, row_tiles, column_tiles, batches, depth, k;
};

/// Has `run` launch a kernel for the cut. If the depth is split, that stores its parts to scratch memory, and a second
/// kernel adds them up in a fixed order.
void run_cut(const Queue& queue, const Problem& problem, const Cut& cut, const std::function<void(const Result&)>& run);

/// `a * b + sum`, with one rounding for floats.
AnyVec multiply_add(const AnyVec& a, const AnyVec& b, const AnyVec& sum);

/// `count` vectors of zeros.
std::vector<AnyVec> zero_vectors(std::size_t count, DType type, unsigned width);

/// Calls `use(i, group)` for each `size` of the values in turn, in a device loop, so that it is compiled once. The
/// values move down on each trip, since registers cannot be indexed.
void for_each_group(std::vector<AnyVec>& values, std::size_t size,
                    const std::function<void(const U32&, std::span<const AnyVec>)>& use);

// The kernels. The first two are for few rows, and read B once at the speed of memory.

/// For a B that runs along its depth.
void multiply_by_dots(const Queue& queue, const Problem& problem);
/// For a B that runs along its lines.
void multiply_by_rows(const Queue& queue, const Problem& problem);
void multiply_packed(const Queue& queue, const Problem& problem);
void multiply_in_registers(const Queue& queue, const Problem& problem);
// These two take factors of a matrix unit's types, in aligned vectors of 16 bytes; the first, in whole ones.
void multiply_by_planes(const Queue& queue, const Problem& problem);
void multiply_by_warpgroups(const Queue& queue, const Problem& problem);
/// Whether a tensor map can describe such a factor.
bool suits_warpgroups(const Factor& factor);

/// The input if it is a tensor, and otherwise its values.
AnyTensor as_tensor(const Queue& queue, const Expression& input);

}  // namespace cubist::ops::product
