// Keeping the elements that a mask chooses. docs/library/compact.md is the guide.
#pragma once

#include <cubist/ops/tensors.hpp>

namespace cubist::ops {

// A mask chooses where it is not zero, and may be an expression such as `x > 0`, which is fused.

/// The chosen values, in row-major order, along one axis. The two broadcast together. It waits, to learn the length.
AnyTensor compact(const Queue& queue, const Expression& values, const Expression& mask);
template <Input X>
Tensor<ElementOf<X>> compact(const Queue& queue, const X& values, const Expression& mask) {
  return typed<ElementOf<X>>(compact(queue, static_cast<const Expression&>(values), mask));
}
/// The same without waiting. It writes as many as fit from the start of `out`, which has one axis, and leaves the rest
/// of that alone. `count`, a tensor of one integer, gets how many were chosen.
void compact(const Queue& queue, const Expression& values, const Expression& mask, const AnyTensor& out,
             const AnyTensor& count);

/// The coordinates of each chosen element, as [count, rank]. It waits, to learn the count.
Tensor<std::int64_t> nonzero(const Queue& queue, const Expression& mask);
/// The same without waiting, into [any number, rank] integers.
void nonzero(const Queue& queue, const Expression& mask, const AnyTensor& out, const AnyTensor& count);

}  // namespace cubist::ops
