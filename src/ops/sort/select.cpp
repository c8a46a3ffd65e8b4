// The first step of a top-k. Each cube takes a part of a row, and passes on the k keys of it that sort first, with
// equals in their order. What is left is a shorter sort.
#include "ops/scan/lanes.hpp"
#include "ops/sort/task.hpp"

namespace cubist::ops::sorting {
namespace {

using namespace scanning;

constexpr unsigned select_items = 8;
/// A part is long enough for a cube to be worth starting, and short enough to stay in a cache between its passes.
constexpr unsigned gpu_part = 8192;
constexpr std::int64_t cpu_part = 65536;
/// Up to this k, one unit keeps a sorted list.
constexpr unsigned longest_list = 128;

/// A cube's part of a row. They differ in length by one at most.
struct Part {
  Part(const Strided& task, const Index& parts)
      : number(cube_pos() / parts), in_row(cube_pos() - number * parts), row(task.rows.offsets(number)) {
    const Index shortest = task.length / parts;
    const Index longer = task.length - shortest * parts;
    first = in_row * shortest + min(in_row, longer);
    count = cast<unsigned>(shortest) + cast<unsigned>(in_row < longer);
  }

  Index number, in_row;
  Offsets row;
  Index first;
  U32 count;
};

/// The keys whose bits from `shift` up are less than `prefix`, and the first `ties` of those that equal it.
struct Threshold {
  Any prefix;
  U32 shift;
  U32 ties;
};

/// Calls `visit` with the ordered keys of each tile of the part, and with their positions in it.
void each_tile(const Strided& task, const Part& part,
               const std::function<void(const std::vector<Any>&, const std::vector<U32>&)>& visit) {
  const unsigned items = cube_dim() == 1 ? 1 : select_items;
  for (const U32 tile : range(0U, part.count, items * cube_dim())) {
    std::vector<U32> positions;
    std::vector<Any> keys;
    for (unsigned i = 0; i < items; ++i) {
      positions.push_back(tile + cube_item_pos(i, items));
      keys.push_back(task.order(task.keys[part.row, part.first + min(positions[i], part.count - 1)]));
    }
    visit(keys, positions);
  }
}

/// Finds the kth key digit by digit from the top, and stops once all that share its digits so far are wanted.
Threshold find_threshold(const Strided& task, const Part& part, const U32& k) {
  Threshold found{cast(0, task.order.wide_type()), task.order.digits() * digit_bits, k};
  const unsigned per_unit = (radix + cube_dim() - 1) / cube_dim();
  const Slice<unsigned> chosen = shared<unsigned>(3);
  while_ (true) {
    found.shift -= digit_bits;
    const CubeHistogram histogram(radix);
    each_tile(task, part, [&](const std::vector<Any>& keys, const std::vector<U32>& positions) {
      for (std::size_t i = 0; i < keys.size(); ++i) {
        const Any top = keys[i] >> found.shift;
        const Bool counts = (positions[i] < part.count) & (top >> digit_bits == found.prefix);
        histogram.add(select(counts, digit_of(top, 0), radix));
      }
    });
    const Slice<const unsigned> counts = histogram.counts();
    const auto each_bin = [&](const std::function<void(const U32&)>& visit) {
      for (const U32 i : range(per_unit)) {
        if_ (unit_pos() * per_unit + i < radix) visit(unit_pos() * per_unit + i);
      }
    };
    U32 sum = 0;
    each_bin([&](const U32& bin) { sum += counts[bin]; });
    U32 before = cube_scan(sum, 0, std::plus{}).before;
    each_bin([&](const U32& bin) {
      const U32 count = counts[bin];
      if_ (found.ties - before - 1 < count) {
        chosen[0] = bin;
        chosen[1] = found.ties - before;
        chosen[2] = count;
      }
      before += count;
    });
    sync_cube();
    found.prefix = found.prefix << digit_bits | cast(chosen[0], found.prefix.type());
    found.ties = chosen[1];
    if_ ((found.shift == 0) | (found.ties == chosen[2])) break;
  }
  return found;
}

void select_by_digits(const Strided& task, Index parts, U32 k) {
  const auto no_bounds_checks = unchecked();
  const Part part(task, parts);
  if_ (part.number >= task.rows.count()) return;
  const Threshold threshold = find_threshold(task, part, k);

  // No key below the threshold equals one that is at it, so the two kinds may be listed apart.
  const Index first_place = part.in_row * k;
  U32 next_below = 0;
  U32 next_tie = k - threshold.ties;
  each_tile(task, part, [&](const std::vector<Any>& keys, const std::vector<U32>& positions) {
    for (const bool takes_ties : {false, true}) {
      U32& next = takes_ties ? next_tie : next_below;
      std::vector<Bool> wanted;
      for (std::size_t i = 0; i < keys.size(); ++i) {
        const Any top = keys[i] >> threshold.shift;
        wanted.push_back((positions[i] < part.count) & (takes_ties ? top == threshold.prefix : top < threshold.prefix));
      }
      const Compacted kept = cube_compact(wanted);
      for (std::size_t i = 0; i < keys.size(); ++i) {
        const U32 place = next + kept.places[i];
        if_ (wanted[i] & (place < k)) task.move(part.row, part.first + positions[i], first_place + place);
      }
      next += kept.count;
    }
  });
}

/// In a cube of one unit. Once the list is full, few vectors have a key that gets into it.
void select_by_insertion(const Strided& task, Index parts, U32 k, unsigned width) {
  const auto no_bounds_checks = unchecked();
  const Part part(task, parts);
  if_ (part.number >= task.rows.count()) return;
  const Slice<Any> keys = local(task.order.wide_type(), longest_list);
  const Slice<unsigned> positions = local<unsigned>(longest_list);
  const auto key_at = [&](const U32& position) { return task.order(task.keys[part.row, part.first + position]); };
  const auto insert = [&](const U32& position, U32 place) {
    const Any key = key_at(position);
    while_ (place > 0) {
      if_ (keys[place - 1] <= key) break;
      keys[place] = keys[place - 1];
      positions[place] = positions[place - 1];
      --place;
    }
    keys[place] = key;
    positions[place] = position;
  };
  const auto offer = [&](const U32& first, const U32& end) {
    for (const U32 position : range(first, end).never_unroll()) {
      if_ (key_at(position) < keys[k - 1]) insert(position, k - 1);
    }
  };

  for (const U32 position : range(k)) insert(position, position);
  const U32 whole = part.count - (part.count - k) % width;
  for (const U32 first : range(k, whole, width)) {
    const AnyVec next = task.order(load_run(task.keys.data, task.keys.position(part.row, part.first + first), width));
    const std::function<Any(const AnyVec&)> least_of = [&](const AnyVec& values) -> Any {
      const unsigned half = values.width() / 2;
      if (half == 0) return values[0];
      const AnyVec low = extract(values, 0, half);
      return least_of(min(low, extract(values, half, half)));
    };
    if_ (least_of(next) < keys[k - 1]) offer(first, first + width);
  }
  offer(whole, part.count);
  for (const U32 place : range(k)) task.move(part.row, part.first + positions[place], part.in_row * k + place);
}

}  // namespace

bool try_selection(const Task& task) {
  const Device& device = task.queue.device();
  const std::int64_t length = task.length();
  const std::int64_t k = task.kept();
  const bool in_cubes = ranks_in_cubes(device);
  if (length < 4 * k || (in_cubes && length <= 4 * tiny_row) || length <= 16 || k >> 26 != 0) return false;

  const std::int64_t processors = device.properties().processors;
  const std::int64_t shortest = std::max(device.properties().is_gpu || in_cubes ? gpu_part : cpu_part, 8 * k);
  std::int64_t parts = std::max<std::int64_t>(length / shortest, 1);
  const bool keeps_a_list = !is_gpu_shaped(device) && k <= longest_list && length >= k * k / 4;
  // The longer a list has been kept, the fewer keys get into it.
  if (keeps_a_list) parts = std::min(parts, std::max(ceil_div(4 * processors, task.rows()), (length >> 30) + 1));
  // A few cubes would take longer over a large k than the whole device takes to sort.
  if (in_cubes && length / parts > 16 * gpu_part && 4 * task.rows() * parts < processors) return false;

  const bool is_final = keeps_a_list && parts == 1;
  const auto candidates = [&](DType type) { return task.packed(type, parts * k); };
  const Task step = is_final ? task : Task{task.queue,
                                           task.order,
                                           task.axis,
                                           task.keys,
                                           task.values,
                                           candidates(task.keys.type()),
                                           candidates(task.value_type())};
  if (keeps_a_list) {
    const unsigned width = task.keys.strides()[task.axis] == 1 ? 16 : 1;
    launch<select_by_insertion>(task.queue, grid_of(device, task.rows() * parts, 1), strided(step), parts, k, width);
  } else {
    const unsigned plane = device.properties().plane_size;
    const unsigned units = !in_cubes ? 1 : length <= 32 * plane ? plane : 8 * plane;
    launch<select_by_digits>(task.queue, grid_of(device, task.rows() * parts, units), strided(step), parts, k);
  }
  if (!is_final)
    run({task.queue, task.order, task.axis, *step.out_keys, step.out_values, task.out_keys, task.out_values});
  return true;
}

}  // namespace cubist::ops::sorting
