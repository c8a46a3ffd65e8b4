// A tile is pooled one axis at a time, from the innermost out, so that overlapping windows share loads and partial
// results. A position counts along an axis from the start of the tile's first window. One that is outside the input is
// moved to the nearest element, so no load is guarded.
#include <map>
#include <numeric>

#include "ops/divisor.hpp"
#include "ops/pool/problem.hpp"

namespace cubist::ops::pooling {
namespace {

constexpr std::int64_t most_taps = 64, most_span = 1024;

constexpr std::int64_t gpu_units = 128;
constexpr std::int64_t gpu_row_bytes = 32;          ///< The most that a tile advances along a pooled last axis.
constexpr std::int64_t tiles_per_processor = 1024;  ///< A GPU's tiles grow only while there are this many.
constexpr std::int64_t longest_tile = 8;
constexpr std::int64_t most_loads = 40;
constexpr std::int64_t gpu_most_results = 64;  ///< More would leave registers for too few units.
// What a tile must read to keep memory busy.
constexpr std::int64_t gpu_tile_bytes = 32;
constexpr std::int64_t cpu_tile_bytes = 512;

/// The comptime part of an axis.
struct Pattern {
  std::uint16_t window, stride, padding, dilation;
  std::uint16_t tile;
  std::uint16_t reach;  ///< Positions from `padding` up to this are inside the input, in every tile.
  std::uint8_t leaves_input, counts_vary;
  std::uint16_t is_ragged;  ///< The last tile may be partly outside the output.

  unsigned position(unsigned result, unsigned tap) const { return result * stride + tap * dilation; }
};

struct TileAxis {
  Pattern pattern;
  Index in, out;
  U64 in_step, out_step;  ///< In vectors.
  Divisor tiles;          ///< 1 for the outermost, which takes what the others leave.

  template <class Visit>
  void for_each_field(Visit visit) const {
    visit(std::bit_cast<std::array<std::uint64_t, 2>>(pattern));
    visit(std::tie(in, out, in_step, out_step, tiles));
  }
};

/// How the last axis is spread over a cube.
enum class Lanes : std::uint8_t {
  Tiles,    ///< Not at all: each unit has its own tile.
  Columns,  ///< A cube has one tile, with a unit for each result along the last axis.
  /// The same, over an input with no gaps. A unit reads on into the next row rather than stop at the end of its own,
  /// which keeps its loads in step with its neighbours'.
  DenseColumns,
};

struct Job {
  Kind kind;
  Lanes lanes;
  unsigned load_width;
  bool loads_step_by_one, stores_step_by_one;
  Slice<const Any> input;
  Slice<Any> output;
  Index in_first, out_first, tiles;
  InlineVector<TileAxis, Dims::max_rank> axes;
};

/// A result for each place of a tile's inner axes, in row-major order. Each is a vector along the last axis.
using Results = std::vector<AnyVec>;

class Tile {
public:
  Tile(const Job& job, Index number)
      : job_(job), combine_(job.kind, job.input.type()), last_(job.axes.size() - 1), origin_(job.axes.size()) {
    for (std::size_t axis = last_; axis > 0; --axis) origin_[axis] = job.axes[axis].tiles.take_from(number);
    origin_[0] = number;
    if (job.lanes != Lanes::Tiles) origin_[last_] = origin_[last_] * cube_dim() + unit_pos();
    for (std::size_t axis = 0; axis <= last_; ++axis) origin_[axis] *= job.axes[axis].pattern.tile;
  }

  Results pool(std::size_t axis, const Index& offset) const {
    if (axis == last_) return {pool_last(offset)};
    const Pattern& pattern = job_.axes[axis].pattern;
    std::map<unsigned, Results> slabs;
    const auto slab = [&](unsigned position) -> const Results& {
      if (slabs.contains(position)) return slabs.at(position);
      Results inner = pool(axis + 1, offset + nearest(axis, position) * cast<Index>(job_.axes[axis].in_step));
      // An element that a window already has cannot change its maximum.
      if (job_.kind != Kind::Max || pattern.dilation > 1) {
        for (AnyVec& values : inner) values = masked(axis, position, values);
      }
      return slabs.emplace(position, inner).first->second;
    };
    Results results;
    for (unsigned result = 0; result < pattern.tile; ++result) {
      for (std::size_t i = 0; i < slab(pattern.position(result, 0)).size(); ++i) {
        const AnyVec whole = over_window(pattern, [&](unsigned tap) { return slab(pattern.position(result, tap))[i]; });
        results.push_back(pattern.counts_vary ? whole * share(axis, result) : whole);
      }
    }
    return results;
  }

