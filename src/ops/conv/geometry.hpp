// What the kernels of a convolution share.
#pragma once

#include <cubist/ops/conv.hpp>

#include "ops/matmul/problem.hpp"

namespace cubist::ops::product {

/// One spatial axis.
struct Slide {
  std::int64_t size, taps, stride, padding, dilation;

  std::int64_t span() const { return (taps - 1) * dilation + 1; }
  std::int64_t results() const { return (size + 2 * padding - span()) / stride + 1; }
};
using Slides = InlineVector<Slide, max_windows>;

/// An input's elements, with a line for each window and a step of depth for each tap. It has no channels yet.
Factor windows_of(const AnyTensor& input, const Slides& slides, bool is_bounded);

/// The result's axes, but for its channels.
constexpr AxisSet pixel_axes = all_axes & ~2U;

/// For one filter on each channel. The input's channels are last in memory.
void convolve_depthwise(const Queue& queue, const AnyTensor& input, const AnyTensor& weights, const Slides& slides,
                        const Result& result);

}  // namespace cubist::ops::product
