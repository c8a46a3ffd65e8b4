// The running softmax of the kernels that use matrix units.
#pragma once

#include <cubist/lang/matrix.hpp>

#include "ops/attention/problem.hpp"

namespace cubist::ops::attending {

/// Of the rows of one plane of 32 lanes. Each four lanes share a row, and each lane is in two rows of every 16.
class RunningSoftmax {
public:
  /// `row(n)` is the plane's row `n`. All of them see the keys before `common_limit`.
  RunningSoftmax(const Problem& problem, const U32& batch, const I32& key_count, const I32& common_limit, unsigned rows,
                 const std::function<Row(const U32&)>& row);

  /// The weights for the dot products with the keys from `first_key` on.
  Matrix weigh(const Matrix& products, const I32& first_key);
  /// Sums of the weights before those, in the same measure as those.
  Matrix rescaled(const Matrix& sums) const;

  /// A lane's part of a row's result.
  struct Result {
    const Row& row;
    F32 peak, total;
    /// Calls `write(column, values, may_overhang)` with the sums times a factor.
    std::function<void(const F32& factor, const std::function<void(const U32&, const Vec<float>&, bool)>& write)>
        columns;
  };
  /// Calls `use` for each of the lane's rows that exists.
  void finish(const Matrix& sums, const std::function<void(const Result&)>& use) const;

private:
  const Problem& problem_;
  U32 batch_;
  I32 key_count_, common_limit_;
  std::vector<Row> rows_;
  /// A component for each of the lane's rows. The totals are of this lane's columns alone.
  Vec<float> peaks_, totals_, decays_;
};

}  // namespace cubist::ops::attending
