// The first step of a top-k. Each cube takes a part of a row, and passes on the k keys of it that sort first, with
// equals in their order. What is left is a shorter sort.
#include "ops/scan/lanes.hpp"
#include "ops/sort/task.hpp"

namespace cubist::ops::sorting {
namespace {

using namespace scanning;

constexpr unsigned select_items = 8;
/// A part is long enough for a cube to be worth starting, and short enough to stay in a cache between its passes.
constexpr std::int64_t gpu_part = 8192;
constexpr std::int64_t cpu_part = 65536;
/// How many keys a unit that works alone keeps at most.
constexpr std::int64_t list_size = 8192;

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
        const Bool counts = (positions[i] < part.count) & ((top >> digit_bits) == found.prefix);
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

/// Keys that may be among the first k, in their order, in the memory of one unit.
class Candidates {
public:
  Candidates(KeyOrder order, const U32& k)
      : order_(order), k_(k), keys_(local(order.wide_type(), list_size + cpu_width)) {}

  const U32& count() const { return count_; }
  U32 position(const U32& i) const { return positions_[i]; }

  /// Adds the keys from `first` on. Only vectors may have come before.
  void add(const AnyVec& keys, const U32& first) {
    const auto counting = tabulate(keys.width(), [](unsigned i) { return U32(i); });
    vectorized(keys_, keys.width())[count_ / keys.width()] = keys;
    vectorized(positions_, keys.width())[count_ / keys.width()] = concat(counting) + first;
    count_ += keys.width();
  }

  /// Adds those that might displace one that `prune` kept. Soon, few vectors have any.
  void offer(const AnyVec& keys, const U32& first) {
    if_ (least(keys) < bound_) {
      for (unsigned i = 0; i < keys.width(); ++i) put(keys[i], first + i, keys[i] < bound_);
    }
  }

  /// Keeps k. It finds their bound bit by bit, by counting in vectors.
  void prune() {
    const Any zero = cast(0, keys_.type());
    vectorized(keys_.slice(count_), cpu_width)[0] = splat(~zero, cpu_width);
    bound_ = zero;
    U32 below = 0;
    Any bit = (zero + 1) << (order_.digits() * digit_bits - 1);
    while_ ((bit != 0) & (below != k_)) {
      AnyVec counts = splat(zero, cpu_width);
      for (const U32 i : range((count_ + (cpu_width - 1)) / cpu_width)) {
        counts += cast(vectorized(keys_, cpu_width)[i] < (bound_ | bit), zero.type());
      }
      const U32 count = cast<unsigned>(vector_sum(counts));
      bound_ = select(count <= k_, bound_ | bit, bound_);
      below = select(count <= k_, count, below);
      bit >>= 1;
    }
    const U32 end = count_;
    count_ = 0;
    for (const U32 i : range(end)) {
      const Any key = keys_[i];
      const Bool takes_tie = (key == bound_) & (below < k_);
      below += cast<unsigned>(takes_tie);
      put(key, position(i), (key < bound_) | takes_tie);
    }
  }

private:
  static Any least(const AnyVec& values) {
    const unsigned half = values.width() / 2;
    if (half == 0) return values[0];
    const AnyVec low = extract(values, 0, half);
    return least(min(low, extract(values, half, half)));
  }

  void put(const Any& key, const U32& position, const Bool& keep) {
    keys_[count_] = key;
    positions_[count_] = position;
    count_ += cast<unsigned>(keep);
  }

  KeyOrder order_;
  U32 k_;
  Slice<Any> keys_;
  Slice<unsigned> positions_ = local<unsigned>(list_size + cpu_width);
  U32 count_;
  Any bound_ = cast(0, keys_.type());
};

/// In a cube of one unit, which lists up to `limit` candidates before it prunes them.
void select_by_pruning(const Strided& task, Index parts, U32 k, U32 limit) {
  const auto no_bounds_checks = unchecked();
  const Part part(task, parts);
  if_ (part.number >= task.rows.count()) return;
  const auto keys_at = [&](const U32& i, unsigned width) { return task.ordered(part.row, part.first + i, width); };
  Candidates list(task.order, k);
  U32 next = min(part.count, limit);
  for (const U32 i : range(0U, next / cpu_width * cpu_width, cpu_width)) list.add(keys_at(i, cpu_width), i);
  for (const U32 i : range(list.count(), next)) list.add(keys_at(i, 1), i);
  while_ (true) {
    list.prune();
    if_ (next == part.count) break;
    while_ ((next + cpu_width <= part.count) & (list.count() + cpu_width <= limit)) {
      list.offer(keys_at(next, cpu_width), next);
      next += cpu_width;
    }
    while_ ((next < part.count) & (part.count - next < cpu_width) & (list.count() < limit)) {
      list.offer(keys_at(next, 1), next);
      ++next;
    }
  }
  for (const U32 i : range(k)) task.move(part.row, part.first + list.position(i), part.in_row * k + i);
}

}  // namespace

bool try_selection(const Task& task) {
  const Device& device = task.queue.device();
  const std::int64_t length = task.length();
  const std::int64_t k = task.kept();
  const bool in_cubes = ranks_in_cubes(device);
  const bool keeps_a_list = !is_gpu_shaped(device) && 2 * k <= list_size;
  if (length < (keeps_a_list ? 2 : 4) * k || length <= (in_cubes ? 256 : 32) || k >> 26 != 0) return false;

  const std::int64_t processors = device.properties().processors;
  std::int64_t parts = std::max<std::int64_t>(length / std::max(is_gpu_shaped(device) ? gpu_part : cpu_part, 8 * k), 1);
  // The longer a list has been kept, the fewer keys get into it.
  if (keeps_a_list) parts = std::min(parts, std::max(ceil_div(2 * processors, task.rows()), (length >> 30) + 1));
  // A few cubes would take longer over a large k than the whole device takes to sort.
  if (in_cubes && length / parts > 16 * gpu_part && 4 * task.rows() * parts < processors) return false;

  const AnyTensor keys = task.packed(task.keys.type(), parts * k);
  const AnyTensor values = task.packed(task.value_type(), parts * k);
  const Strided step = strided({task.queue, task.order, task.axis, task.keys, task.values, keys, values});
  if (keeps_a_list) {
    const std::int64_t limit = std::clamp<std::int64_t>(4 * k, 256, list_size);
    launch<select_by_pruning>(task.queue, grid_of(device, task.rows() * parts, 1), step, parts, k, limit);
  } else {
    const std::int64_t plane = device.properties().plane_size;
    const std::int64_t units = !in_cubes ? 1 : length <= 32 * plane ? plane : 8 * plane;
    launch<select_by_digits>(task.queue, grid_of(device, task.rows() * parts, units), step, parts, k);
  }
  run({task.queue, task.order, task.axis, keys, values, task.out_keys, task.out_values});
  return true;
}

}  // namespace cubist::ops::sorting
