// One pooling, as its kernels see it. Every axis has windows, which are of one element where it is not pooled, so that
// the order of the axes in memory is the only difference between channels first and channels last.
#pragma once

#include "ops/common.hpp"
#include "ops/inline_vector.hpp"

namespace cubist::ops::pooling {

enum class Kind : std::uint8_t { Max, Average, AverageWithPadding };

struct Windows {
  std::int64_t in = 1, out = 1;  ///< The extents.
  std::int64_t window = 1, stride = 1, padding = 0, dilation = 1;
  /// Adaptive windows that differ in length. `window` is then about their length.
  bool is_uneven = false;
  std::int64_t in_step = 0, out_step = 0;  ///< The tensors' strides.

  std::int64_t span() const { return (window - 1) * dilation + 1; }
  bool is_plain() const { return window == 1 && stride == 1 && padding == 0 && !is_uneven; }
  bool windows_overlap() const { return window > 1 && stride < span() && out > 1; }
  /// Whether the last window passes the end of the padding.
  bool overhangs() const { return (out - 1) * stride + span() > in + 2 * padding; }
  bool leaves_input() const { return padding > 0 || overhangs(); }
};

using AllWindows = InlineVector<Windows, Dims::max_rank>;

struct Problem {
  /// `each` has an entry for each of the tensors' axes. Neither tensor is empty.
  Problem(Kind how, const AnyTensor& from, const AnyTensor& to, const AllWindows& each);

  const Windows& last() const { return axes[axes.size() - 1]; }
  /// Whether each pooled axis has one result.
  bool is_global() const {
    return std::ranges::all_of(axes, [](const Windows& axis) { return axis.is_plain() || axis.out == 1; });
  }
  /// The elements of a window.
  std::int64_t taps() const;
  /// What divides the offset and the outer strides of a tensor whose last axis is contiguous, and is otherwise 1.
  std::int64_t input_alignment() const;
  std::int64_t output_alignment() const;
  /// The elements of the last axis that a unit takes as one vector, if that axis is not pooled. A CPU gets 1 where it
  /// does better with a lane for each element.
  unsigned channel_width(const Device& device) const;

  Kind kind;
  const AnyTensor& input;
  const AnyTensor& output;
  /// In the order of the input's memory, with plain neighbours merged. There is at least one.
  AllWindows axes;
};

/// The arithmetic of a kind, in a kernel.
class Combiner {
public:
  Combiner(Kind kind, DType input);

  DType type() const { return type_; }
  Any identity() const;
  AnyVec operator()(const AnyVec& a, const AnyVec& b) const;

private:
  Kind kind_;
  DType type_;
};

/// The units of a CPU's cube that has a lane for each result along the last axis.
inline unsigned lanes_for(const Windows& last) {
  return last.out <= 8 ? 8 : ceil_div(last.out, 16) % 2 == 0 || last.out > 128 ? 32 : 16;
}

/// Whether the windows are small and even enough to be comptime.
bool suits_tiles(const Problem& problem);
/// Each unit computes a tile of results, unrolled, and loads what their windows share once.
void pool_in_tiles(const Queue& queue, const Problem& problem);
/// For any windows: a unit, or a team of them, loops over each.
void pool_in_loops(const Queue& queue, const Problem& problem);

}  // namespace cubist::ops::pooling
