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

/// The blocks of one tile along an axis. The last tile takes the remainder too, by a block that overlaps the one
/// before.
template <class Body>
void for_blocks(const Index& tile, const Index& tiles, const Index& size, const Index& extent, unsigned block,
                Body body) {
  const Index end = select(tile + 1 == tiles, extent, (tile + 1) * size);
  for (const Index first : range(tile * size, end, block).never_unroll()) body(min(first, end - block));
}

void map_blocks(const Reader& across, const Reader& in, const Writers& outs, const Axes& others, const Axes& rows,
                const Axes& columns, OperandSet crossing, Block block, Index tile_rows, Index tile_columns,
                Index per_cube) {
  const unsigned width = in.width(), vectors = block.columns * block.rows / width;
  const auto turn_block = [&](const Offsets& corner) {
    // Of a vector, in a block whose `fast` axis has this length.
    const auto offsets = [&](unsigned vector, const Axes& fast, const Axes& slow, unsigned length) {
      return corner + fast.stride() * (vector * width % length) + slow.stride() * (vector * width / length);
    };
    std::vector<std::vector<AnyVec>> loaded(vectors);
    for (std::size_t leaf = 0; leaf < in.leaf_count(); ++leaf) {
      const bool crosses = (crossing >> in.operand_of(leaf) & 1) != 0;
      std::vector<AnyVec> values;
      for (unsigned i = 0; i < vectors; ++i) {
        values.push_back(crosses ? across.load(leaf, offsets(i, rows, columns, block.rows), width)
                                 : in.load(leaf, offsets(i, columns, rows, block.columns), width));
      }
      const std::vector<AnyVec> turned = crosses ? transposed(values, block.columns) : values;
      for (unsigned i = 0; i < vectors; ++i) loaded[i].push_back(turned[i]);
    }
    for (unsigned i = 0; i < vectors; ++i) write_all(in, loaded[i], outs, offsets(i, columns, rows, block.columns));
  };

  const Index first = cube_pos(Axis::Z) * per_cube;
  for (const Index other : range(first, min(first + per_cube, others.count()))) {
    const Offsets start = others.offsets(other);
    for_blocks(cube_pos(Axis::X), cube_count(Axis::X), tile_rows, rows.count(), block.rows, [&](const Index& row) {
      for_blocks(cube_pos(Axis::Y), cube_count(Axis::Y), tile_columns, columns.count(), block.columns,
                 [&](const Index& column) { turn_block(start + rows.offsets(row) + columns.offsets(column)); });
    });
  }
}

}  // namespace

bool evaluate_in_blocks(const Evaluation& evaluation, const Crossing& crossing) {
  const auto& [queue, plan, source, group, is_in_place] = evaluation;
  const std::size_t last = group.rank() - 1, stray = crossing.order[0];
  if (is_in_place || stray == last || tunable("T_BLOCKS", 1) == 0) return false;
  const Group columns = group.part(last, last + 1), rows = group.part(stray, stray + 1);
  for (std::size_t operand = 0; operand < plan.operands().size(); ++operand) {
    if ((crossing.operands >> operand & 1) != 0 && plan.stride(operand, rows) == 0) return false;
  }

  // A short axis is taken whole if vectors can run on from it into the other. If not, the vectors narrow.
  const std::optional<Group> long_columns = plan.joined(rows, columns, ~crossing.operands);
  const std::optional<Group> long_rows = plan.joined(columns, rows, crossing.operands);
  unsigned width = std::min<unsigned>(plan.best_width(queue.device()), tunable("T_WIDTH", 16));
  while (width > std::max(columns.count(), rows.count()) || (width > columns.count() && !long_columns) ||
         (width > rows.count() && !long_rows)) {
    width /= 2;
  }
  if (width == 1) return false;
  const Block block{static_cast<unsigned>(std::min<std::int64_t>(columns.count(), width)),
                    static_cast<unsigned>(std::min<std::int64_t>(rows.count(), width))};

  const std::int64_t tile = tunable("T_AREA", 16384), side = tunable("T_SIDE", 128);
  const auto whole_blocks = [&](std::int64_t length) { return ceil_div(length, width) * width; };
  const std::int64_t tile_columns = whole_blocks(std::max(side, tile / rows.count()));
  const std::int64_t tile_rows = whole_blocks(tile / std::min(tile_columns, columns.count()));
  const Group others = group.without(last).without(stray);
  const std::int64_t per_cube = ceil_div(tile, rows.count() * columns.count());
  // A remainder of less than a block joins the last tile.
  const Dim3 cubes{(rows.count() - block.rows) / tile_rows + 1, (columns.count() - block.columns) / tile_columns + 1,
                   ceil_div(others.count(), per_cube)};
  const Group loading = block.rows < width ? *long_rows : rows,
              storing = block.columns < width ? *long_columns : columns;
  launch<map_blocks>(queue, {cubes, 1}, evaluation.reader(loading, width, Starts::Anywhere),
                     evaluation.reader(storing, width, Starts::Anywhere),
                     evaluation.writers(storing, width, Starts::Anywhere), plan.axes(others), plan.axes(rows),
                     plan.axes(columns), crossing.operands, block, tile_rows, tile_columns, per_cube);
  return true;
}

}  // namespace cubist::ops
