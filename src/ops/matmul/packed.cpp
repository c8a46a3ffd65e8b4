// The CPU's kernel. Each cube is one thread. It copies a block of B into panels that stay in its second cache, and a
// few rows of A into its first, and multiplies those in a tile of registers.
#include <numeric>

#include "ops/matmul/problem.hpp"

namespace cubist::ops::product {
namespace {

/// The most depth of a block, in bytes.
constexpr unsigned block_bytes = 2048;
/// How many rows of A are copied together if they run along its lines. Each tile's height and vector's width divides
/// it.
constexpr unsigned slab_rows = 48;
/// A tile's vectors in each row.
constexpr unsigned tile_vectors = 2;
/// How many steps of the depth a loop takes at once.
constexpr unsigned unrolled = 4;

struct Registers {
  DType type;
  unsigned width;
  unsigned rows;

  unsigned columns() const { return tile_vectors * width; }
  unsigned most_depth() const { return block_bytes / static_cast<unsigned>(element_bytes(type)); }
  /// Of a copied row of A. It keeps the rows in different sets of the cache.
  unsigned pitch() const { return most_depth() + columns(); }
  /// In a slab, the room for one step of a tile's rows.
  unsigned step() const { return std::bit_ceil(rows); }
};

/// One block of a piece's depth.
struct Block {
  Index first, depth;
};

/// Each round swaps one bit of the row with the same bit of the column, which is one or two shuffles for each vector.
std::vector<AnyVec> transposed(const std::vector<AnyVec>& square, unsigned bit = 1) {
  const auto width = static_cast<unsigned>(square.size());
  if (bit == width) return square;
  std::vector<AnyVec> swapped;
  swapped.reserve(width);
  for (unsigned row = 0; row < width; ++row) {
    std::vector<Any> parts;
    parts.reserve(width);
    for (unsigned i = 0; i < width; ++i) parts.push_back(square[(row & ~bit) | (i & bit)][(i & ~bit) | (row & bit)]);
    swapped.push_back(concat(parts));
  }
  return transposed(swapped, bit * 2);
}

/// Each panel has a tile's columns, for one step of the depth after another. They are `pitch` vectors apart.
void pack_columns(const Source& b, const Piece& piece, const Block& block, const Index& panels, const Index& pitch,
                  const Slice<AnyVec>& to) {
  const unsigned width = to.width();
  const Place matrix = b.matrix(piece.batch);
  if (b.along() == Along::Lines) {
    const Index whole = min((b.count(Along::Lines) - piece.column) / width, panels * tile_vectors);
    for (const Index k : range(0, block.depth, unrolled)) {
      const auto rest = [&](const Index& step) {
        return matrix + b.depth(block.first + min(k + step, block.depth - 1));
      };
      const auto copy = [&](const Index& vector, const Index& step, auto read) {
        const AnyVec values = (b.*read)(rest(step), Along::Lines, piece.column + vector * width, width);
        to[vector / tile_vectors * pitch + vector % tile_vectors + (k + step) * tile_vectors] = cast(values, to.type());
      };
      // Several rows at once keep more loads under way.
      for (const Index vector : range(whole)) {
        for (unsigned step = 0; step < unrolled; ++step) copy(vector, step, &Source::run);
      }
      for (const Index i : range(whole * unrolled, panels * tile_vectors * unrolled).never_unroll()) {
        copy(i / unrolled, i % unrolled, &Source::clamped_run);
      }
    }
    return;
  }
  for (const Index vector : range(panels * tile_vectors)) {
    const Index start = vector / tile_vectors * pitch + vector % tile_vectors;
    const auto line = [&](const Index& i) {
      return matrix + b.line(min(piece.column + vector * width + i, b.count(Along::Lines) - 1));
    };
    std::vector<Place> lines;
    lines.reserve(width);
    for (unsigned i = 0; i < width; ++i) lines.push_back(line(i));
    const Index whole = block.depth - block.depth % width;
    for (const Index k : range(0, whole, width)) {
      std::vector<AnyVec> square;
      square.reserve(width);
      for (const Place& each : lines)
        square.push_back(cast(b.run(each, Along::Depth, block.first + k, width), to.type()));
      const std::vector<AnyVec> turned = transposed(square);
      for (unsigned i = 0; i < width; ++i) to[start + (k + i) * tile_vectors] = turned[i];
    }
    const Slice<Any> elements = reinterpret(to, to.type());
    for (const Index k : range(whole, block.depth).never_unroll()) {
      for (const U32 i : range(width).never_unroll()) {
        elements[(start + k * tile_vectors) * width + i] =
            cast(b.load(line(i) + b.depth(block.first + k), 1)[0], to.type());
      }
    }
  }
}

/// Copies a tile's rows, one after another; or a slab's tiles, each with its rows side by side.
void pack_rows(const Source& a, const Piece& piece, const Block& block, const Index& row, const Registers& tile,
               const Slice<AnyVec>& to) {
  const Place matrix = a.matrix(piece.batch);
  if (a.along() == Along::Lines) {
    for (const Index k : range(block.depth)) {
      const Place rest = matrix + a.depth(block.first + k);
      std::vector<AnyVec> slab;
      slab.reserve(slab_rows / tile.width);
      for (unsigned i = 0; i < slab_rows; i += tile.width) {
        slab.push_back(cast(a.clamped_run(rest, Along::Lines, row + i, tile.width), tile.type));
      }
      for (unsigned first = 0; first < slab_rows; first += tile.rows) {
        for (unsigned at = 0; at < tile.rows; at += tile.width) {
          std::vector<Any> parts;
          parts.reserve(tile.width);
          for (unsigned i = first + at; i < first + at + tile.width; ++i) {
            parts.push_back(slab[std::min(i, slab_rows - 1) / tile.width][i % tile.width]);
          }
          to[k * (tile.step() / tile.width) + (first / tile.rows * tile.step() * tile.pitch() + at) / tile.width] =
              concat(parts);
        }
      }
    }
    return;
  }
  std::vector<Place> lines;
  lines.reserve(tile.rows);
  for (unsigned i = 0; i < tile.rows; ++i) lines.push_back(matrix + a.line(min(row + i, a.count(Along::Lines) - 1)));
  const auto copy = [&](const Index& vector, auto read) {
    for (unsigned i = 0; i < tile.rows; ++i) {
      const AnyVec values = (a.*read)(lines[i], Along::Depth, block.first + vector * tile.width, tile.width);
      to[vector + i * tile.pitch() / tile.width] = cast(values, tile.type);
    }
  };
  const Index whole = block.depth / tile.width;
  for (const Index vector : range(whole)) copy(vector, &Source::run);
  if_ (block.depth % tile.width != 0) copy(whole, &Source::clamped_run);
}

/// The sums of one tile over one block. Row i of A has step k at `i * row_step + k * depth_step`.
std::vector<AnyVec> multiply_tile(const Slice<const Any>& rows, unsigned row_step, unsigned depth_step,
                                  const Slice<const AnyVec>& room, const Index& panel, const Index& depth,
                                  const Registers& tile) {
  std::vector<AnyVec> sums = zero_vectors(std::size_t{tile.rows} * tile_vectors, tile.type, tile.width);
  const auto add_steps = [&](const Index& k, unsigned steps) {
    // The mask shows that no index wraps, so that all share one address.
    const Index start = (panel + k * tile_vectors) & 0x3fffffff;
    for (unsigned step = 0; step < steps; ++step) {
      std::vector<AnyVec> of_b;
      of_b.reserve(tile_vectors);
      for (unsigned j = 0; j < tile_vectors; ++j) of_b.push_back(room[start + (step * tile_vectors + j)]);
      for (unsigned i = 0; i < tile.rows; ++i) {
        const AnyVec of_a = splat(rows[k * depth_step + (step * depth_step + i * row_step)], tile.width);
        for (unsigned j = 0; j < tile_vectors; ++j) {
          sums[i * tile_vectors + j] = multiply_add(of_a, of_b[j], sums[i * tile_vectors + j]);
        }
      }
    }
  };
  const Index even = depth - depth % unrolled;
  for (const Index k : range(0, even, unrolled).never_unroll()) add_steps(k, unrolled);
  for (const Index k : range(even, depth).never_unroll()) add_steps(k, 1);
  return sums;
}

/// Each cube has a part of `room` for its panels, and then for the sums of a piece's earlier blocks.
void packed_tiles(const Source& a, const Source& b, const Sink& out, const Pieces& pieces, Slice<AnyVec> room,
                  Index block_depth, Registers tile) {
  const auto no_bounds_checks = unchecked();
  const bool in_slabs = a.along() == Along::Lines;
  const unsigned packed_rows = in_slabs ? slab_rows : tile.rows, size = tile.rows * tile_vectors;
  const Slice<AnyVec> rows =
      shared(tile.type, packed_rows / tile.rows * tile.step() * tile.pitch() / tile.width, tile.width, Alignment{64});
  const Index pitch = (block_depth + 1) * tile_vectors, most_panels = pieces.columns / tile.columns();
  const Index own = room.size() / cube_count() * cube_pos();
  const Slice<AnyVec> columns = room.slice(own);
  const Slice<AnyVec> kept = columns.slice(most_panels * pitch);

  for (const Index number : range(cube_pos(), pieces.count, cube_count())) {
    const Piece piece = pieces[number];
    const Index height = min(pieces.rows, out.rows() - piece.row);
    const Index panels = min(most_panels, (out.columns() - piece.column + tile.columns() - 1) / tile.columns());
    const Bool is_one_block = piece.end - piece.first <= block_depth;
    for (const Index first : range(piece.first, piece.end, block_depth)) {
      const Block block{first, min(block_depth, piece.end - first)};
      pack_columns(b, piece, block, panels, pitch, columns);
      for (const Index row : range(0, height, tile.rows)) {
        const Index within = row % packed_rows;
        if_ (within == 0) pack_rows(a, piece, block, piece.row + row, tile, rows);
        const Index strip = select(is_one_block, 0, row * tile_vectors * panels);
        for (const Index panel : range(panels)) {
          const std::vector<AnyVec> sums = multiply_tile(
              reinterpret(rows, tile.type).slice(within / tile.rows * (tile.step() * tile.pitch())),
              in_slabs ? 1 : tile.pitch(), in_slabs ? tile.step() : 1, room, own + panel * pitch, block.depth, tile);
          const Index at = strip + panel * size;
          if_ (first == piece.first) {
            for (unsigned i = 0; i < size; ++i) kept[at + i] = sums[i];
          } else {
            for (unsigned i = 0; i < size; ++i) kept[at + i] += sums[i];
          }
        }
        if_ (first + block.depth < piece.end) continue;
        for (const Index i : range(min(height - row, tile.rows)).never_unroll()) {
          const Offsets start = out.row(piece.slot, piece.row + row + i);
          for (const Index j : range(panels * tile_vectors)) {
            const AnyVec sums = kept[strip + j / tile_vectors * size + i * tile_vectors + j % tile_vectors];
            out.write(start, piece.slot, piece.column + j * tile.width, sums);
          }
        }
      }
    }
  }
}

std::int64_t rounded_up(std::int64_t count, std::int64_t multiple) { return ceil_div(count, multiple) * multiple; }

/// The rows and columns of the tiles with which the busiest thread ends first, counting what it packs.
std::pair<std::int64_t, std::int64_t> best_tile(const Problem& problem, const Registers& tile, std::int64_t threads,
                                                std::int64_t most_columns) {
  constexpr std::int64_t most_rows = 1536;
  // What packing one element costs, in products.
  const double packing = 1.5 * tile.width;
  const std::int64_t row_step = problem.a.along() == Along::Lines ? slab_rows : tile.rows;
  const std::int64_t fewest_down = ceil_div(problem.m, most_rows), fewest_across = ceil_div(problem.n, most_columns);
  std::int64_t best_rows = 0, best_columns = 0;
  double least = std::numeric_limits<double>::infinity();
  for (std::int64_t across = fewest_across; across < fewest_across + threads; ++across) {
    const std::int64_t columns = rounded_up(ceil_div(problem.n, across), tile.columns());
    const std::int64_t strips = ceil_div(problem.n, columns) * problem.batches;
    const std::int64_t filling = rounded_up(fewest_down * strips, threads) / strips;
    for (const std::int64_t down :
         {filling, filling + 1, rounded_up(fewest_down, threads / std::gcd(strips, threads))}) {
      const std::int64_t rows = rounded_up(ceil_div(problem.m, down), row_step);
      const double time = 1.0 * ceil_div(ceil_div(problem.m, rows) * strips, threads) *
                          (1.0 * rows * columns + packing * (rows + columns));
      if (time < least) std::tie(least, best_rows, best_columns) = std::tuple(time, rows, columns);
    }
  }
  return {best_rows, best_columns};
}

}  // namespace

void multiply_packed(const Queue& queue, const Problem& problem) {
  const DeviceProperties& device = queue.device().properties();
  const auto bytes = static_cast<std::int64_t>(element_bytes(problem.sum_type));
  const Registers tile{problem.sum_type, device.load_bytes / static_cast<unsigned>(bytes),
                       device.load_bytes > 32 ? 12U : 6U};
  const double products = 1.0 * problem.batches * problem.m * problem.n * problem.k;
  const auto threads =
      static_cast<std::int64_t>(std::clamp(products / 32768 / tile.width, 1.0, 1.0 * device.processors));

  // With few rows the time goes in reading B, and with few columns in reading A, which each want long runs.
  const bool reads_across = problem.m <= 64 && problem.n >= 512 && problem.b.along() == Along::Lines;
  const bool reads_down = problem.n <= 128 || (problem.m <= 64 && problem.b.along() == Along::Depth);
  const std::int64_t most_depth = reads_across ? 32 : reads_down ? tile.most_depth() : 256;
  const std::int64_t depth =
      rounded_up(ceil_div(problem.k, ceil_div(problem.k, most_depth)), std::max(tile.width, unrolled));
  // Half the second cache, which is larger where vectors are.
  const std::int64_t panel_bytes = std::int64_t{device.load_bytes} * 8192;
  const std::int64_t most_columns =
      std::min<std::int64_t>(panel_bytes / bytes / depth, 1024) / tile.columns() * tile.columns();
  // Threads that share a long depth pack nothing twice.
  const std::int64_t splits = std::clamp<std::int64_t>(
      problem.k / 8 / std::max({problem.m, problem.n, std::int64_t{64}}) / problem.batches, 1, threads);
  const auto [rows, columns] = best_tile(problem, tile, threads / splits, most_columns);
  const Cut cut(problem, rows, columns, splits, tile.width);

  const std::int64_t cubes = std::min(cut.count, threads);
  const std::int64_t each = cut.columns * (depth + 1 + (cut.depth <= depth ? tile.rows : cut.rows));
  const AnyBuffer room = scratch(queue, tile.type, static_cast<std::size_t>(cubes * each));
  const auto run = [&](const Result& result) {
    launch<packed_tiles>(queue, {cubes, 1}, Source(problem.a, tile.width, Fit::Loose),
                         Source(problem.b, tile.width, Fit::Loose), Sink(result, tile.width, false),
                         Pieces(problem, cut), vectorized(room, tile.width), depth, tile);
  };
  run_cut(queue, problem, cut, std::ref(run));
}

}  // namespace cubist::ops::product
