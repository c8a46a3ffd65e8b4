// The kernels that reduce along one axis.
#pragma once

#include "ops/reduce/lines.hpp"
#include "ops/reduce/reducer.hpp"

namespace cubist::ops::reduction {

/// One launch of a reduction.
struct Stage {
  Reducer reducer;
  bool lifts = true;      ///< Whether it reads elements, and not an earlier stage's states.
  bool finishes = true;   ///< Whether it writes results, and not states.
  bool in_order = false;  ///< Whether indices rise along a line.
  Index part_stride;      ///< Between the states of a line's parts.
};

using Writers = InlineVector<Writer, 3>;

/// A CPU's unit takes a strip of up to this many items at once, so that it reads long runs of memory.
inline constexpr unsigned most_strip = 256;

/// A tiling for one-unit cubes whose batch is above 1 is a strip.
void launch_stage(const Queue& queue, const Work& work, const Tiling& tiling, std::int64_t parts, const Stage& stage,
                  const Reader& in, const Writers& outs);

}  // namespace cubist::ops::reduction
