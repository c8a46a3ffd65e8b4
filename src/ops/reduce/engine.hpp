// Reduces over any set of axes. Each stage is one launch, which reduces one axis or cuts it down to a few parts.
#pragma once

#include "ops/common.hpp"
#include "ops/reduce/reducer.hpp"

namespace cubist::ops::reduction {

/// The shape with an extent of 1 for each of the axes.
Dims collapsed(Dims shape, AxisSet axes);

/// Writes each of the reducer's results to one of `outs`, which have the `collapsed` shape. The first of the `inputs`
/// has the elements, of which there must be some, and a second has their indices.
void run(const Queue& queue, const Reducer& reducer, std::span<const Expression> inputs, AxisSet axes,
         std::span<const AnyTensor> outs);

}  // namespace cubist::ops::reduction
