// Scans, compaction and histograms over the units of a cube, for use in any kernel. Every unit of the cube must reach
// each call.
#pragma once

#include <cubist/lang/slice.hpp>
#include <cubist/ops/cube_reduce.hpp>

namespace cubist::ops {

template <class T>
struct Scanned {
  T before;   ///< Of the earlier units; the identity in the first.
  T through;  ///< Of those and this one.
  T total;    ///< Of all.
};

namespace detail {

Scanned<Values> scan_units(const Values& values, const Values& identity,
                           const std::function<Values(const Values&, const Values&)>& combine, unsigned spacing);

}  // namespace detail

/// Combines the units' values in order. `T` and `combine` are as for `cube_reduce`. With a `spacing`, units that are
/// that far apart scan on their own, as the columns of a cube of that width.
template <class T, class Combine>
Scanned<T> cube_scan(const T& value, const std::type_identity_t<T>& identity, const Combine& combine,
                     unsigned spacing = 1) {
  const auto untyped = [&](const detail::Values& a, const detail::Values& b) {
    const T first = detail::restored<T>(a.data());
    const T second = detail::restored<T>(b.data());
    return detail::flattened<T>(combine(first, second));
  };
  const detail::Values values = detail::flattened(value);
  const Scanned<detail::Values> result = detail::scan_units(values, detail::flattened(identity), untyped, spacing);
  return {detail::restored<T>(result.before.data()), detail::restored<T>(result.through.data()),
          detail::restored<T>(result.total.data())};
}

/// Where each unit holds `items` items of a tile, the position in the tile of its `item`th. Each plane has a run of the
/// tile, and its lanes take turns, so that they read memory together. The cube must be whole planes, or one unit.
U32 cube_item_pos(unsigned item, unsigned items);

struct Compacted {
  std::vector<U32> places;  ///< For each of the unit's items, how many are kept before it.
  U32 count;                ///< How many the cube keeps.
};

/// Numbers the items that are kept, in the order of `cube_item_pos`.
Compacted cube_compact(const std::vector<Bool>& keep);

/// Counters in shared memory.
class CubeHistogram {
public:
  /// They start at 0.
  explicit CubeHistogram(unsigned bins);

  /// Counts one in a bin, unless that is `bins` or more. Any of the units may call it.
  void add(const U32& bin) const;
  /// Waits for the cube, and gives the counts.
  Slice<const unsigned> counts() const;
  /// Waits for the cube, and adds the counts to integers that other cubes may add to as well.
  void add_to(const Slice<Any>& totals) const;

private:
  unsigned bins_;
  Slice<unsigned> counts_;
};

}  // namespace cubist::ops
