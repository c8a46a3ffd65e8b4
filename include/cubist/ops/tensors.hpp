// Making, copying and joining tensors. docs/library/tensors.md is the guide.
#pragma once

#include <iosfwd>

#include <cubist/ops/elementwise.hpp>

namespace cubist::ops {

/// A contiguous tensor whose contents are unspecified.
AnyTensor empty(const Queue& queue, DType type, const Dims& shape);
template <ElementType T>
Tensor<T> empty(const Queue& queue, const Dims& shape) {
  return empty(queue, dtype_of<T>, shape).template as<T>();
}

/// The same with an input's type and shape, but its axes lie in memory in the order of those of the input's largest
/// tensor, unless that is broadcast. Evaluating the input into it needs no transposition.
AnyTensor empty_like(const Queue& queue, const Expression& input);

/// A contiguous tensor with no bit set.
AnyTensor zeros(const Queue& queue, DType type, const Dims& shape);
template <ElementType T>
Tensor<T> zeros(const Queue& queue, const Dims& shape) {
  return zeros(queue, dtype_of<T>, shape).template as<T>();
}

/// Sets each element to a number, or to an input that is broadcast. An integer must fit the type.
void fill(const Queue& queue, const Term& value, const AnyTensor& out);
AnyTensor full(const Queue& queue, DType type, const Dims& shape, const Term& value);
template <ElementType T>
Tensor<T> full(const Queue& queue, const Dims& shape, const Term& value) {
  return full(queue, dtype_of<T>, shape, value).template as<T>();
}

/// Lazily, each element's coordinate along one axis.
Expression coordinate(DType type, const Dims& shape, std::int64_t axis);
template <ElementType T>
Lazy<T> coordinate(const Dims& shape, std::int64_t axis) {
  return Lazy<T>(coordinate(dtype_of<T>, shape, axis));
}

/// `first + i * step` for each `i` below `count`.
AnyTensor arange(const Queue& queue, DType type, std::int64_t count, const Term& first = 0, const Term& step = 1);
template <ElementType T>
Tensor<T> arange(const Queue& queue, std::int64_t count, const Term& first = 0, const Term& step = 1) {
  return arange(queue, dtype_of<T>, count, first, step).template as<T>();
}

/// Sets the diagonal of the last two axes to 1, and the rest to 0.
void identity(const Queue& queue, const AnyTensor& out);
AnyTensor identity(const Queue& queue, DType type, std::int64_t size);
template <ElementType T>
Tensor<T> identity(const Queue& queue, std::int64_t size) {
  return identity(queue, dtype_of<T>, size).template as<T>();
}

/// Joins inputs along an axis, outside which their shapes are the same. They are cast to the type of `out`, or else to
/// the one in which they meet.
void concatenate(const Queue& queue, std::span<const Expression> parts, std::int64_t axis, const AnyTensor& out);
AnyTensor concatenate(const Queue& queue, std::span<const Expression> parts, std::int64_t axis);
inline void concatenate(const Queue& queue, std::initializer_list<Expression> parts, std::int64_t axis,
                        const AnyTensor& out) {
  concatenate(queue, std::span(parts), axis, out);
}
inline AnyTensor concatenate(const Queue& queue, std::initializer_list<Expression> parts, std::int64_t axis) {
  return concatenate(queue, std::span(parts), axis);
}
template <Input X>
Tensor<ElementOf<X>> concatenate(const Queue& queue, const std::vector<X>& parts, std::int64_t axis) {
  const std::vector<Expression> each(parts.begin(), parts.end());
  return typed<ElementOf<X>>(concatenate(queue, std::span(each), axis));
}
template <ElementType T>
Tensor<T> concatenate(const Queue& queue, std::initializer_list<Tensor<T>> parts, std::int64_t axis) {
  return concatenate(queue, std::vector(parts), axis);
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

/// Waits, and shows the type, the shape and the values. Of over 1000 values, it shows three at each end of each axis.
std::string to_string(const Queue& queue, const AnyTensor& tensor);

}  // namespace cubist::ops

namespace cubist {

/// `ops::to_string`, after the work on any queue that writes the tensor.
std::ostream& operator<<(std::ostream& stream, const AnyTensor& tensor);

}  // namespace cubist
