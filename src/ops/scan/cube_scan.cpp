#include <cubist/ops/cube_scan.hpp>

#include <cubist/lang/atomic.hpp>

#include "ops/reduce/values.hpp"
#include "ops/scan/lanes.hpp"
#include "support/fail.hpp"

namespace cubist::ops {

using namespace scanning;
using reduction::assign;
using reduction::choose;
using reduction::generate;

namespace detail {

Scanned<Values> scan_units(const Values& values, const Values& identity,
                           const std::function<Values(const Values&, const Values&)>& combine, unsigned spacing) {
  const unsigned units = cube_dim();
  if (spacing == 0 || units % spacing != 0) {
    fail("cube_scan: a spacing of {} does not divide the cube's {} units", spacing, units);
  }
  const std::size_t count = values.size();
  const Values empty = generate(count, [&](std::size_t i) {
    AnyVec wide = values[i];
    wide = identity[i].width() == wide.width() ? identity[i] : splat(identity[i][0], wide.width());
    return wide;
  });
  if (spacing == units) return {empty, values, values};

  // A group is a plane if that holds whole rows of the cube, and else one row.
  const unsigned group_units = lanes() % spacing == 0 ? lanes() : spacing;
  const U32 member = unit_pos() % group_units;
  Values through = values;
  Values before = empty;
  const auto from_below = [&](unsigned distance) {
    return generate(count, [&](std::size_t i) { return plane_shuffle_up(through[i], distance); });
  };
  for (unsigned distance = spacing; distance < std::min(group_units, units); distance *= 2) {
    const Values joined = combine(from_below(distance), through);
    assign(through, choose(member >= distance, joined, through));
  }
  if (spacing < group_units) {
    const Values shifted = from_below(spacing);
    assign(before, choose(member >= spacing, shifted, empty));
  }
  const U32 column = unit_pos() % spacing;
  if (units <= group_units) {
    const U32 last = units - spacing + column;
    return {before, through, generate(count, [&](std::size_t i) { return plane_shuffle(through[i], last); })};
  }

  const unsigned groups = (units + group_units - 1) / group_units;
  const U32 group = unit_pos() / group_units;
  std::vector<Slice<AnyVec>> totals;
  for (const AnyVec& value : values) totals.push_back(shared(value.type(), groups * spacing, value.width()));
  sync_cube();  // An earlier trip of a loop may still be reading.
  if_ ((member >= group_units - spacing) | (unit_pos() >= units - spacing)) {
    for (std::size_t i = 0; i < count; ++i) totals[i][group * spacing + column] = through[i];
  }
  sync_cube();
  const auto total_of = [&](const U32& other) {
    return generate(count, [&](std::size_t i) { return AnyVec(totals[i][other * spacing + column]); });
  };
  Values total = total_of(0);
  Values earlier = empty;
  for (const U32 other : range(1U, groups)) {
    assign(earlier, choose(other == group, total, earlier));
    assign(total, combine(total, total_of(other)));
  }
  return {combine(earlier, before), combine(earlier, through), total};
}

}  // namespace detail

U32 cube_item_pos(unsigned item, unsigned items) {
  if (cube_dim() % lanes() != 0) fail("a cube of {} units is not whole planes of {}", cube_dim(), lanes());
  const U32 first = own_plane() * (lanes() * items);
  return first + own_lane() + item * lanes();
}

Compacted cube_compact(const std::vector<Bool>& keep) {
  cube_item_pos(0, 1);  // Checks the cube's size.
  Compacted result;
  for (const Bool& kept : keep) {
    const LaneSet keepers(kept);
    result.places.push_back(result.count + keepers.count_before());
    result.count += keepers.count();
  }
  const unsigned planes = cube_dim() / lanes();
  if (planes == 1) return result;

  const Slice<unsigned> counts = shared<unsigned>(planes);
  sync_cube();
  if_ (own_lane() == 0) counts[own_plane()] = result.count;
  sync_cube();
  U32 earlier = 0;
  result.count = 0;
  for (const U32 plane : range(planes)) {
    earlier = select(plane == own_plane(), result.count, earlier);
    result.count += counts[plane];
  }
  for (U32& place : result.places) place += earlier;
  return result;
}

CubeHistogram::CubeHistogram(unsigned bins) : bins_(bins), counts_(shared<unsigned>(bins)) {
  sync_cube();
  spread(bins, [&](const U32& bin) { counts_[bin] = 0; });
  sync_cube();
}

void CubeHistogram::add(const U32& bin) const {
  if_ (bin < bins_) {
    if (cube_dim() == 1) {
      counts_[bin] += 1;
    } else {
      atomic_add(counts_, bin, 1, Order::Relaxed, Scope::Cube);
    }
  }
}

Slice<const unsigned> CubeHistogram::counts() const {
  sync_cube();
  return counts_;
}

void CubeHistogram::add_to(const Slice<Any>& totals) const {
  sync_cube();
  spread(bins_, [&](const U32& bin) {
    const U32 count = counts_[bin];
    if_ (count != 0) atomic_add(totals, bin, cast(count, totals.type()));
  });
}

}  // namespace cubist::ops
