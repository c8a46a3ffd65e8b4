// Evaluation on a CPU of inputs whose fastest axis is not the output's. One unit takes a tile that its cache holds, a
// block at a time. It loads a block as vectors along the inputs' axis, and turns it round in registers.
#include "ops/map/kernels.hpp"

namespace cubist::ops {
namespace {

/// Columns run along the output's fastest axis, and rows along the inputs'. Each extent is the vectors' width, or else
/// the whole of a shorter axis, across whose ends vectors then run on.
struct Block {
  unsigned columns, rows;
};

/// The transpose of a row-major matrix of `height` rows that the vectors hold. One of its extents is a power of two.
/// Each round is a perfect shuffle or its inverse, in which a vector draws on only two others.
std::vector<AnyVec> transposed(const std::vector<AnyVec>& matrix, unsigned height, unsigned rounds_left = 0) {
  const unsigned width = matrix[0].width(), count = width * static_cast<unsigned>(matrix.size());
  const bool interleaves = std::has_single_bit(height) && (height <= count / height || !std::has_single_bit(count));
  if (rounds_left == 0) rounds_left = std::countr_zero(interleaves ? height : count / height);
  std::vector<AnyVec> shuffled;
  for (unsigned first = 0; first < count; first += width) {
    std::vector<Any> parts;
    for (unsigned to = first; to < first + width; ++to) {
      const unsigned half = count / 2, from = interleaves ? to / 2 + to % 2 * half : to % half * 2 + to / half;
      parts.push_back(matrix[from / width][from % width]);
    }
    shuffled.push_back(concat(parts));
  }
  return rounds_left == 1 ? shuffled : transposed(shuffled, height, rounds_left - 1);
}

/// A cube's work: a tile of rows and columns, at each of `per_cube` places along the other axes.
struct Tiles {
  Block block;
  Index rows, columns, per_cube;
};

/// Calls `body` with the offsets of each of the cube's blocks. The last tile along an axis takes the remainder too, by
/// a block that overlaps the one before it.
template <class Body>
void for_blocks(const Axes& others, const Axes& rows, const Axes& columns, const Tiles& tiles, Body body) {
  const auto along = [](Axis axis, const Index& size, const Axes& axes, unsigned block, const auto& step) {
    const Index end = select(cube_pos(axis) + 1 == cube_count(axis), axes.count(), (cube_pos(axis) + 1) * size);
    for (const Index first : range(cube_pos(axis) * size, end, block).never_unroll()) {
      step(axes.offsets(min(first, end - block)));
    }
  };
  const Index first = cube_pos(Axis::Z) * tiles.per_cube;
  for (const Index other : range(first, min(first + tiles.per_cube, others.count()))) {
    const Offsets start = others.offsets(other);
    along(Axis::X, tiles.rows, rows, tiles.block.rows, [&](const Offsets& row) {
      along(Axis::Y, tiles.columns, columns, tiles.block.columns,
            [&](const Offsets& column) { body(start + row + column); });
    });
  }
}

/// `across` has vectors along the rows, for the `crossing` operands, and `in` and `outs` along the columns.
void map_blocks(const Reader& across, const Reader& in, const Writers& outs, const Axes& others, const Axes& rows,
                const Axes& columns, const Tiles& tiles, OperandSet crossing) {
  const Block block = tiles.block;
  const unsigned width = in.width(), vectors = block.columns * block.rows / width;
  for_blocks(others, rows, columns, tiles, [&](const Offsets& corner) {
    // Of a vector, in a block whose `fast` axis has this length.
    const auto offsets = [&](unsigned vector, const Axes& fast, const Axes& slow, unsigned length) {
      return corner + fast.stride() * (vector * width % length) + slow.stride() * (vector * width / length);
    };
    std::vector<std::vector<AnyVec>> loaded(vectors);
    for (std::size_t leaf = 0; leaf < in.leaf_count(); ++leaf) {
      const bool crosses = (crossing >> in.operand_of(leaf) & 1) != 0;
      std::vector<AnyVec> values;
      values.reserve(vectors);
      for (unsigned i = 0; i < vectors; ++i) {
        values.push_back(crosses ? widened(across.load(leaf, offsets(i, rows, columns, block.rows), width), width)
                                 : in.load(leaf, offsets(i, columns, rows, block.columns), width));
      }
      const std::vector<AnyVec> turned = crosses ? transposed(values, block.columns) : values;
      for (unsigned i = 0; i < vectors; ++i) loaded[i].push_back(turned[i]);
    }
    for (unsigned i = 0; i < vectors; ++i) {
      write_all(outs, offsets(i, columns, rows, block.columns), in.compute(loaded[i], width));
    }
  });
}

/// The same tiles with nothing to turn round: each block is one run along `inner`, which all operands start with. A
/// short one has a `known_length`.
void map_runs(const Reader& in, const Writers& outs, const Axes& others, const Axes& rows, const Axes& columns,
              const Axes& inner, const Tiles& tiles, unsigned known_length) {
  for_blocks(others, rows, columns, tiles, [&](const Offsets& at) {
    if (in.width() == 1) return write_all(outs, at, in.compute(in.load(at, 1), 1));
    map_run(in, in, outs, at, inner, 0, known_length == 0 ? inner.count() : known_length);
  });
}

/// Tiles of `area` places that are `side` columns wide where both axes are long, and the cubes that take them.
std::pair<Tiles, Grid> choose_tiles(const Group& others, const Group& rows, const Group& columns, Block block,
                                    std::int64_t side, std::int64_t area) {
  const std::int64_t length = ceil_div(std::max(side, area / rows.count()), block.columns) * block.columns;
  const std::int64_t height = ceil_div(area / std::min(length, columns.count()), block.rows) * block.rows;
  const std::int64_t per_cube = ceil_div(area, rows.count() * columns.count());
  const Dim3 cubes{(rows.count() - block.rows) / height + 1, (columns.count() - block.columns) / length + 1,
                   ceil_div(others.count(), per_cube)};
  return {{block, height, length, per_cube}, {cubes, 1}};
}

/// Returns false, having done nothing, if no vectors serve.
bool turn_blocks(const Evaluation& evaluation, OperandSet crossing, std::size_t stray) {
  const auto& [queue, plan, source, group, is_in_place] = evaluation;
  const std::size_t last = group.rank() - 1;
  const Group columns = group.part(last, last + 1), rows = group.part(stray, stray + 1);
  // A short axis is taken whole if vectors can run on from it into the other. If not, the vectors narrow. In place,
  // blocks must not overlap.
  const std::optional<Group> long_columns = plan.joined(rows, columns, ~crossing);
  const std::optional<Group> long_rows = plan.joined(columns, rows, crossing);
  // A square block must fit the registers, and narrow elements shuffle fastest within 16 bytes.
  const unsigned filling = plan.best_width(queue.device());
  const bool is_bytes = filling == queue.device().properties().load_bytes;
  std::int64_t width = std::min<unsigned>(filling, is_bytes ? 16 : 8);
  const auto fits = [&](const Group& axis, bool runs_on) {
    return axis.count() < width ? runs_on : !is_in_place || axis.count() % width == 0;
  };
  while (width > std::max(columns.count(), rows.count()) || !fits(columns, long_columns.has_value()) ||
         !fits(rows, long_rows.has_value())) {
    width /= 2;
  }
  if (width == 1) return false;

  const Block block{static_cast<unsigned>(std::min(columns.count(), width)),
                    static_cast<unsigned>(std::min(rows.count(), width))};
  const Group others = group.without(last).without(stray);
  const Group loading = block.rows < width ? *long_rows : rows,
              storing = block.columns < width ? *long_columns : columns;
  const auto [tiles, grid] = choose_tiles(others, rows, columns, block, 512, 32768);
  launch<map_blocks>(queue, grid, evaluation.reader(loading, width, Starts::Anywhere),
                     evaluation.reader(storing, width, Starts::Anywhere),
                     evaluation.writers(storing, width, Starts::Anywhere), plan.axes(others), plan.axes(rows),
                     plan.axes(columns), tiles, crossing);
  return true;
}

}  // namespace

bool evaluate_short_rows(const Evaluation& evaluation) {
  const auto& [queue, plan, source, group, is_in_place] = evaluation;
  const std::size_t rank = group.rank();
  if (rank == 1 || group.last_extent() >= 8 || group.count() < least_to_turn) return false;
  // An operand whose rows do not follow each other is loaded down its columns, as if it lay that way.
  OperandSet crossing = 0;
  for (std::size_t operand = 0; operand < plan.operands().size(); ++operand) {
    if (plan.joined(group.part(rank - 2, rank - 1), group.part(rank - 1, rank), 1U << operand)) continue;
    if (operand >= evaluation.first_output() || !plan.operands()[operand].buffer) return false;
    crossing |= 1U << operand;
  }
  return turn_blocks(evaluation, crossing, rank - 2);
}

void evaluate_in_blocks(const Evaluation& evaluation, const Crossing& crossing) {
  const auto& [queue, plan, source, group, is_in_place] = evaluation;
  const std::size_t shared_axes = crossing.order[0] == group.rank() - 1 ? 1 : 0, last = group.rank() - 1 - shared_axes;
  if (shared_axes == 0 && turn_blocks(evaluation, crossing.operands, crossing.order[0])) return;

  const std::size_t stray = crossing.order[crossing.order[shared_axes] == last ? shared_axes + 1 : shared_axes];
  const Group inner = group.part(last + 1, group.rank()), columns = group.part(last, last + 1);
  const Group rows = group.part(stray, stray + 1), others = group.part(0, last).without(stray);
  // Each column is a stream of reads, of which a core's prefetcher follows only so many.
  const std::int64_t side = std::clamp<std::int64_t>(128 / inner.count(), 4, 16);
  const auto [tiles, grid] = choose_tiles(others, rows, columns, {1, 1}, side, ceil_div(32768, inner.count()));
  const unsigned width = run_width(evaluation, inner);
  launch<map_runs>(queue, grid, evaluation.reader(inner, width, Starts::Anywhere),
                   evaluation.writers(inner, width, Starts::Anywhere), plan.axes(others), plan.axes(rows),
                   plan.axes(columns), plan.axes(inner), tiles, inner.count() <= 8 ? inner.count() : 0);
}

}  // namespace cubist::ops
