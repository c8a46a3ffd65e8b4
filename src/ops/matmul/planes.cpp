// The kernel for matrix units that a plane drives. The cube copies tiles to shared memory a few steps ahead, and each
// plane multiplies its part of them from its registers.
#include "ops/matmul/outlet.hpp"

namespace cubist::ops::product {
namespace {

struct Tile {
  DType type;  ///< Of the sums.
  unsigned rows, columns;
  unsigned plane_rows, plane_columns;
  unsigned stages;

  unsigned planes() const { return rows / plane_rows * columns / plane_columns; }
};

/// Of a step.
constexpr unsigned depth_bytes = 64;

/// One factor's tiles in shared memory, which lie as it does.
class Staged {
public:
  Staged(const Source& source, const Index& batch, const Index& first_line, unsigned lines, unsigned depth,
         unsigned stages)
      : source_(&source),
        matrix_(source.matrix(batch)),
        first_line_(first_line),
        along_lines_(source.along() == Along::Lines),
        tile_(source.type(), along_lines_ ? depth : lines, along_lines_ ? lines : depth, stages) {}

  void fetch(const U32& stage, const Index& first) const {
    tile_.stage(stage).fetch(source_->data(), source_->width(), [&](const U32& row, const U32& column) {
      const Index k = first + (along_lines_ ? row : column);
      const Place line = matrix_ + source_->line_or_last(first_line_ + (along_lines_ ? column : row));
      const Place place = line + source_->depth(k);
      const Bool is_there = (k < source_->count(Along::Depth)) & source_->holds(place);
      return select(is_there, place.offset, 0 - Index(source_->width()));
    });
  }

  /// As lines by depth.
  SharedTile stage(const U32& index) const {
    return along_lines_ ? tile_.stage(index).transposed() : tile_.stage(index);
  }

private:
  const Source* source_;
  Place matrix_;
  Index first_line_;
  bool along_lines_;
  SharedTile tile_;
};

void plane_tiles(const Source& a, const Source& b, const Sink& out, const Pieces& pieces, Tile tile) {
  if_ (cube_pos() >= pieces.count) return;
  const Piece piece = pieces[cube_pos()];
  const unsigned depth = depth_bytes / element_bytes(a.type()), step = Fragment{MatrixRole::B, b.type()}.rows();
  const Staged of_a(a, piece.batch, piece.row, tile.rows, depth, tile.stages);
  const Staged of_b(b, piece.batch, piece.column, tile.columns, depth, tile.stages);
  const Outlet outlet(tile.type, tile.planes(), tile.plane_columns);
  const unsigned across = tile.columns / tile.plane_columns;
  const U32 row = plane_pos() / across * tile.plane_rows, column = plane_pos() % across * tile.plane_columns;

  Matrix sums(MatrixRole::Accumulator, tile.type, tile.plane_rows, tile.plane_columns);
  const auto fetch = [&](const U32& stage, const U32& number) {
    const Index first = piece.first + Index(number) * depth;
    of_a.fetch(stage, first);
    of_b.fetch(stage, first);
  };
  const auto use = [&](const U32& stage, const U32& /*number*/) {
    for (unsigned k = 0; k < depth; k += step) {
      const Matrix left = of_a.stage(stage).part(row, k, tile.plane_rows, step).read(MatrixRole::A);
      const Matrix right = of_b.stage(stage).part(column, k, tile.plane_columns, step).transposed().read(MatrixRole::B);
      sums = mma(left, right, sums);
    }
  };
  pipelined(tile.stages, cast<unsigned>((piece.end - piece.first + depth - 1) / depth), fetch, use);
  outlet.write(out, piece.slot, piece.row + row, piece.column + column, sums);
}

}  // namespace

void multiply_by_planes(const Queue& queue, const Problem& problem) {
  const DeviceProperties& device = queue.device().properties();
  const DType type = problem.sum_type;
  const unsigned stages = device.features.async_copies ? 4 : 2;
  const auto bytes = static_cast<unsigned>(element_bytes(problem.a.type()));
  const auto suits = [&](const Tile& tile) {
    const std::size_t shared_bytes = std::size_t{tile.stages} * depth_bytes * (tile.rows + tile.columns) +
                                     Outlet::bytes(type, tile.planes(), tile.plane_columns);
    return shared_bytes <= device.max_shared_bytes &&
           tile.plane_rows * tile.plane_columns * element_bytes(type) <= 16384 &&
           suits_tile(problem, device, tile.rows, tile.columns);
  };
  const std::array tiles{Tile{type, 128, 128, 64, 64, stages}, Tile{type, 128, 64, 64, 32, stages},
                         Tile{type, 64, 64, 32, 32, stages}, Tile{type, 32, 64, 32, 16, stages},
                         Tile{type, 32, 32, 16, 32, problem.k * bytes <= depth_bytes ? 2 : stages}};
  const Tile& tile = *std::find_if(tiles.begin(), tiles.end() - 1, suits);
  const unsigned units = tile.planes() * device.plane_size;
  const Cut cut = filling_cut(problem, device, tile.rows, tile.columns, depth_bytes / bytes, units);
  const auto run = [&](const Result& result) {
    launch<plane_tiles>(queue, grid_of(queue.device(), cut.count, units), Source(problem.a, 16 / bytes, Fit::Whole),
                        Source(problem.b, 16 / bytes, Fit::Whole), Outlet::sink(result), Pieces(problem, cut), tile);
  };
  run_cut(queue, problem, cut, std::ref(run));
}

}  // namespace cubist::ops::product
