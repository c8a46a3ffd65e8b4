// Making, copying and joining tensors. docs/library/tensors.md is the guide.
#pragma once

#include <cubist/ops/expression.hpp>

namespace cubist::ops {

/// A contiguous tensor whose contents are unspecified.
AnyTensor empty(const Queue& queue, DType type, const Dims& shape);
template <ElementType T>
Tensor<T> empty(const Queue& queue, const Dims& shape) {
  return empty(queue, dtype_of<T>, shape).template as<T>();
}

/// A contiguous tensor with no bit set.
AnyTensor zeros(const Queue& queue, DType type, const Dims& shape);
template <ElementType T>
Tensor<T> zeros(const Queue& queue, const Dims& shape) {
  return zeros(queue, dtype_of<T>, shape).template as<T>();
}

/// A contiguous tensor with the elements of a range, in row-major order. Throws an Error unless they fill the shape.
template <class Range>
Tensor<cubist::detail::ElementOf<Range>> upload(const Queue& queue, const Range& values, const Dims& shape) {
  auto tensor = empty<cubist::detail::ElementOf<Range>>(queue, shape);
  queue.write(tensor.buffer(), values);
  return tensor;
}

/// The input itself if it is a contiguous tensor, and otherwise `evaluate` of it.
AnyTensor contiguous(const Queue& queue, const Expression& input);
template <Input X>
Tensor<ElementOf<X>> contiguous(const Queue& queue, const X& input) {
  return typed<ElementOf<X>>(contiguous(queue, static_cast<const Expression&>(input)));
}

/// Waits, and returns the elements in row-major order.
template <Input X>
  requires ElementType<ElementOf<X>>
std::vector<ElementOf<X>> read(const Queue& queue, const X& input) {
  const auto dense = contiguous(queue, input);
  return queue.read(dense.buffer().slice(dense.size() == 0 ? 0 : dense.offset(), dense.size()));
}

}  // namespace cubist::ops
