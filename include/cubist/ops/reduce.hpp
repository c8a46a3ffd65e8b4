// Reductions over any axes. docs/library/reduce.md is the guide.
#pragma once

#include <cubist/ops/expression.hpp>

namespace cubist::ops {

/// The axes to reduce: one, or a list such as `{0, 2}`, or `every_axis`. Negative ones count from the end.
class ReducedAxes {
public:
  struct Every {};

  ReducedAxes(Every) {}
  template <std::integral T>
  ReducedAxes(T axis) : list_(Dims{axis}) {}
  ReducedAxes(std::initializer_list<Dims::Entry> axes) : list_(Dims(axes)) {}
  ReducedAxes(const Dims& axes) : list_(axes) {}

  /// Nothing for every axis.
  const std::optional<Dims>& list() const { return list_; }

private:
  std::optional<Dims> list_;
};

inline constexpr ReducedAxes::Every every_axis;

struct ReduceOptions {
  /// Whether the result has an extent of 1 for each reduced axis, so that it broadcasts against the input.
  bool keep_dims = false;
  /// A variance divides by the count less this. 1 gives the unbiased estimate from a sample.
  double correction = 0;
};

enum class Reduction : std::uint8_t { Sum, Product, Mean, Variance, Min, Max, MaxAbs, ArgMin, ArgMax };

/// The type of a new result.
constexpr DType reduced_type(Reduction reduction, DType type) {
  using enum Reduction;
  const bool is_minifloat = type >= DType::E4M3 && type <= DType::E2M1;
  if (reduction == ArgMin || reduction == ArgMax) return DType::I64;
  if (reduction == MaxAbs && type >= DType::I8 && type <= DType::I64) {
    return static_cast<DType>(static_cast<int>(type) + static_cast<int>(DType::U8) - static_cast<int>(DType::I8));
  }
  if (reduction == Min || reduction == Max || reduction == MaxAbs) return type;
  if (is_minifloat) return DType::F32;
  if (reduction == Mean || reduction == Variance || type > DType::U64) return fractional_type(type);
  return is_unsigned(type) ? DType::U64 : DType::I64;
}

/// A reduction that is chosen at run time, as a new tensor.
AnyTensor reduce(const Queue& queue, Reduction reduction, const Expression& input, const ReducedAxes& axes = every_axis,
                 const ReduceOptions& options = {});
/// The same, cast to the type of `out`, which may have the reduced axes with an extent of 1, or lack them.
void reduce(const Queue& queue, Reduction reduction, const Expression& input, const ReducedAxes& axes,
            const ReduceOptions& options, const AnyTensor& out);

namespace impl {
template <Reduction R>
constexpr DType reduced_type_of(DType type) {
  return reduced_type(R, type);
}
}  // namespace impl

#define CUBIST_REDUCTION(name, kind)                                                                             \
  template <Input X, class T = Ruled<impl::reduced_type_of<Reduction::kind>, ElementOf<X>>>                      \
  Tensor<T> name(const Queue& queue, const X& input, const ReducedAxes& axes = every_axis,                       \
                 const ReduceOptions& options = {}) {                                                            \
    return typed<T>(reduce(queue, Reduction::kind, input, axes, options));                                       \
  }                                                                                                              \
  inline void name(const Queue& queue, const Expression& input, const ReducedAxes& axes, const AnyTensor& out) { \
    reduce(queue, Reduction::kind, input, axes, {}, out);                                                        \
  }
CUBIST_REDUCTION(sum, Sum)
CUBIST_REDUCTION(product, Product)
CUBIST_REDUCTION(mean, Mean)
CUBIST_REDUCTION(variance, Variance)
CUBIST_REDUCTION(min, Min)
CUBIST_REDUCTION(max, Max)
CUBIST_REDUCTION(max_abs, MaxAbs)
CUBIST_REDUCTION(argmin, ArgMin)
CUBIST_REDUCTION(argmax, ArgMax)
#undef CUBIST_REDUCTION

inline void variance(const Queue& queue, const Expression& input, const ReducedAxes& axes, const ReduceOptions& options,
                     const AnyTensor& out) {
  reduce(queue, Reduction::Variance, input, axes, options, out);
}

/// An associative and commutative operator, and the value that changes nothing under it: `{function, 0}`. The function
/// runs in a kernel, on the input's `computed_type`. A lambda that captures nothing may take its arguments as `auto`.
struct Reducing {
  using Combine = AnyVec (*)(const AnyVec&, const AnyVec&);

  template <ElementType T>
  Reducing(Combine function, T neutral) : combine(function), identity(cast(neutral, dtype_of<T>)) {}

  Combine combine;
  Any identity;
};

/// Reduces with an operator of your own. A new result has the input's type.
AnyTensor reduce(const Queue& queue, const Reducing& reducing, const Expression& input,
                 const ReducedAxes& axes = every_axis, const ReduceOptions& options = {});
template <Input X>
Tensor<ElementOf<X>> reduce(const Queue& queue, const Reducing& reducing, const X& input,
                            const ReducedAxes& axes = every_axis, const ReduceOptions& options = {}) {
  return typed<ElementOf<X>>(reduce(queue, reducing, static_cast<const Expression&>(input), axes, options));
}
void reduce(const Queue& queue, const Reducing& reducing, const Expression& input, const ReducedAxes& axes,
            const AnyTensor& out);

}  // namespace cubist::ops
