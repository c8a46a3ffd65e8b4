#include "ops/matmul/factor.hpp"

#include <cstdlib>

#include "ops/reader.hpp"

namespace cubist::ops::product {

void Walk::push(const Leg& leg) {
  if (leg.extent == 1) return;
  count_ *= leg.extent;
  const Leg outer = last();
  if (size_ > 0 && outer.window < 0 && leg.window < 0 && outer.stride == leg.stride * leg.extent) {
    legs_[size_ - 1] = {outer.extent * leg.extent, leg.stride};
  } else {
    legs_[size_++] = leg;
  }
}

Along Factor::along() const {
  if (depth.is_contiguous() || lines.count() == 1) return Along::Depth;
  if (lines.is_contiguous()) return Along::Lines;
  return std::abs(lines.last().stride) < std::abs(depth.last().stride) ? Along::Lines : Along::Depth;
}

unsigned Factor::width(unsigned most, Fit fit) const {
  const Walk& run = walk(along());
  if (!run.is_contiguous()) return 1;
  std::uint64_t bits = most;
  if (fit == Fit::Whole || !run.is_plain()) bits |= run.last().extent;
  if (fit != Fit::Loose) {
    if (buffer.memory().address % 16 != 0) return 1;
    bits |= offset;
    for (const Walk* each : {&batch, &lines, &depth}) {
      for (const Leg& leg : each->legs().first(each->legs().size() - (each == &run ? 1 : 0))) bits |= leg.stride;
    }
  }
  return 1U << std::countr_zero(bits);
}

Place operator+(const Place& a, const Place& b) {
  Place sum{a.offset + b.offset, {}};
  sum.coordinates.reserve(a.coordinates.size());
  for (std::size_t i = 0; i < a.coordinates.size(); ++i) sum.coordinates.push_back(a.coordinates[i] + b.coordinates[i]);
  return sum;
}

Steps::Steps(const Walk& walk) : count_(walk.count()) {
  for (const Leg& leg : walk.legs()) {
    const bool is_first = legs_.empty();
    TracedLeg& traced = legs_.emplace_back();
    if (!is_first) traced.extent.emplace(leg.extent);
    if (leg.stride != 1) traced.stride.emplace(static_cast<std::uint64_t>(leg.stride));
    if (leg.window >= 0) traced.pace.emplace(static_cast<std::uint64_t>(leg.pace));
    traced.window = static_cast<std::int8_t>(leg.window);
  }
}

Place Steps::at(const Index& position, std::size_t windows) const {
  Place place{0, std::vector<Index>(windows)};
  Index rest = position;
  for (std::size_t axis = legs_.size(); axis-- > 0;) {
    const TracedLeg& leg = legs_[axis];
    const Index coordinate = leg.extent ? leg.extent->take_from(rest) : rest;
    place.offset += leg.stride ? coordinate * cast<Index>(*leg.stride) : coordinate;
    if (leg.pace) place.coordinates[static_cast<std::size_t>(leg.window)] += coordinate * cast<Index>(*leg.pace);
  }
  return place;
}

Source::Source(const Factor& factor, unsigned most, Fit fit)
    : data_(factor.buffer),
      offset_(static_cast<std::uint64_t>(factor.offset)),
      batch_(factor.batch),
      lines_(factor.lines),
      depth_(factor.depth),
      along_(factor.along()),
      width_(factor.width(most, fit)),
      is_aligned_(fit != Fit::Loose || (width_ > 1 && factor.width(most, Fit::Aligned) == width_)) {
  for (const Window& window : std::span(factor.windows).first(factor.window_count)) {
    windows_.emplace_back(static_cast<std::uint64_t>(window.first), window.extent);
  }
}

Place Source::matrix(const Index& batch) const {
  Place place = batch_.at(batch, windows_.size());
  place.offset += cast<Index>(offset_);
  for (std::size_t i = 0; i < windows_.size(); ++i) place.coordinates[i] += cast<Index>(windows_[i].first);
  return place;
}

Bool Source::holds(const Place& place) const {
  Bool inside = true;
  for (std::size_t i = 0; i < windows_.size(); ++i) inside &= place.coordinates[i] < windows_[i].extent;
  return inside;
}

AnyVec Source::load(const Place& place, unsigned width, const Bool& wanted) const {
  const auto no_bounds_checks = unchecked();
  AnyVec values = splat(cast(0, type()), width);
  if_ (wanted & holds(place)) {
    values = is_aligned_ ? vectorized(data_, width)[place.offset / width] : load_run(data_, place.offset, width);
  }
  return values;
}

AnyVec Source::run(const Place& rest, Along index, const Index& first, unsigned count) const {
  const unsigned piece = index == along_ ? std::min(width_, count) : 1;
  std::vector<AnyVec> pieces;
  pieces.reserve(count / piece);
  for (unsigned i = 0; i < count; i += piece) pieces.push_back(load(rest + step(index, first + i), piece));
  return concat(pieces);
}

AnyVec Source::clamped_run(const Place& rest, Along index, const Index& first, unsigned count) const {
  AnyVec values = splat(cast(0, type()), count);
  const Index& end = this->count(index);
  if_ (first + count <= end) {
    values = run(rest, index, first, count);
  } else {
    for (const U32 i : range(count).never_unroll()) values[i] = load(rest + step(index, min(first + i, end - 1)), 1)[0];
  }
  return values;
}

}  // namespace cubist::ops::product
