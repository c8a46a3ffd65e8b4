// What the tests of scans, sorts and compaction share.
#pragma once

#include <functional>

#include "ops/common.hpp"
#include "support.hpp"

namespace cubist::test {

/// Replaces each row along the axis by what `change` makes of it, which has `length` elements.
inline HostTensor with_rows(const HostTensor& in, std::size_t axis, std::int64_t length,
                            const std::function<std::vector<double>(std::vector<double>)>& change) {
  Dims shape = in.shape;
  shape[axis] = length;
  HostTensor out(shape);
  std::size_t inner = 1;
  for (std::size_t i = axis + 1; i < shape.size(); ++i) inner *= shape[i];
  std::vector<double> row(in.shape[axis]);
  for (std::size_t number = 0; number < in.size() / row.size(); ++number) {
    const double* from = in.values.data() + number / inner * row.size() * inner + number % inner;
    for (double& x : row) x = *std::exchange(from, from + inner);
    double* to = out.values.data() + number / inner * length * inner + number % inner;
    for (const double x : change(row)) *std::exchange(to, to + inner) = x;
  }
  return out;
}

}  // namespace cubist::test