  void store(std::size_t axis, const Index& offset, std::span<const AnyVec> results) const {
    if (axis == last_) return store_last(offset, results[0]);
    const TileAxis& along = job_.axes[axis];
    const std::size_t each = results.size() / along.pattern.tile;
    for (unsigned result = 0; result < along.pattern.tile; ++result) {
      const Index at = origin_[axis] + result;
      if_ (result > 0 && along.pattern.is_ragged ? at < along.out : Bool(true)) {
        store(axis + 1, offset + at * cast<Index>(along.out_step), results.subspan(result * each, each));
      }
    }
  }

private:
  template <class Tap>
  AnyVec over_window(const Pattern& pattern, Tap tap) const {
    AnyVec whole = tap(0);
    for (unsigned i = 1; i < pattern.window; ++i) whole = combine_(whole, tap(i));
    return whole;
  }

  /// It wraps if it is in the leading padding.
  Index coordinate(std::size_t axis, int position) const {
    const Pattern& pattern = job_.axes[axis].pattern;
    return origin_[axis] * pattern.stride + (position - pattern.padding);
  }

  /// The coordinate of the nearest `count` elements that exist.
  Index nearest(std::size_t axis, int position, int count = 1) const {
    const TileAxis& along = job_.axes[axis];
    const Pattern& pattern = along.pattern;
    const bool is_spread = axis == last_ && job_.lanes != Lanes::Tiles;
    Index at = coordinate(axis, position);
    if (position < pattern.padding) at = select(origin_[axis] * pattern.stride < pattern.padding - position, 0, at);
    return position + count > pattern.reach || is_spread ? min(at, along.in - count) : at;
  }

  AnyVec masked(std::size_t axis, int position, const AnyVec& values) const {
    const Pattern& pattern = job_.axes[axis].pattern;
    if (!pattern.leaves_input || (position >= pattern.padding && position < pattern.reach)) return values;
    return select(coordinate(axis, position) < job_.axes[axis].in, values, combine_.identity());
  }

  /// One over the count of a window's elements along an axis.
  Any share(std::size_t axis, unsigned result) const {
    const TileAxis& along = job_.axes[axis];
    const int counted = job_.kind == Kind::AverageWithPadding ? along.pattern.padding : 0;
    U32 count = 0;
    for (unsigned tap = 0; tap < along.pattern.window; ++tap) {
      const int position = static_cast<int>(along.pattern.position(result, tap));
      const bool is_sure = position + counted >= along.pattern.padding && position < along.pattern.reach + counted;
      count += is_sure ? U32(1) : cast<unsigned>(coordinate(axis, position + counted) < along.in + 2 * counted);
    }
    return 1 / cast(count, combine_.type());
  }

  AnyVec load(const Index& offset, int position) const {
    const unsigned width = job_.load_width;
    if (job_.lanes == Lanes::DenseColumns) {
      const Index at = offset + coordinate(last_, position);
      Any value = cast(0, job_.input.type());
      if_ (at < job_.input.size()) value = job_.input[at];
      return value;
    }
    const Index steps = nearest(last_, position, static_cast<int>(width)) / width;
    const Index at = offset + (job_.loads_step_by_one ? steps : steps * cast<Index>(job_.axes[last_].in_step));
    return vectorized(job_.input, width)[at];
  }

