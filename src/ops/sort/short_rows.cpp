// Sorts of rows that fit in a cube. They work out where each key goes, and then move it and its value once.
#include "ops/scan/lanes.hpp"
#include "ops/sort/task.hpp"

namespace cubist::ops::sorting {
namespace {

using namespace scanning;

/// Up to this length, comparing each key of a row with each other is the fastest way.
constexpr std::int64_t tiny_row = 64;
constexpr unsigned tiny_row_units = 256;
constexpr unsigned most_short_items = 16;
constexpr unsigned most_short_planes = 16;
/// The keys that a cube of one unit can sort within its core's caches.
constexpr unsigned cpu_row = 16384;

/// A key's place is how many come before it. The cube has a row for each y, and a key for each x.
void sort_tiny_rows(const Strided& task) {
  const auto no_bounds_checks = unchecked();
  const unsigned width = cube_dim(Axis::X);
  const U32 index = unit_pos(Axis::X);
  const Index number = cube_pos() * cube_dim(Axis::Y) + unit_pos(Axis::Y);
  const Offsets row = task.rows.offsets(number);
  const Bool exists = (number < task.rows.count()) & (index < task.length);

  // The padding is the greatest key, and comes last among equals.
  Any key = ~cast(0, task.order.wide_type());
  if_ (exists) key = task.order(task.keys[row, index]);
  // With its index below it, a short key has no equal. A CPU compares signed numbers sooner.
  const bool is_unique = task.order.digits() < 4;
  const Any top_bit = (cast(1, key.type()) << (8 * element_bytes(key.type()) - 1));
  const Any own =
      cast((is_unique ? key << digit_bits | index : key) ^ top_bit, key.type() == DType::U64 ? DType::I64 : DType::I32);
  const U32 first = unit_pos(Axis::Y) * width;
  const Slice<Any> keys = shared(own.type(), cube_dim());
  const auto count = [&](const std::function<Bool(const Any&, unsigned)>& counts) {
    U32 sum = 0;
    for (unsigned i = 0; i < width; ++i) sum += cast<unsigned>(counts(keys[first + i], i));
    return sum;
  };
  const auto count_equals = [&] {
    return count([&](const Any& other, unsigned i) { return (other == own) & (i < index); });
  };
  keys[unit_pos()] = own;
  const Slice<unsigned> claims = shared<unsigned>(cube_dim());
  const bool expects_no_ties = !is_unique && width > 16;
  if (expects_no_ties) claims[unit_pos()] = 0;
  sync_cube();
  U32 place = count([&](const Any& other, unsigned /*i*/) { return other < own; });
  if (expects_no_ties) {
    if_ (exists) atomic_add(claims, first + place, 1, Order::Relaxed, Scope::Cube);
    sync_cube();
    if_ (claims[first + place] > 1) place += count_equals();
  } else if (!is_unique) {
    place += count_equals();
  }
  if_ (exists & (place < task.kept)) task.move(row, index, place);
}

void sort_short_rows(const Strided& task, unsigned items) {
  const auto no_bounds_checks = unchecked();
  if_ (cube_pos() >= task.rows.count()) return;
  const Offsets row = task.rows.offsets(cube_pos());
  std::vector<Any> keys;
  std::vector<U32> indices;
  for (unsigned i = 0; i < items; ++i) {
    indices.push_back(cube_item_pos(i, items));
    keys.push_back(task.keys[row, min(indices[i], task.length - 1)]);
  }
  std::vector<Any> ordered;
  for (unsigned i = 0; i < items; ++i) {
    const Any key = task.order(keys[i]);
    ordered.push_back(select(indices[i] < task.length, key, ~cast(0, key.type())));
  }
  cube_sort(ordered, indices, Direction::Ascending, task.order.digits() * digit_bits);

  // Every load comes before any branch, so that they wait together.
  std::vector<Any> values;
  for (unsigned i = 0; i < items; ++i) {
    const Index index = min(indices[i], task.length - 1);
    if (task.out_keys) keys[i] = task.keys[row, index];
    if (task.out_values) values.push_back(task.value(row, index));
  }
  for (unsigned i = 0; i < items; ++i) {
    const U32 place = cube_item_pos(i, items);
    if_ (place < task.kept) {
      if (task.out_keys) (*task.out_keys)[row, place] = keys[i];
      if (task.out_values) (*task.out_values)[row, place] = values[i];
    }
  }
}

/// A radix sort in a cube of one unit. It counts every digit at once, and skips those in which no keys differ.
void sort_row_alone(const Strided& task) {
  const auto no_bounds_checks = unchecked();
  if_ (cube_pos() >= task.rows.count()) return;
  const Offsets row = task.rows.offsets(cube_pos());
  const U32 length = cast<unsigned>(task.length);
  const unsigned digits = task.order.digits();
  const Slice<Any> keys = local(task.order.wide_type(), cpu_row);
  const U32 whole = length / cpu_width * cpu_width;
  for (const U32 i : range(0U, whole, cpu_width)) {
    vectorized(keys, cpu_width)[i / cpu_width] = task.ordered(row, i, cpu_width);
  }
  for (const U32 i : range(whole, length)) keys[i] = task.ordered(row, i, 1)[0];

  const Slice<unsigned> next = local<unsigned>(radix * digits);
  for (Vec<unsigned>& counters : vectorized(next, radix / 4)) counters = splat<unsigned>(0, radix / 4);
  const Slice<std::uint16_t> indices = local<std::uint16_t>(2 * cpu_row);
  Any differences = cast(0, keys.type());
  const Any first_key = keys[0];
  in_batches(length, [&](const U32& first, unsigned size) {
    const auto batch = tabulate(size, [&](unsigned i) { return keys[first + i]; });
    for (unsigned i = 0; i < size; ++i) {
      differences |= batch[i] ^ first_key;
      indices[first + i] = cast<std::uint16_t>(first + i);
      for (unsigned d = 0; d < digits; ++d) next[digit_of(batch[i], d * digit_bits) * digits + d] += 1;
    }
  });
  Vec<unsigned> start = splat<unsigned>(0, digits);
  for (Vec<unsigned>& counters : vectorized(next, digits)) {
    const Vec<unsigned> counts = counters;
    counters = start;
    start += counts;
  }

  // Only the indices move, from one half of their array to the other.
  U32 from = 0;
  for (const U32 d : range(digits).never_unroll()) {
    if_ (digit_of(differences, d * digit_bits) == 0) continue;
    in_batches(length, [&](const U32& first, unsigned size) {
      std::vector<U16> batch;
      std::vector<U32> places;
      for (unsigned i = 0; i < size; ++i) {
        batch.push_back(indices[from + first + i]);
        places.push_back(digit_of(keys[batch[i]], d * digit_bits));
      }
      for (U32& place : places) place = next[place * digits + d]++;
      for (unsigned i = 0; i < size; ++i) indices[cpu_row - from + places[i]] = batch[i];
    });
    from = cpu_row - from;
  }
  for (const Index place : range(task.kept)) task.move(row, cast<Index>(indices[from + place]), place);
}

}  // namespace

bool try_short_rows(const Task& task) {
  const Device& device = task.queue.device();
  const std::int64_t length = task.length();
  if (length <= tiny_row) {
    const unsigned width = std::max(std::bit_ceil(static_cast<unsigned>(length)), 4U);
    const unsigned height = tiny_row_units / width;
    launch<sort_tiny_rows>(task.queue, grid_of(device, ceil_div(task.rows(), height), {width, height}), strided(task));
    return true;
  }
  if (!is_gpu_shaped(device) && length <= cpu_row) {
    launch<sort_row_alone>(task.queue, grid_of(device, task.rows(), 1), strided(task));
    return true;
  }
  if (!ranks_in_cubes(device)) return false;

  const std::size_t bytes = element_bytes(task.order.wide_type()) + sizeof(unsigned);
  const unsigned plane = device.properties().plane_size;
  const unsigned most_units = std::min(most_short_planes * plane, device.properties().max_units);
  // Few rows take more units for each, to be done sooner.
  const bool is_idle = task.rows() < device.properties().processors;
  for (unsigned units = plane; units <= most_units; units *= 2) {
    for (const unsigned items : {4U, 8U, 12U, most_short_items}) {
      if (length > std::int64_t{units} * items || items_that_fit(device, units, bytes, items) < items) continue;
      if (is_idle && items > 4 && units < most_units / 2) break;
      launch<sort_short_rows>(task.queue, grid_of(device, task.rows(), units), strided(task), items);
      return true;
    }
  }
  return false;
}

}  // namespace cubist::ops::sorting
