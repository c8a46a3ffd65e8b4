#pragma once

#include <cubist/tiles.hpp>

#include "ops/matmul/problem.hpp"

namespace cubist::ops::product {

/// Takes accumulators to a sink. Each plane passes 16 rows at a time through its own shared memory, so that its lanes
/// store neighbouring vectors.
class Outlet {
public:
  /// For the cube's first `planes` planes, whose accumulators have `columns` columns.
  Outlet(DType type, unsigned planes, unsigned columns)
      : columns_(chunk_columns(columns)),
        memory_(shared(type, std::int64_t{planes} * rows * columns_, Alignment{32})) {}

  static std::size_t bytes(DType type, unsigned planes, unsigned columns) {
    return element_bytes(type) * planes * rows * chunk_columns(columns);
  }
  /// The sink for it.
  static Sink sink(const Result& result) {
    return {result, std::clamp<unsigned>(16 / element_bytes(result.out->type()), 1, 8), true};
  }

  /// The whole plane stores its sums, whose corner is at (row, column).
  void write(const Sink& out, const Index& slot, const Index& row, const Index& column, const Matrix& sums) const;

private:
  static constexpr unsigned rows = 16;
  static unsigned chunk_columns(unsigned columns) { return std::min(columns, 64U); }

  U32 position(const U32& row, const U32& column) const;

  unsigned columns_;
  Slice<Any> memory_;
};

}  // namespace cubist::ops::product
