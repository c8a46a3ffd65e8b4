#include "ops/matmul/outlet.hpp"

namespace cubist::ops::product {

namespace {

template <class Column>
Column spread(const Column& column) {
  return column ^ (column / 32 * 4);
}

}  // namespace

/// Each four columns stay together. Neither a fragment's stores nor a row's loads meet in a bank.
U32 Outlet::position(const U32& row, const U32& column) const {
  return (plane_pos() * rows + row) * columns_ + (spread(column) ^ (row % 4 * 8 % columns_));
}

void Outlet::write(const Sink& out, const Index& slot, const Index& row, const Index& column,
                   const Matrix& sums) const {
  const auto no_bounds_checks = unchecked();
  const Fragment fragment{MatrixRole::Accumulator, sums.type()};
  std::vector<AnyVec> fragments;
  fragments.reserve(sums.rows() / rows * sums.columns() / fragment.columns());
  for (unsigned i = 0; i < sums.rows(); i += rows) {
    for (unsigned j = 0; j < sums.columns(); j += fragment.columns()) fragments.push_back(sums.fragment(i, j));
  }

  const unsigned width = out.width(), vectors = columns_ / width, chunks = sums.columns() / columns_;
  const unsigned passes = ceil_div(rows * vectors, plane_size()), unrolled = std::min(passes, width == 1 ? 8U : 4U);
  for_each_group(fragments, columns_ / fragment.columns(), [&](const U32& number, std::span<const AnyVec> chunk) {
    const Index top = row + number / chunks * rows, left = column + number % chunks * columns_;
    if_ ((top < out.rows()) & (left < out.columns())) {
      for (unsigned j = 0; j < chunk.size(); ++j) {
        for (unsigned i = 0; i < fragment.width(); i += 2) {
          const MatrixCell cell = fragment.cell(i);
          const U32 pair = (position(cell.row, cell.column) / 2) ^ (spread(j * fragment.columns()) / 2);
          // The upper lanes of a wide plane repeat the lower.
          if_ (lane_pos() < 32) vectorized(memory_, 2)[pair] = extract(chunk[j], i, 2);
        }
      }
      sync_plane();
      for (const U32 first : range(0U, passes, unrolled).never_unroll()) {
        std::vector<AnyVec> loaded;
        const auto vector = [&](unsigned pass) { return (first + pass) * plane_size() + lane_pos(); };
        for (unsigned pass = 0; pass < unrolled; ++pass) {
          const unsigned piece = std::min(width, 4U);
          std::vector<AnyVec> pieces;
          for (unsigned at = 0; at < width; at += piece) {
            const U32 place = position(vector(pass) / vectors % rows, vector(pass) % vectors * width + at);
            pieces.push_back(vectorized(memory_, piece)[place / piece]);
          }
          loaded.push_back(concat(pieces));
        }
        for (unsigned pass = 0; pass < unrolled; ++pass) {
          if_ (rows * vectors >= plane_size() ? Bool(true) : vector(pass) < rows * vectors) {
            out.write(slot, top + vector(pass) / vectors, left + vector(pass) % vectors * width, loaded[pass]);
          }
        }
      }
      sync_plane();
    }
  });
}

}  // namespace cubist::ops::product
