// Running totals along an axis. docs/library/scan.md is the guide.
#pragma once

#include <cubist/ops/reduce.hpp>
#include <cubist/ops/tensors.hpp>

namespace cubist::ops {

/// The axis of a scan. A plain number converts to one, and makes an inclusive scan.
struct ScanAxis {
  constexpr ScanAxis(std::int64_t number) : axis(number) {}

  std::int64_t axis;
  bool is_exclusive = false;
};

/// Leaves each element out of its own total, so that a row starts with the identity.
constexpr ScanAxis exclusive(std::int64_t axis) {
  ScanAxis along = axis;
  along.is_exclusive = true;
  return along;
}

/// The type of running sums and products: that of a `sum`.
constexpr DType running_type(DType type) { return reduced_type(Reduction::Sum, type); }

// The input may be an expression, which is fused. `out` has its shape, any type, and may overlap it.
#define CUBIST_SCAN(name, ...)                                                                  \
  void name(const Queue& queue, const Expression& input, ScanAxis along, const AnyTensor& out); \
  AnyTensor name(const Queue& queue, const Expression& input, ScanAxis along);                  \
  template <Input X>                                                                            \
  Tensor<__VA_ARGS__> name(const Queue& queue, const X& input, ScanAxis along) {                \
    return typed<__VA_ARGS__>(name(queue, static_cast<const Expression&>(input), along));       \
  }
CUBIST_SCAN(cumsum, Ruled<running_type, ElementOf<X>>)
CUBIST_SCAN(cumprod, Ruled<running_type, ElementOf<X>>)
CUBIST_SCAN(cummin, ElementOf<X>)
CUBIST_SCAN(cummax, ElementOf<X>)
#undef CUBIST_SCAN

namespace impl {

using Combine = AnyVec (*)(const AnyVec&, const AnyVec&);
void scan(const Queue& queue, const Expression& input, ScanAxis along, Combine combine, const Any& identity,
          const AnyTensor& out);

template <class T, class Operator>
AnyVec combine_components(const AnyVec& a, const AnyVec& b) {
  const auto component = [](const AnyVec& vector, unsigned i) -> Val<T> {
    if constexpr (ElementType<T>) {
      return cast<T>(vector[i]);
    } else {
      return vector[i];
    }
  };
  std::vector<Any> results;
  for (unsigned i = 0; i < a.width(); ++i) {
    const Val<T> earlier = component(a, i);
    const Val<T> later = component(b, i);
    results.push_back(Val<T>(Operator{}(earlier, later)));
  }
  return concat(results);
}

}  // namespace impl

/// Scans with a lambda that captures nothing, and is associative. It takes the earlier value and the later one, as
/// device values of the input's `computed_type`, and `identity` must leave any value unchanged.
template <Input X, class Operator, ElementType Number>
void scan(const Queue& queue, const X& input, ScanAxis along, Operator /*combine*/, Number identity,
          const AnyTensor& out) {
  static_assert(std::is_empty_v<Operator>, "a scan's operator is a lambda that captures nothing");
  impl::scan(queue, input, along, impl::combine_components<Ruled<computed_type, ElementOf<X>>, Operator>,
             cast(identity, computed_type(input.type())), out);
}

template <Input X, class Operator, ElementType Number>
Tensor<ElementOf<X>> scan(const Queue& queue, const X& input, ScanAxis along, Operator combine, Number identity) {
  const AnyTensor out = empty(queue, input.type(), input.shape());
  scan(queue, input, along, combine, identity, out);
  return typed<ElementOf<X>>(out);
}

}  // namespace cubist::ops
