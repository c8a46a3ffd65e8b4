// Stable radix sorts of the items that a cube's units hold, for use in any kernel. Items are in the order of
// `cube_item_pos`, and every unit of the cube must reach each call.
#pragma once

#include <cubist/ops/cube_scan.hpp>

namespace cubist::ops {

/// NaN counts as greater than any number, and -0 as equal to +0.
enum class Direction : std::uint8_t { Ascending, Descending };

/// An unsigned integer that is less for a key that sorts earlier: a u64 for a key of 8 bytes, and else a u32 with no
/// more bits than the key.
Any radix_key(const Any& key, Direction direction = Direction::Ascending);

struct Ranked {
  std::vector<U32> places;       ///< Where each of the unit's items goes.
  Slice<const unsigned> starts;  ///< For each digit, how many of the cube's items have a lesser one.
};

/// One pass of a radix sort, on digits of 1 to 8 `bits`. Equal digits keep their order.
Ranked cube_rank(const std::vector<U32>& digits, unsigned bits = 8);

namespace detail {

/// Sorts the keys, and moves the values with them unless there are none.
void sort_items(Values& keys, Values& values, Direction direction, unsigned bits);

}  // namespace detail

/// Sorts the keys, and moves each value with its key. Only the low `bits` bits of a `radix_key` count, so a small
/// number saves passes over unsigned keys that are known to be small.
template <class K, class V>
void cube_sort(std::vector<Val<K>>& keys, std::vector<Val<V>>& values, Direction direction = Direction::Ascending,
               unsigned bits = 64) {
  detail::Values any_keys(keys.begin(), keys.end());
  detail::Values any_values(values.begin(), values.end());
  detail::sort_items(any_keys, any_values, direction, bits);
  for (std::size_t i = 0; i < keys.size(); ++i) keys[i] = detail::restored<Val<K>>(any_keys.data() + i);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = detail::restored<Val<V>>(any_values.data() + i);
}

template <class K>
void cube_sort(std::vector<Val<K>>& keys, Direction direction = Direction::Ascending, unsigned bits = 64) {
  std::vector<U32> none;
  cube_sort(keys, none, direction, bits);
}

}  // namespace cubist::ops
