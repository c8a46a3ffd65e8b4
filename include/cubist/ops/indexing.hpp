// Reading and writing the elements that a tensor of indices names. docs/library/tensors.md is the guide.
//
// Indices are integers of any type. One that is negative or past the axis reads 0, and writes nothing.
#pragma once

#include <cubist/ops/expression.hpp>

namespace cubist::ops {

/// For axis 1 of three, the lazy `x[i, indices[i, j, k], k]`. The indices have the rank of `x`, and each of their other
/// extents is that of `x`, or 1.
Expression gather(const AnyTensor& x, std::int64_t axis, const Expression& indices);
/// For axis 1 of three, the lazy `x[i, indices[...], k]`: the axes of the indices stand in place of `axis`. Along axis
/// 0 of a matrix, this looks up embeddings.
Expression take(const AnyTensor& x, std::int64_t axis, const AnyTensor& indices);

template <ElementType T>
Lazy<T> gather(const Tensor<T>& x, std::int64_t axis, const Expression& indices) {
  return Lazy<T>(gather(AnyTensor(x), axis, indices));
}
template <ElementType T>
Lazy<T> take(const Tensor<T>& x, std::int64_t axis, const AnyTensor& indices) {
  return Lazy<T>(take(AnyTensor(x), axis, indices));
}

/// The same as new tensors.
template <class T>
Tensor<T> gather(const Queue& queue, const Tensor<T>& x, std::int64_t axis, const Expression& indices) {
  return evaluate(queue, gather(x, axis, indices));
}
template <class T>
Tensor<T> take(const Queue& queue, const Tensor<T>& x, std::int64_t axis, const AnyTensor& indices) {
  return evaluate(queue, take(x, axis, indices));
}

/// The same into `out`, which has the result's shape.
void gather(const Queue& queue, const AnyTensor& x, std::int64_t axis, const Expression& indices, const AnyTensor& out);
void take(const Queue& queue, const AnyTensor& x, std::int64_t axis, const AnyTensor& indices, const AnyTensor& out);

// These write where `gather` and `take` would read `out`, and leave the rest of it. The values are broadcast to the
// shape that those would give, and cast to the type of `out`.

/// Of values with the same place, any one is kept.
void scatter(const Queue& queue, const Expression& values, std::int64_t axis, const Expression& indices,
             const AnyTensor& out);
void put(const Queue& queue, const Expression& values, std::int64_t axis, const AnyTensor& indices,
         const AnyTensor& out);
/// Values with the same place are all added, on a GPU in any order.
void scatter_add(const Queue& queue, const Expression& values, std::int64_t axis, const Expression& indices,
                 const AnyTensor& out);
void put_add(const Queue& queue, const Expression& values, std::int64_t axis, const AnyTensor& indices,
             const AnyTensor& out);

}  // namespace cubist::ops
