// Counting elements into bins. docs/library/compact.md is the guide.
#pragma once

#include <cubist/ops/tensors.hpp>

namespace cubist::ops {

// Elements outside the bins are not counted. `out` has one axis, with an integer of 32 or 64 bits for each bin.

/// How often each integer from 0 up to `bins` occurs.
Tensor<std::int64_t> bincount(const Queue& queue, const Expression& input, std::int64_t bins);
void bincount(const Queue& queue, const Expression& input, const AnyTensor& out);

/// Counts real numbers in bins of equal width from `low` to `high`. The last bin includes `high`.
Tensor<std::int64_t> histogram(const Queue& queue, const Expression& input, double low, double high, std::int64_t bins);
void histogram(const Queue& queue, const Expression& input, double low, double high, const AnyTensor& out);

}  // namespace cubist::ops
