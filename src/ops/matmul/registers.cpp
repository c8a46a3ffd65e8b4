// A GPU's kernel that needs no matrix units. A cube keeps two steps of each factor's tile in shared memory, and loads
// the next while it multiplies one. Each unit sums a grid of 4 x 4 blocks in its registers.
#include "ops/matmul/problem.hpp"

namespace cubist::ops::product {
namespace {

constexpr unsigned block = 4;

struct Tile {
  DType type;
  unsigned rows, columns, depth;
  unsigned unit_rows, unit_columns;

  unsigned units() const { return rows / unit_rows * columns / unit_columns; }
  std::size_t shared_bytes() const { return element_bytes(type) * 2 * depth * (rows + columns + 2 * block); }
};

/// One factor's tiles in shared memory, with the lines of each step side by side.
class Staged {
public:
  Staged(const Source& source, const Index& batch, const Index& first_line, unsigned lines, const Tile& tile)
      : source_(&source),
        pitch_(lines + block),
        size_(pitch_ * tile.depth),
        memory_(shared(tile.type, std::int64_t{2} * size_, Alignment{16})) {
    const bool along_lines = source.along() == Along::Lines;
    const unsigned width = source.width(), count = lines * tile.depth / width;
    const unsigned run = (along_lines ? lines : tile.depth) / width;
    const Place matrix = source.matrix(batch);
    vectors_.reserve(count / cube_dim() + 1);
    for (unsigned first = 0; first < count; first += cube_dim()) {
      const U32 inner = (unit_pos() % run + first % run) * width, outer = unit_pos() / run + first / run;
      const U32& line = along_lines ? inner : outer;
      vectors_.push_back({line, along_lines ? outer : inner, count >= cube_dim() ? Bool(true) : unit_pos() < count,
                          matrix + source.line_or_last(first_line + line), splat(cast(0, source.type()), width)});
    }
  }

  void load(const Index& first) {
    for (Vector& vector : vectors_) {
      const Index k = first + vector.depth;
      const Bool is_there = vector.exists & (k < source_->count(Along::Depth));
      vector.values = source_->load(vector.start + source_->depth(k), source_->width(), is_there);
    }
  }

  void store(const U32& stage) const {
    for (const Vector& vector : vectors_) {
      const AnyVec values = cast(vector.values, memory_.type());
      const unsigned width = values.width();
      const U32 at = stage * size_ + vector.depth * pitch_ + vector.line;
      if_ (vector.exists) {
        if (source_->along() == Along::Lines) {
          vectorized(memory_, width)[at / width] = values;
        } else {
          for (unsigned step = 0; step < width; ++step) memory_[at + step * pitch_] = values[step];
        }
      }
    }
  }

  /// The lines of every `spacing`-th block from `first` on, at one step.
  std::vector<AnyVec> read(const U32& stage, unsigned step, const U32& first, unsigned spacing, unsigned count) const {
    std::vector<AnyVec> blocks;
    blocks.reserve(count);
    for (unsigned i = 0; i < count; ++i) {
      blocks.push_back(
          vectorized(memory_, block)[stage * (size_ / block) + first + (step * pitch_ / block + i * spacing)]);
    }
    return blocks;
  }

private:
  /// One that this unit carries from each tile. Neighbouring units take neighbouring vectors.
  struct Vector {
    U32 line, depth;  ///< In the tile.
    Bool exists;      ///< False if the tile has fewer vectors than the cube has units.
    Place start;      ///< Of its line.
    AnyVec values;
  };

  const Source* source_;
  unsigned pitch_, size_;
  Slice<Any> memory_;
  std::vector<Vector> vectors_;
};

void register_tiles(const Source& a, const Source& b, const Sink& out, const Pieces& pieces, Tile tile) {
  if_ (cube_pos() >= pieces.count) return;
  const auto no_bounds_checks = unchecked();
  const Piece piece = pieces[cube_pos()];
  Staged of_a(a, piece.batch, piece.row, tile.rows, tile), of_b(b, piece.batch, piece.column, tile.columns, tile);

  // Each 32 units form a patch of 4 x 8, whose reads of either factor are one transaction.
  const unsigned down = tile.rows / tile.unit_rows, across = tile.columns / tile.unit_columns;
  const U32 patch = unit_pos() / 32;
  const U32 y = patch / (across / 8) * 4 + unit_pos() / 8 % 4, x = patch % (across / 8) * 8 + unit_pos() % 8;
  const unsigned vectors = tile.unit_columns / block;
  std::vector<AnyVec> sums = zero_vectors(std::size_t{tile.unit_rows} * vectors, tile.type, block);

  U32 stage = 0;
  const auto load = [&](const Index& first) {
    of_a.load(first);
    of_b.load(first);
  };
  const auto store = [&] {
    of_a.store(stage);
    of_b.store(stage);
    sync_cube();
  };
  load(piece.first);
  store();
  for (const Index first : range(piece.first, piece.end, tile.depth).never_unroll()) {
    load(first + tile.depth);
    for (unsigned step = 0; step < tile.depth; ++step) {
      const std::vector<AnyVec> left = of_a.read(stage, step, y, down, tile.unit_rows / block);
      const std::vector<AnyVec> right = of_b.read(stage, step, x, across, vectors);
      for (unsigned i = 0; i < tile.unit_rows; ++i) {
        const AnyVec factor = splat(left[i / block][i % block], block);
        for (unsigned j = 0; j < vectors; ++j)
          sums[i * vectors + j] = multiply_add(factor, right[j], sums[i * vectors + j]);
      }
    }
    stage ^= 1;
    store();
  }

  for_each_group(sums, vectors, [&](const U32& i, std::span<const AnyVec> row_sums) {
    const Index row = piece.row + (i / block * down + y) * block + i % block;
    if_ (row < out.rows()) {
      const Offsets start = out.row(piece.slot, row);
      for (unsigned j = 0; j < vectors; ++j) {
        out.write(start, piece.slot, piece.column + (j * across + x) * block, row_sums[j]);
      }
    }
  });
}

}  // namespace

void multiply_in_registers(const Queue& queue, const Problem& problem) {
  const DeviceProperties& device = queue.device().properties();
  const DType type = problem.sum_type;
  const auto suits = [&](const Tile& tile) {
    return tile.shared_bytes() <= device.max_shared_bytes && suits_tile(problem, device, tile.rows, tile.columns);
  };
  const Tile large{type, 128, 128, 8, 8, 8}, medium{type, 64, 64, 8, 8, 4}, small{type, 32, 32, 8, 4, 4};
  const Tile& tile = element_bytes(type) == 4 && suits(large) ? large : suits(medium) ? medium : small;
  const Cut cut = filling_cut(problem, device, tile.rows, tile.columns, tile.depth, tile.units());
  const auto run = [&](const Result& result) {
    launch<register_tiles>(queue, grid_of(queue.device(), cut.count, tile.units()),
                           Source(problem.a, block, Fit::Whole), Source(problem.b, block, Fit::Whole),
                           Sink(result, block, true), Pieces(problem, cut), tile);
  };
  run_cut(queue, problem, cut, std::ref(run));
}

}  // namespace cubist::ops::product
