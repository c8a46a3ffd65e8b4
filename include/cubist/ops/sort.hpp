// Stable sorts along an axis, and the greatest or least few. docs/library/sort.md is the guide.
#pragma once

#include <cubist/ops/cube_sort.hpp>
#include <cubist/ops/tensors.hpp>

namespace cubist::ops {

/// The axis of a sort. A plain number converts to one, and sorts in ascending order.
struct SortAxis {
  constexpr SortAxis(std::int64_t number = -1, Direction order = Direction::Ascending)
      : axis(number), direction(order) {}

  std::int64_t axis;
  Direction direction;
};
constexpr SortAxis descending(std::int64_t axis = -1) { return {axis, Direction::Descending}; }

template <class K, class V>
struct Pairs {
  Tensor<K> keys;
  Tensor<V> values;
};

/// Elements, and where along the axis each came from.
template <class T>
struct Indexed {
  Tensor<T> values;
  Tensor<std::int64_t> indices;
};

// Outputs may overlap inputs, but not each other. Those of indices may have any integer type that holds them.

void sort(const Queue& queue, const AnyTensor& keys, SortAxis along, const AnyTensor& out);
template <class T>
Tensor<T> sort(const Queue& queue, const Tensor<T>& keys, SortAxis along = {}) {
  const AnyTensor out = empty(queue, keys.type(), keys.shape());
  ops::sort(queue, keys, along, out);
  return typed<T>(out);
}

/// The indices that would sort each row.
void argsort(const Queue& queue, const AnyTensor& keys, SortAxis along, const AnyTensor& out);
Tensor<std::int64_t> argsort(const Queue& queue, const AnyTensor& keys, SortAxis along = {});

/// Both of those at once.
void sort_indexed(const Queue& queue, const AnyTensor& keys, SortAxis along, const AnyTensor& out,
                  const AnyTensor& out_indices);
template <class T>
Indexed<T> sort_indexed(const Queue& queue, const Tensor<T>& keys, SortAxis along = {}) {
  const Indexed<T> out{typed<T>(empty(queue, keys.type(), keys.shape())), empty<std::int64_t>(queue, keys.shape())};
  sort_indexed(queue, keys, along, out.values, out.indices);
  return out;
}

/// Moves each value with its key. The values have any type, and broadcast to the keys' shape.
void sort_pairs(const Queue& queue, const AnyTensor& keys, const AnyTensor& values, SortAxis along,
                const AnyTensor& out_keys, const AnyTensor& out_values);
template <class K, class V>
Pairs<K, V> sort_pairs(const Queue& queue, const Tensor<K>& keys, const Tensor<V>& values, SortAxis along = {}) {
  const Pairs<K, V> out{typed<K>(empty(queue, keys.type(), keys.shape())),
                        typed<V>(empty(queue, values.type(), keys.shape()))};
  sort_pairs(queue, keys, values, along, out.keys, out.values);
  return out;
}

// The first `k` of each row in a descending sort, and in an ascending one.
#define CUBIST_FIRST_K(name)                                                                                     \
  void name(const Queue& queue, const AnyTensor& input, std::int64_t k, std::int64_t axis, const AnyTensor& out, \
            const AnyTensor& out_indices);                                                                       \
  Indexed<any_t> name(const Queue& queue, const AnyTensor& input, std::int64_t k, std::int64_t axis = -1);       \
  template <ElementType T>                                                                                       \
  Indexed<T> name(const Queue& queue, const Tensor<T>& input, std::int64_t k, std::int64_t axis = -1) {          \
    const Indexed<any_t> out = name(queue, AnyTensor(input), k, axis);                                           \
    return {out.values.as<T>(), out.indices};                                                                    \
  }
CUBIST_FIRST_K(top_k)
CUBIST_FIRST_K(bottom_k)
#undef CUBIST_FIRST_K

}  // namespace cubist::ops
