#include "ops/attention/softmax.hpp"

namespace cubist::ops::attending {
namespace {

/// The lane has this column and the next, of each eight.
U32 first_column() { return lane_pos() % 4 * 2; }

Vec<float> pair_of(const Matrix& matrix, unsigned row, unsigned column) {
  return cast<float>(extract(matrix.fragment(row / 2 * 16, column), row % 2 * 2L, 2));
}

/// The reverse of taking each row's pairs.
Matrix matrix_of(const std::vector<Vec<float>>& rows) {
  const unsigned width = rows[0].width();
  std::vector<AnyVec> fragments;
  for (std::size_t row = 0; row < rows.size(); row += 2) {
    for (unsigned i = 0; i < width; i += 2) {
      const Vec<float> upper = extract(rows[row], i, 2);
      fragments.emplace_back(concat(upper, extract(rows[row + 1], i, 2)));
    }
  }
  return {MatrixRole::Accumulator, 8 * static_cast<unsigned>(rows.size()), 4 * width, std::move(fragments)};
}

/// Combines a vector's components in two chains, which keeps few of them waiting in registers.
template <class Combine>
Vec<float> folded(const Vec<float>& values, Combine combine) {
  Vec<float> pair = extract(values, 0, 2);
  for (unsigned i = 2; i < values.width(); i += 2) pair = combine(pair, extract(values, i, 2));
  const Vec<float> first = extract(pair, 0, 1);
  return combine(first, extract(pair, 1, 1));
}

template <class Combine>
Vec<float> across_lanes(Vec<float> values, Combine combine) {
  for (const unsigned distance : {1, 2}) values = combine(values, plane_shuffle_xor(values, distance));
  return values;
}

}  // namespace

RunningSoftmax::RunningSoftmax(const Problem& problem, const U32& batch, const I32& key_count, const I32& common_limit,
                               unsigned rows, const std::function<Row(const U32&)>& row)
    : problem_(problem),
      batch_(batch),
      key_count_(key_count),
      common_limit_(common_limit),
      rows_(each(rows / 8, [&](unsigned i) { return row(lane_pos() / 4 + 8 * i); })),
      peaks_(splat<float>(no_peak, rows / 8)),
      totals_(splat<float>(0, rows / 8)),
      decays_(totals_) {}

Matrix RunningSoftmax::weigh(const Matrix& products, const I32& first_key) {
  const unsigned count = products.rows() / 8, pairs = products.columns() / 8;
  const Vec<int> offsets = concat(each(pairs, [](unsigned i) { return counting(8 * i, 2); }));
  const I32 own_key = first_key + cast<int>(first_column());
  // A plain problem's scale waits until it costs nothing, in the subtraction of the peak.
  const F32 late_scale = problem_.is_plain ? problem_.scale : F32(1);
  auto scores = each(count, [&](unsigned row) {
    const Vec<float> dots = concat(each(pairs, [&](unsigned i) { return pair_of(products, row, 8 * i); }));
    if (problem_.is_plain) return dots;
    const Place place{batch_, rows_[row].head, splat(rows_[row].query, 1), offsets + own_key, key_count_};
    return problem_.adjusted(dots * problem_.scale, place);
  });
  if_ (first_key + products.columns() > common_limit_) {
    for (unsigned row = 0; row < count; ++row) {
      scores[row] = select(offsets < problem_.key_limit(rows_[row].query, key_count_) - own_key, scores[row], hidden);
    }
  }

  const Vec<float> highest = concat(each(count, [&](unsigned row) { return folded(scores[row], higher); }));
  const Vec<float> peaks = higher(peaks_, across_lanes(highest, higher) * late_scale);
  decays_ = problem_.weights(peaks_ - peaks);
  peaks_ = peaks;
  const auto weights =
      each(count, [&](unsigned row) { return problem_.weights(fma(scores[row], late_scale, -peaks[row])); });
  const Vec<float> added = concat(each(count, [&](unsigned row) { return folded(weights[row], std::plus{}); }));
  totals_ = fma(totals_, decays_, added);
  return matrix_of(weights);
}

Matrix RunningSoftmax::rescaled(const Matrix& sums) const { return sums.map_rows(decays_, std::multiplies{}); }

void RunningSoftmax::finish(const Matrix& sums, const std::function<void(const Result&)>& use) const {
  const Vec<float> totals = across_lanes(totals_, std::plus{});
  const unsigned size = problem_.out.size();
  for (unsigned row = 0; row < rows_.size(); ++row) {
    const auto columns = [&](const F32& factor, const auto& write) {
      for (unsigned column = 0; column < size; column += 8) {
        const Vec<float> values = pair_of(sums, row, column) * factor;
        write(first_column() + column, values, column + 8 > size);
      }
    };
    if_ (rows_[row].exists) use({rows_[row], peaks_[row], totals[row], columns});
  }
}

}  // namespace cubist::ops::attending
