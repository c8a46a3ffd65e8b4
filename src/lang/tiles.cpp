// Shared tiles, and their products in a warpgroup.
#include <cubist/tiles.hpp>

#include <numeric>

#include <cubist/lang/control.hpp>
#include <cubist/lang/functions.hpp>
#include <cubist/lang/units.hpp>

#include "ir/matrix.hpp"
#include "lang/memory.hpp"
#include "support/fail.hpp"

namespace cubist {
namespace {

unsigned size_of(DType type) { return static_cast<unsigned>(element_bytes(type)); }

/// As many as the widest swizzle that divides a row has; 0 if none does.
unsigned panel_columns(DType type, unsigned columns) {
  const unsigned bytes = std::gcd(columns * size_of(type), 128U);
  return bytes < 32 || columns == 0 ? 0 : bytes / size_of(type);
}

void require_tile_shape(DType type, unsigned rows, unsigned columns, Location where) {
  if (rows != 0 && rows % 8 == 0 && panel_columns(type, columns) != 0) return;
  fail_at(where, "a shared tile has rows in eights, of a multiple of 32 bytes, not {} rows of {} {}", rows, columns,
          name(type));
}

Slice<Any> allocate(DType type, unsigned rows, unsigned columns, unsigned stages, Location where) {
  require_tile_shape(type, rows, columns, where);
  const Alignment eight_rows{8 * panel_columns(type, columns) * size_of(type)};
  return shared(type, std::int64_t{rows} * columns * stages, eight_rows, where);
}

/// One `load_matrix` of four blocks covers a fragment of A, or two others side by side.
unsigned fragments_per_move(MatrixRole role) { return role == MatrixRole::A ? 1 : 2; }

template <class A>
void start_products(Accumulator& sums, const A& a, unsigned rows, const SharedTile& b, const Bool& add, Location where,
                    auto factor) {
  if (a.rows() != rows || a.columns() != b.rows() || b.columns() != sums.columns()) {
    fail_at(where, "cannot multiply {} x {} by {} x {} into {} x {}", a.rows(), a.columns(), b.rows(), b.columns(),
            rows, sums.columns());
  }
  const unsigned depth = Fragment{MatrixRole::B, b.type()}.rows();
  if (b.rows() % depth != 0) fail_at(where, "k is a multiple of {} for {}, not {}", depth, name(b.type()), b.rows());
  warpgroup_fence(where);
  for (unsigned k = 0; k < b.rows(); k += depth) {
    const auto left = factor(k);
    const SharedFactor right = b.factor(MatrixRole::B, k);
    sums.warpgroup_mma(left, right, k == 0 ? add : Bool(true), where);
  }
  async_commit(AsyncWork::Products, where);
}

}  // namespace

SharedTile::SharedTile(DType type, unsigned rows, unsigned columns, unsigned stages, Location where)
    : memory_(allocate(type, rows, columns, stages, where)),
      panel_columns_(panel_columns(type, columns)),
      panel_size_(rows * panel_columns_),
      stage_size_(rows * columns),
      stored_rows_(rows),
      stored_columns_(columns) {}

unsigned SharedTile::bytes() const { return stored_rows_ * stored_columns_ * size_of(type()); }

SharedTile SharedTile::stage(const U32& index) const {
  SharedTile tile = *this;
  tile.start_ = index * stage_size_;
  return tile;
}

SharedTile SharedTile::part(const U32& row, const U32& column, unsigned rows, unsigned columns, Location where) const {
  if (rows > this->rows() || columns > this->columns()) {
    fail_at(where, "a tile of {} x {} has no part of {} x {}", this->rows(), this->columns(), rows, columns);
  }
  SharedTile tile = *this;
  tile.first_row_ += transposed_ ? column : row;
  tile.first_column_ += transposed_ ? row : column;
  tile.stored_rows_ = transposed_ ? columns : rows;
  tile.stored_columns_ = transposed_ ? rows : columns;
  require_tile_shape(type(), tile.stored_rows_, tile.stored_columns_, where);
  return tile;
}

SharedTile SharedTile::transposed() const {
  SharedTile tile = *this;
  tile.transposed_ = !transposed_;
  return tile;
}

/// Of a stored row and column.
U32 SharedTile::unswizzled(unsigned row, unsigned column) const {
  const U32 along = first_column_ + column;
  U32 offset = start_ + first_row_ * panel_columns_;
  offset += along / panel_columns_ * panel_size_;
  offset += along % panel_columns_;
  return offset + row * panel_columns_;
}

/// The swizzle repeats every eight rows, so a constant number of those can be added to the result.
U32 SharedTile::position(const U32& row, const U32& column) const {
  const unsigned piece = 16 / size_of(type());
  const unsigned pieces = panel_columns_ / piece;
  const U32 down = first_row_ + row;
  const U32 along = first_column_ + column;
  const U32 twist = down / (8 / pieces) % pieces * piece;
  U32 offset = along % panel_columns_ ^ twist;
  offset += along / panel_columns_ * panel_size_;
  offset += down * panel_columns_;
  return offset + start_;
}

Slice<Any> SharedTile::data() const { return memory_.slice(unswizzled(0, 0)); }

Any& SharedTile::operator[](const U32& row, const U32& column) const {
  return memory_[{transposed_ ? position(column, row) : position(row, column), lang::origin(row.handle())}];
}

bool SharedTile::moves_by_blocks(MatrixRole role) const {
  const bool along_stored_rows = (role == MatrixRole::B) == transposed_;
  const bool runs_are_words = size_of(type()) <= 4 && role != MatrixRole::Accumulator && along_stored_rows;
  return (size_of(type()) == 2 || runs_are_words) &&
         columns() % (Fragment{role, type()}.columns() * fragments_per_move(role)) == 0;
}

BlockRows SharedTile::block_rows(MatrixRole role, unsigned row, unsigned column) const {
  return [=, this](const U32& r) {
    // Blocks go down, and then across.
    const unsigned piece = 16 / size_of(type());
    const U32 down = r / 8 % 2 * (role == MatrixRole::B ? piece : 8);
    const U32 across = r / 16 * (role == MatrixRole::B ? 8 : piece);
    const U32 stored_row = (transposed_ ? across : down) + r % 8;
    const U32 stored_column = transposed_ ? down + row : across + column;
    return position(stored_row, stored_column) + (transposed_ ? column : row) * panel_columns_;
  };
}

Matrix SharedTile::read(MatrixRole role, Location where) const {
  const Matrix zeros(role, type(), rows(), columns(), where);
  if (!moves_by_blocks(role)) {
    return zeros.map_cells([&](const MatrixCell& at, const Any&) -> Any { return (*this)[at.row, at.column]; }, where);
  }
  const Fragment unit{role, type()};
  const unsigned count = fragments_per_move(role);
  const unsigned share = ir::FragmentLayout(role, type()).size();
  std::vector<AnyVec> fragments;
  fragments.reserve(rows() / unit.rows() * columns() / unit.columns());
  for (unsigned row = 0; row < rows(); row += unit.rows()) {
    for (unsigned column = 0; column < columns(); column += count * unit.columns()) {
      const AnyVec moved =
          load_matrix(memory_, 4, block_rows(role, row, column), (role == MatrixRole::B) != transposed_, where);
      for (unsigned which = 0; which < count; ++which) {
        std::vector<AnyVec> shares;
        for (unsigned first = which * share; first < moved.width(); first += count * share) {
          shares.push_back(extract(moved, first, share, where));
        }
        fragments.push_back(concat(shares, where));
      }
    }
  }
  return {role, rows(), columns(), std::move(fragments), where};
}

void SharedTile::write(const Matrix& matrix, Location where) const {
  if (matrix.type() != type() || matrix.rows() != rows() || matrix.columns() != columns()) {
    fail_at(where, "cannot write {} x {} of {} to a tile of {} x {} of {}", matrix.rows(), matrix.columns(),
            name(matrix.type()), rows(), columns(), name(type()));
  }
  const MatrixRole role = matrix.role();
  if (!moves_by_blocks(role)) {
    return matrix.for_each([&](const MatrixCell& at, const Any& value) { (*this)[at.row, at.column] = value; }, where);
  }
  const Fragment unit{role, type()};
  const unsigned count = fragments_per_move(role);
  const unsigned share = ir::FragmentLayout(role, type()).size();
  for (unsigned row = 0; row < rows(); row += unit.rows()) {
    for (unsigned column = 0; column < columns(); column += count * unit.columns()) {
      std::vector<AnyVec> shares;
      for (unsigned first = 0; first < unit.width(where); first += share) {
        for (unsigned which = 0; which < count; ++which) {
          shares.push_back(extract(matrix.fragment(row, column + which * unit.columns()), first, share, where));
        }
      }
      store_matrix(memory_, concat(shares, where), block_rows(role, row, column),
                   (role == MatrixRole::B) != transposed_, where);
    }
  }
}

void SharedTile::fetch(const TensorSlice<const AnyVec>& from, lang::Integer row, lang::Integer column) const {
  const Location where = row.where;
  if (from.rank() != 2) fail_at(where, "fetch takes a tensor of 2 axes, not {}", from.rank());
  const Coords corner({row, column}, where);
  const auto source = [&](const U32& r, const U32& c) {
    const Index source_row = corner[0] + r;
    const Index source_column = corner[1] + c;
    Bool inside = source_row < from.shape(0);
    inside &= source_column < from.shape(1);
    Index index = from.offset();
    index += from.width() == 1 ? source_column * from.stride(1) : source_column;
    index += source_row * from.stride(0);
    return select(inside, index, 0 - Index(from.width()));
  };
  fetch(reinterpret(from.data(), from.type(), where), from.width(), source, where);
}

void SharedTile::fetch(const Slice<const Any>& from, unsigned run,
                       const std::function<Index(const U32&, const U32&)>& source, Location where) const {
  const unsigned bytes = run * size_of(type());
  if (transposed_) fail_at(where, "fetch fills a tile as it is stored, not transposed");
  if (from.type() != type() || run == 0 || 16 % bytes != 0) {
    fail_at(where, "a tile of {} is fetched from the same, in runs that divide 16 bytes, not from runs of {} {}",
            name(type()), run, name(from.type()));
  }
  const lang::Emitter at(where);
  // A slice that starts inside its buffer may start anywhere.
  const bool in_background = bytes >= 4 && device_properties().features.async_copies &&
                             at.tracer().module.facts.aligned && !from.array().start;
  const Index end = from.size() / run * run;
  const auto copy = [&](const U32& target, const Index& index) {
    const Bool inside = index < end;
    if (!in_background) {
      AnyVec values = splat(cast(0, type()), run);
      if_ (inside) values = vectorized(from, run)[{index / run, where}];
      vectorized(memory_, run)[{target / run, where}] = values;
      return;
    }
    // A copy of no bytes reads nothing, wherever it points.
    const U32 taken = select(inside, U32(bytes), 0);
    const lang::Spot to = lang::spot_in(at, memory_.array(), at.read(target.handle()));
    const lang::Spot start = lang::spot_in(at, from.array(), at.read(index.handle()));
    at.op(lang::Opcode::CopyAsync, {}, {to.memory, to.index, start.memory, start.index, at.read(taken.handle())},
          {bytes});
  };
  const unsigned across = stored_columns_ / run;
  for (unsigned first = 0; first < stored_rows_ * across; first += cube_dim()) {
    // Eights of rows are added last, so that passes share the rest of their arithmetic.
    const unsigned skipped = first / across / 8 * 8;
    const U32 number = unit_pos() + (first - skipped * across);
    const U32 row = number / across;
    const U32 column = number % across * run;
    if_ (row < stored_rows_ - skipped) {
      const U32 target = position(row, column) + skipped * panel_columns_;
      copy(target, source(row + skipped, column));
    }
  }
}

void SharedTile::for_each_box(const TensorMap& map, const Coords& at,
                              const std::function<void(const Slice<Any>&, const Coords&)>& copy) const {
  const std::size_t rank = at.size();
  if (rank < 2 || rank != map.rank() || transposed_) {
    fail_at(at.where(), "a tile that is not transposed is copied with {} coordinates for this map, and at least 2",
            map.rank());
  }
  const unsigned box_rows = map.box(rank - 2);
  if (map.swizzle() != panel_columns_ * size_of(type()) || map.bytes() != box_rows * map.swizzle() ||
      stored_rows_ % box_rows != 0 || box_rows % 8 != 0 || stored_columns_ % panel_columns_ != 0) {
    fail_at(at.where(),
            "a tile of {} x {} is not made of this map's boxes of {} x {}: use tile_map with the tile's shape", rows(),
            columns(), box_rows, map.box(rank - 1));
  }
  for (unsigned column = 0; column < stored_columns_; column += panel_columns_) {
    for (unsigned row = 0; row < stored_rows_; row += box_rows) {
      std::vector<Index> corner;
      corner.reserve(rank);
      for (std::size_t axis = 0; axis < rank; ++axis) {
        corner.push_back(at[axis] + (axis + 1 == rank ? column : axis + 2 == rank ? row : 0));
      }
      const Slice<Any> box = memory_.slice(unswizzled(row, column));
      copy(box, Coords(corner, at.where()));
    }
  }
}

void SharedTile::load(const TensorMap& map, const Coords& at, const Barrier& barrier) const {
  for_each_box(map, at, [&](const Slice<Any>& box, const Coords& corner) { map.load(box, corner, barrier); });
}

void SharedTile::multicast(const TensorMap& map, const Coords& at, const Barrier& barrier, const U32& cubes) const {
  for_each_box(map, at,
               [&](const Slice<Any>& box, const Coords& corner) { map.multicast(box, corner, barrier, cubes); });
}

void SharedTile::store(const TensorMap& map, const Coords& at) const {
  for_each_box(map, at, [&](const Slice<Any>& box, const Coords& corner) { map.store(box, corner); });
}

SharedFactor SharedTile::factor(MatrixRole role, unsigned k) const {
  const unsigned size = size_of(type());
  if ((role == MatrixRole::B) == transposed_) return {memory_, unswizzled(0, k), panel_columns_ * size};
  return {memory_, unswizzled(k, 0), panel_columns_ * size, panel_size_ * size};
}

TensorMap tile_map(const AnyTensor& tensor, unsigned rows, unsigned columns, TensorMapOptions options) {
  if (tensor.rank() < 2) fail("tile_map needs at least 2 axes, not {}", tensor.rank());
  const unsigned panel = panel_columns(tensor.type(), columns);
  if (panel == 0) fail("a tile's rows have a multiple of 32 bytes, not {} {}", columns, name(tensor.type()));
  Dims box;
  for (std::size_t axis = 2; axis < tensor.rank(); ++axis) box.push_back(1);
  box.push_back(rows);
  box.push_back(panel);
  options.swizzled = true;
  return {tensor, box, options};
}

void multiply(Accumulator& sums, const SharedTile& a, const SharedTile& b, const Bool& add, Location where) {
  start_products(sums, a, 64, b, add, where, [&](unsigned k) { return a.factor(MatrixRole::A, k); });
}

void multiply(Accumulator& sums, const Matrix& a, const SharedTile& b, const Bool& add, Location where) {
  if (a.role() != MatrixRole::A) fail_at(where, "a product's first factor is an A: use as_a()");
  start_products(sums, a, 16, b, add, where, [&](unsigned k) { return a.fragment(0, k, where); });
}

}  // namespace cubist
