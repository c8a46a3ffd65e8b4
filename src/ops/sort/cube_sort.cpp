#include <cubist/ops/cube_sort.hpp>

#include "ops/scan/lanes.hpp"
#include "ops/sort/keys.hpp"
#include "support/fail.hpp"

namespace cubist::ops {

using namespace scanning;
using namespace sorting;

namespace {

/// Replaces each plane's count of each digit by how many items go before that plane's first of that digit.
void count_to_starts(const Slice<unsigned>& counters, unsigned bins) {
  const unsigned planes = cube_dim() / lanes();
  const unsigned per_unit = (bins + cube_dim() - 1) / cube_dim();
  const U32 first = unit_pos() * per_unit;
  const auto each_counter = [&](const auto& visit) {
    for (const U32 bin : range(per_unit)) {
      if_ (first + bin < bins) {
        for (const U32 plane : range(planes).unroll()) visit(counters[plane * bins + first + bin]);
      }
    }
  };
  U32 count = 0;
  each_counter([&](const U32& counter) { count += counter; });
  U32 start = cube_scan(count, 0, std::plus{}).before;
  each_counter([&](U32& counter) {
    const U32 own = counter;
    counter = start;
    start += own;
  });
}

}  // namespace

Ranked cube_rank(const std::vector<U32>& digits, unsigned bits) {
  if (bits < 1 || bits > digit_bits) fail("cube_rank: a digit has 1 to {} bits, not {}", digit_bits, bits);
  cube_item_pos(0, 1);  // Checks the cube's size.
  const unsigned bins = 1U << bits;
  const unsigned counter_count = cube_dim() / lanes() * bins;
  const Slice<unsigned> counters = shared<unsigned>(counter_count);
  sync_cube();  // An earlier trip of a loop may still be reading.
  spread(counter_count, [&](const U32& i) { counters[i] = 0; });
  sync_cube();

  const U32 own_counters = own_plane() * bins;
  // Until the counters are known, one register holds both an item's counter and its place in its plane.
  constexpr unsigned half = 16;
  std::vector<U32> places;
  for (const U32& digit : digits) {
    const LaneSet peers = LaneSet::matching(digit, bits);
    const U32 which = own_counters + (digit & (bins - 1));
    U32& counter = counters[which];
    const U32 earlier = counter;
    const U32 before = peers.count_before();
    const U32 after = earlier + peers.count();
    sync_lanes();
    if_ (before == 0) counter = after;
    sync_lanes();
    places.push_back((which << half) + earlier + before);
  }
  sync_cube();
  count_to_starts(counters, bins);
  sync_cube();
  for (U32& place : places) place = place % (1U << half) + counters[place >> half];
  return {places, counters.slice(0, bins)};
}

void detail::sort_items(Values& keys, Values& values, Direction direction, unsigned bits) {
  if (!values.empty() && values.size() != keys.size()) {
    fail("cube_sort: a unit has {} keys and {} values", keys.size(), values.size());
  }
  if (keys.empty()) return;
  const auto items = static_cast<unsigned>(keys.size());
  bits = std::min(bits, KeyOrder{keys.front().type()}.digits() * digit_bits);
  const unsigned passes = (bits + digit_bits - 1) / digit_bits;
  if (passes == 0) return;

  std::vector<std::pair<Values*, Slice<AnyVec>>> moved;
  for (Values* part : {&keys, &values}) {
    if (!part->empty()) moved.emplace_back(part, shared(part->front().type(), std::int64_t{items} * cube_dim(), 1));
  }
  for (const U32 shift : range(0U, bits, digit_bits).never_unroll()) {
    std::vector<U32> digits;
    for (const AnyVec& key : keys) {
      const Any whole = radix_key(key[0], direction);
      digits.push_back(digit_of(bits % digit_bits == 0 ? whole : whole & ((std::uint64_t{1} << bits) - 1), shift));
    }
    const Ranked ranked = cube_rank(digits, std::min(bits, digit_bits));
    for (const auto& [part, staged] : moved) {
      for (unsigned i = 0; i < items; ++i) staged[ranked.places[i]] = (*part)[i];
    }
    sync_cube();
    for (const auto& [part, staged] : moved) {
      for (unsigned i = 0; i < items; ++i) (*part)[i] = staged[cube_item_pos(i, items)];
    }
  }
}

}  // namespace cubist::ops
