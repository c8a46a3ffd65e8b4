// Where a product's sums go: through its epilogue, to a tensor whose axes are sorted into batch, rows and columns.
#pragma once

#include "ops/plan.hpp"

namespace cubist::ops::product {

/// It refers to the expression and the tensor, which must outlive it.
struct Result {
  const Expression* epilogue;  ///< Over an `Expression::placeholder`.
  const AnyTensor* out;
  AxisSet batch = 0, rows = 0, columns = 0;
  /// For a convolution in groups, whose batch is a part of its rows or of its columns: how many each matrix has.
  std::int64_t rows_per_batch = 0, columns_per_batch = 0;

  Result transposed() const { return {epilogue, out, batch, columns, rows, columns_per_batch, rows_per_batch}; }
  /// The output's stride along the last of these axes that has several elements, or 0.
  std::int64_t stride(AxisSet axes) const;
};

/// A `Result` as a kernel's argument.
class Sink {
public:
  /// Vectors have at most `most` components, and with `is_aligned` each is one aligned access.
  Sink(const Result& result, unsigned most, bool is_aligned);

  unsigned width() const { return writer_.width(); }
  DType type() const { return writer_.type(); }
  const Index& rows() const { return row_count_; }
  const Index& columns() const { return column_count_; }

  /// Where a row starts.
  Offsets row(const Index& batch, const Index& row) const;
  /// Stores neighbouring sums of one row, or those of them that exist. Their number is a power of two, and `column` is
  /// a multiple of it.
  void write(const Offsets& row, const Index& batch, const Index& column, const AnyVec& sums) const;
  /// The same, if the row exists.
  void write(const Index& batch, const Index& row, const Index& column, const AnyVec& sums) const;

  template <class Visit>
  void for_each_field(Visit visit) const {
    visit(reader_);
    visit(writer_);
    visit(batch_);
    visit(rows_);
    visit(columns_);
    visit(row_count_);
    visit(column_count_);
    visit(rows_per_batch_);
    visit(columns_per_batch_);
    visit(has_tail_);
  }

private:
  struct Planned;
  Sink(const Result& result, const Planned& planned);

  void store(const Offsets& at, const AnyVec& sums) const;

  Reader reader_;
  Writer writer_;
  Axes batch_, rows_, columns_;
  Index row_count_, column_count_;
  std::optional<Index> rows_per_batch_, columns_per_batch_;
  bool has_tail_;
};

}  // namespace cubist::ops::product
