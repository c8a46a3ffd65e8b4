#include "ops/matmul/result.hpp"

namespace cubist::ops::product {

std::int64_t Result::stride(AxisSet axes) const {
  for (std::size_t axis = out->rank(); axis-- > 0;) {
    if ((axes >> axis & 1) != 0 && out->shape()[axis] > 1) return out->strides()[axis];
  }
  return 0;
}

struct Sink::Planned {
  Planned(const Result& result, unsigned most, bool aligned)
      : plan(result.out->shape()),
        source(plan.read(*result.epilogue)),
        output(plan.write(*result.out)),
        columns(plan.group_in_order(result.columns)),
        is_aligned(aligned) {
    // No vector may leave its axis for the next, or its batch.
    std::uint64_t bits = most | result.columns_per_batch;
    if (columns.rank() > 1 || is_aligned) bits |= columns.last_extent();
    width = 1U << std::countr_zero(bits);
    if (is_aligned) width = plan.stride(output, columns) == 1 ? plan.aligned_width(columns, width) : 1;
  }

  Plan plan;
  Plan::Source source;
  std::size_t output;
  Group columns;
  bool is_aligned;
  unsigned width;
};

Sink::Sink(const Result& result, unsigned most, bool is_aligned) : Sink(result, Planned(result, most, is_aligned)) {}

Sink::Sink(const Result& result, const Planned& planned)
    : reader_(planned.plan.reader(planned.source, planned.columns, planned.width)),
      writer_(planned.plan.writer(planned.output, planned.columns, planned.width)),
      batch_(planned.plan.axes(planned.plan.group_in_order(result.batch))),
      rows_(planned.plan.axes(planned.plan.group_in_order(result.rows))),
      columns_(planned.plan.axes(planned.columns)),
      row_count_(result.rows_per_batch != 0 ? Index(result.rows_per_batch) : rows_.count()),
      column_count_(result.columns_per_batch != 0 ? Index(result.columns_per_batch) : columns_.count()),
      has_tail_(!planned.is_aligned && planned.width > 1) {
  if (result.rows_per_batch != 0) rows_per_batch_.emplace(result.rows_per_batch);
  if (result.columns_per_batch != 0) columns_per_batch_.emplace(result.columns_per_batch);
}

Offsets Sink::row(const Index& batch, const Index& row) const {
  if (rows_per_batch_) return rows_.offsets(batch * *rows_per_batch_ + row);
  return columns_per_batch_ ? rows_.offsets(row) : batch_.offsets(batch) + rows_.offsets(row);
}

void Sink::store(const Offsets& at, const AnyVec& sums) const {
  std::vector<AnyVec> loaded;
  loaded.reserve(reader_.leaf_count());
  for (std::size_t leaf = 0; leaf < reader_.leaf_count(); ++leaf) {
    loaded.push_back(reader_.is_placeholder(leaf) ? sums : reader_.load(leaf, at, sums.width()));
  }
  writer_.write(at, reader_.compute(loaded, sums.width()).back());
}

void Sink::write(const Offsets& row, const Index& batch, const Index& column, const AnyVec& sums) const {
  const auto at = [&](const Index& own) {
    return row + columns_.offsets(columns_per_batch_ ? batch * *columns_per_batch_ + own : own);
  };
  const unsigned piece = sums.width() >= width() ? width() : 1;
  for (unsigned first = 0; first < sums.width(); first += piece) {
    const AnyVec part = extract(sums, first, piece);
    const Index start = column + first;
    if_ (start + piece <= column_count_) {
      store(at(start), part);
    } else if (has_tail_ && piece > 1) {
      for (const Index each : range(start, column_count_).never_unroll()) store(at(each), part[each - start]);
    }
  }
}

void Sink::write(const Index& batch, const Index& row, const Index& column, const AnyVec& sums) const {
  if_ (row < row_count_) write(this->row(batch, row), batch, column, sums);
}

}  // namespace cubist::ops::product
