// What gathers and scatters share: how indices are laid over a tensor, and checked.
#pragma once

#include "ops/common.hpp"

namespace cubist::ops {

/// A tensor with one axis that indices choose along.
struct Indexed {
  /// For `gather` and `scatter`.
  static Indexed by_elements(std::string_view op, const AnyTensor& x, std::int64_t axis, const Expression& indices);
  /// For `take` and `put`.
  static Indexed by_slices(std::string_view op, const AnyTensor& x, std::int64_t axis, const AnyTensor& indices);

  /// The last index that is inside the axis, which must not be empty.
  Any bound() const;
  /// The axis's stride, in a signed type.
  Any step() const;
  /// The greatest power of two up to 64 that divides that stride.
  unsigned step_alignment() const { return 1U << std::countr_zero(static_cast<std::uint64_t>(stride) | 64); }

  const AnyTensor& tensor;
  /// They broadcast to `shape`.
  Expression indices;
  /// Of the result; and the strides of the tensor's elements at index 0.
  Dims shape, strides;
  /// The result's axes that stand for the indexed one.
  AxisSet along;
  std::int64_t extent, stride;
};

/// Whether each index is from 0 to `Indexed::bound`.
Vec<bool> is_inside(const AnyVec& indices, const Any& bound);

}  // namespace cubist::ops
