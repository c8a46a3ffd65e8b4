// Reading all of an expression, a span to a cube.
#pragma once

#include "ops/plan.hpp"

namespace cubist::ops::scanning {

/// `Reader::load` where the condition holds, and zeros elsewhere. Nothing waits for the loads, so many can be under
/// way.
std::vector<AnyVec> load_if(const Reader& in, const Offsets& offsets, const Bool& condition);

/// How the elements are shared among cubes. A span has fewer than 2^32, and is whole vectors and whole tiles.
struct Spans {
  Spans() = default;
  /// At most about `per_processor` spans for each of a GPU's processors, of `shortest` elements or more.
  Spans(const Device& device, std::int64_t elements, unsigned per_processor, std::int64_t shortest = 0);

  Grid grid() const { return {count, units}; }

  std::int64_t count = 0;
  std::int64_t size = 0;
  unsigned units = 1;
};

/// The widest vectors, up to `most`, that do not cross from one run of the group's last axis to the next.
unsigned stream_width(const Plan& plan, const Group& all, unsigned most);

/// Calls `visit` for the cube's span, in no order, with vectors of the reader's width or of 1.
void each_vector(const Reader& in, const Axes& all, const Index& span, const std::function<void(const AnyVec&)>& visit);

}  // namespace cubist::ops::scanning
