// The greatest or the mean of each window of a tensor's last axes. docs/library/pool.md is the guide.
#pragma once

#include <cubist/ops/expression.hpp>

namespace cubist::ops {

/// Windows over a tensor's last `window.size()` axes. Each other list has an entry for each of those, or one for all.
struct Pooling {
  Dims window;
  Dims stride{};    ///< The window, if empty.
  Dims padding{};   ///< On both sides. It takes no part in a maximum.
  Dims dilation{};  ///< The step between a window's elements.
  /// Keeps a last window that hangs over the end of the padding, unless it starts after the last element.
  bool ceil_mode = false;
  /// Whether padding counts as zeros in an average, or not at all.
  bool count_padding = true;
};

/// The shape of the result. Throws an Error unless the windows fit.
Dims pooled_shape(const Dims& shape, const Pooling& pooling);

// A new result has its axes in the memory order of the input's. A maximum is NaN if any element is.

AnyTensor max_pool(const Queue& queue, const Expression& input, const Pooling& pooling);
void max_pool(const Queue& queue, const Expression& input, const Pooling& pooling, const AnyTensor& out);
AnyTensor average_pool(const Queue& queue, const Expression& input, const Pooling& pooling);
void average_pool(const Queue& queue, const Expression& input, const Pooling& pooling, const AnyTensor& out);

// These give the last axes these extents. Of n elements and m results, result i takes those from floor(i n / m) up to
// ceil((i + 1) n / m). Extents of 1 are global pooling.

AnyTensor adaptive_max_pool(const Queue& queue, const Expression& input, const Dims& extents);
void adaptive_max_pool(const Queue& queue, const Expression& input, const Dims& extents, const AnyTensor& out);
AnyTensor adaptive_average_pool(const Queue& queue, const Expression& input, const Dims& extents);
void adaptive_average_pool(const Queue& queue, const Expression& input, const Dims& extents, const AnyTensor& out);

#define CUBIST_TYPED_POOL(name, Windows)                                                     \
  template <Input X>                                                                         \
  Tensor<ElementOf<X>> name(const Queue& queue, const X& input, const Windows& windows) {    \
    return typed<ElementOf<X>>(name(queue, static_cast<const Expression&>(input), windows)); \
  }
CUBIST_TYPED_POOL(max_pool, Pooling)
CUBIST_TYPED_POOL(average_pool, Pooling)
CUBIST_TYPED_POOL(adaptive_max_pool, Dims)
CUBIST_TYPED_POOL(adaptive_average_pool, Dims)
#undef CUBIST_TYPED_POOL

}  // namespace cubist::ops
