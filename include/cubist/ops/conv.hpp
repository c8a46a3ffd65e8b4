// Convolutions of one to three axes. docs/library/conv.md is the guide.
#pragma once

#include <cubist/ops/matmul.hpp>

namespace cubist::ops {

/// Each list has an entry for each spatial axis, or one for all.
struct ConvOptions {
  Dims stride{1};
  Dims padding{0};   ///< Zeros on both sides.
  Dims dilation{1};  ///< The step between a window's elements.
  /// The channels of the input and of the result fall into this many equal groups, each of which sees only its own.
  std::int64_t groups = 1;
  Epilogue epilogue{};
  bool allow_tf32 = false;  ///< As for `matmul`.
};

/// The shape of the result. Throws an Error, which shows both, unless they fit.
Dims conv_shape(const Dims& input, const Dims& weights, const ConvOptions& options = {});

/// Slides [filters, channels / groups, taps...] over [batch, channels, spatial axes...], without flipping the filters.
/// Types are as for `matmul`. A new result has its channels last in memory if the input has.
AnyTensor conv(const Queue& queue, const Expression& input, const Expression& weights, const ConvOptions& options = {});
/// The same, cast to the type of `out`, which may overlap anything that is read.
void conv(const Queue& queue, const Expression& input, const Expression& weights, const ConvOptions& options,
          const AnyTensor& out);

template <Input X, Input W>
auto conv(const Queue& queue, const X& input, const W& weights, const ConvOptions& options = {}) {
  return typed<Ruled<product_type, ElementOf<X>, ElementOf<W>>>(
      conv(queue, static_cast<const Expression&>(input), static_cast<const Expression&>(weights), options));
}

}  // namespace cubist::ops