  AnyVec pool_last(const Index& offset) const {
    const Pattern& pattern = job_.axes[last_].pattern;
    const int width = static_cast<int>(job_.load_width);
    std::map<int, AnyVec> loaded;
    const auto element = [&](int position) -> Any {
      const int component = (position + pattern.padding * (width - 1)) % width;
      const int start = position - component;
      if (!loaded.contains(start)) {
        loaded.emplace(start, masked(last_, start, cast(load(offset, start), combine_.type())));
      }
      return loaded.at(start)[component];
    };
    const auto each_result = [&](auto value) {
      std::vector<Any> values;
      values.reserve(pattern.tile);
      for (unsigned result = 0; result < pattern.tile; ++result) values.push_back(value(result));
      return concat(values);
    };
    if (pattern.window == 1 && pattern.stride == 1) return cast(load(offset, 0), combine_.type());
    const AnyVec whole = over_window(pattern, [&](unsigned tap) {
      return each_result([&](unsigned result) { return element(static_cast<int>(pattern.position(result, tap))); });
    });
    return pattern.counts_vary ? whole * each_result([&](unsigned result) { return share(last_, result); }) : whole;
  }

  void store_last(const Index& offset, AnyVec values) const {
    unsigned count = 1;
    for (const TileAxis& axis : job_.axes) count *= axis.pattern.counts_vary ? 1 : axis.pattern.window;
    if (job_.kind != Kind::Max) values *= 1.0 / count;
    const TileAxis& along = job_.axes[last_];
    const Index steps = origin_[last_] / along.pattern.tile;
    const Index at = offset + (job_.stores_step_by_one ? steps : steps * cast<Index>(along.out_step));
    if_ (job_.lanes == Lanes::Tiles ? Bool(true) : origin_[last_] < along.out) {
      vectorized(job_.output, along.pattern.tile)[at] = cast(values, job_.output.type());
    }
  }

  const Job& job_;
  Combiner combine_;
  std::size_t last_;
  std::vector<Index> origin_;  ///< The coordinates of its first result.
};

void pool_tiles(const Job& job) {
  const Index number = job.lanes == Lanes::Tiles ? cube_pos() * cube_dim() + unit_pos() : cube_pos();
  if_ (number >= job.tiles) return;
  const auto no_bounds_checks = unchecked();
  const Tile tile(job, number);
  tile.store(0, job.out_first, tile.pool(0, job.in_first));
}

/// The shape of a tile and of a cube.
struct Tiling {
  std::array<std::int64_t, Dims::max_rank> tile{1, 1, 1, 1, 1, 1, 1, 1};
  std::int64_t load_width = 1;
  Lanes lanes = Lanes::Tiles;
  std::int64_t units = 1;
};

bool has_no_gaps(const Problem& problem) {
  std::int64_t step = 1;
  for (std::size_t axis = problem.axes.size(); axis-- > 0; step *= problem.axes[axis].in) {
    if (problem.axes[axis].in_step != step && problem.axes[axis].in > 1) return false;
  }
  return problem.last().in_step == 1;
}

/// The loads that one tile takes along an axis.
std::int64_t loads_along(const Windows& axis, std::int64_t tile, std::int64_t width) {
  const std::int64_t covered = (tile - 1) * axis.stride + axis.span() - axis.padding;
  return std::min(ceil_div(covered, width) + ceil_div(axis.padding, width), tile * axis.window);
}

Tiling choose_tiling(const Problem& problem, const Device& device) {
  const Windows& last = problem.last();
  const auto bytes = static_cast<std::int64_t>(element_bytes(problem.input.type()));
  const bool is_gpu = is_gpu_shaped(device);
  Tiling tiling;
  std::int64_t& width = tiling.tile[problem.axes.size() - 1];
  width = tiling.load_width = problem.channel_width(device);
  if (is_gpu) {
    tiling.units = gpu_units;
    if (!last.is_plain()) {
      const std::int64_t aligned = std::gcd(std::gcd(last.in, problem.input_alignment()), 16 / bytes);
      width = std::gcd(std::gcd(last.out, problem.output_alignment()), aligned);
      while (width > 1 && width * last.stride * bytes > gpu_row_bytes) width /= 2;
      tiling.load_width = std::gcd(width * last.stride, aligned);
    }
  } else if (width == 1) {
    tiling.lanes = has_no_gaps(problem) ? Lanes::DenseColumns : Lanes::Columns;
    tiling.units = lanes_for(last);
  }

  // A tile grows where windows overlap, and until it has enough bytes in flight; but a GPU must have enough tiles.
  const std::int64_t least_tiles = is_gpu ? device.properties().processors * tiles_per_processor : 1;
  std::int64_t tiles = static_cast<std::int64_t>(problem.output.size()) / width;
  const auto loads = [&] {
    std::int64_t count = loads_along(last, width, tiling.load_width);
    for (std::size_t axis = 0; axis + 1 < problem.axes.size(); ++axis) {
      count *= loads_along(problem.axes[axis], tiling.tile[axis], 1);
    }
    return count;
  };
  std::int64_t fresh_bytes = width * bytes * (is_gpu ? 1 : tiling.units);
  for (const Windows& axis : problem.axes) fresh_bytes *= std::min(axis.stride, axis.window);
  for (std::int64_t size = 2; size <= longest_tile; size *= 2) {
    for (std::size_t axis = problem.axes.size() - 1; axis-- > 0;) {
      const Windows& along = problem.axes[axis];
      const bool wastes_little = (ceil_div(along.out, size) * size - along.out) * 4 <= along.out;
      if (tiling.tile[axis] * 2 != size || !wastes_little || tiles < 2 * least_tiles) continue;
      if (!along.windows_overlap() && fresh_bytes >= (is_gpu ? gpu_tile_bytes : cpu_tile_bytes)) continue;
      if (is_gpu && std::ranges::fold_left(tiling.tile, 2, std::multiplies()) > gpu_most_results) continue;
      tiling.tile[axis] = size;
      if (loads() > std::max(most_loads, 2 * problem.taps())) {
        tiling.tile[axis] /= 2;
        continue;
      }
      tiles /= 2;
      fresh_bytes *= 2;
    }
  }
  return tiling;
}

Pattern pattern_of(const Windows& axis, std::int64_t tile, Kind kind) {
  const bool is_ragged = axis.out % tile != 0;
  const std::int64_t last_origin = axis.out - (is_ragged ? 1 : tile);
  const std::int64_t reach =
      std::min(axis.in + axis.padding - last_origin * axis.stride, (tile - 1) * axis.stride + axis.span());
  const bool counts_vary = kind == Kind::Average ? axis.leaves_input() : kind != Kind::Max && axis.overhangs();
  const auto small = [](std::int64_t number) { return static_cast<std::uint16_t>(number); };
  return {small(axis.window),   small(axis.stride), small(axis.padding),
          small(axis.dilation), small(tile),        small(reach),
          axis.leaves_input(),  counts_vary,        is_ragged};
}

}  // namespace

bool suits_tiles(const Problem& problem) {
  return problem.taps() <= most_taps && std::ranges::all_of(problem.axes, [](const Windows& axis) {
           return !axis.is_uneven && axis.span() <= most_span && axis.stride <= most_taps;
         });
}

void pool_in_tiles(const Queue& queue, const Problem& problem) {
  const Tiling tiling = choose_tiling(problem, queue.device());
  const std::size_t last = problem.axes.size() - 1;
  const std::int64_t width = tiling.tile[last];
  const bool is_dense = tiling.lanes == Lanes::DenseColumns;
  const AnyTensor& input = problem.input;
  Job job{problem.kind,
          tiling.lanes,
          static_cast<unsigned>(tiling.load_width),
          problem.last().in_step == 1,
          problem.last().out_step == 1,
          is_dense ? input.buffer().slice(input.offset(), input.size()) : input.buffer(),
          problem.output.buffer(),
          is_dense ? 0 : input.offset() / tiling.load_width,
          problem.output.offset() / width};
  std::int64_t count = 1;
  for (std::size_t i = 0; i <= last; ++i) {
    const Windows& axis = problem.axes[i];
    const bool is_spread = i == last && tiling.lanes != Lanes::Tiles;
    const std::int64_t tiles = ceil_div(axis.out, is_spread ? tiling.units : tiling.tile[i]);
    job.axes.emplace_back(pattern_of(axis, tiling.tile[i], problem.kind), axis.in, axis.out,
                          static_cast<std::uint64_t>(axis.in_step / tiling.load_width),
                          static_cast<std::uint64_t>(axis.out_step / width), Divisor(i == 0 ? 1 : tiles));
    count *= tiles;
  }
  job.tiles = count;
  const std::int64_t cubes = tiling.lanes == Lanes::Tiles ? ceil_div(count, tiling.units) : count;
  launch<pool_tiles>(queue, grid_of(queue.device(), cubes, tiling.units), job);
}

}  // namespace cubist::ops::pooling
