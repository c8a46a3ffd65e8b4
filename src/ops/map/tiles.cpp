// Evaluation in tiles, for inputs that lie in another order than the output. A tile is a box over any of the axes. A
// cube loads it in the inputs' order into shared memory, and then computes and stores it in the output's order, so
// that both sides touch long runs however short each axis is.
#include <numeric>

#include "ops/map/kernels.hpp"

namespace cubist::ops {
namespace {

using Order = InlineVector<std::uint8_t, Dims::max_rank>;
/// A comptime number for each axis of the group.
using Box = std::array<std::uint16_t, Dims::max_rank>;

constexpr unsigned units = 256;
constexpr Box single{1, 1, 1, 1, 1, 1, 1, 1};

unsigned volume(const Box& box) { return std::ranges::fold_left(box, 1U, std::multiplies()); }

/// How the units go over a tile in one order.
struct Sweep {
  std::array<std::uint8_t, Dims::max_rank> order{};  ///< Fastest first.
  Box block = single;                                ///< What they cover at once. It divides the tile.
  std::uint8_t run = 1;                              ///< How many of the first axes a vector may span.
};

struct Tiling {
  Box tile = single;
  Sweep loading, storing;
  OperandSet staged = 0;
  /// The number of tiles along each axis, in the order in which cubes take them.
  InlineVector<FastDivisor, Dims::max_rank> counts;
  std::array<std::uint8_t, Dims::max_rank> cube_order{};

  template <class Visit>
  void for_each_field(Visit visit) const {
    const auto as_words = [&](const auto& array) {
      for (const auto word : std::bit_cast<std::array<std::uint64_t, sizeof array / 8>>(array)) visit(word);
    };
    as_words(tile);
    for (const Sweep& sweep : {loading, storing}) {
      as_words(sweep.order);
      as_words(sweep.block);
      visit(sweep.run);
    }
    as_words(cube_order);
    visit(staged);
    visit(counts);
  }
};

/// Where a tile's elements are in shared memory: in the inputs' order, with a gap after the part that each stored
/// vector draws on, so that neighbouring units read other banks.
class Staging {
public:
  Staging(const Tiling& tiling, std::size_t rank, unsigned load_width, unsigned store_width, unsigned gap) {
    for (std::size_t i = 0; i < rank; ++i) {
      const std::size_t axis = tiling.loading.order[i];
      // The output's fastest axis, of those that the inputs do not start with.
      std::size_t turn = 0;
      while (turn + 1 < rank && tiling.storing.order[turn] == tiling.loading.order[turn]) ++turn;
      pitch_[axis] = size_;
      size_ *= tiling.tile[axis];
      if (axis != tiling.storing.order[turn] || i < tiling.loading.run) continue;
      period_ = turn == 0 && tiling.storing.run == 1 ? store_width : 1;
      const unsigned block = tiling.loading.block[axis];
      if (pitch_[axis] * period_ % 16 != 0 || (block % period_ != 0 && period_ % block != 0)) continue;
      padded_ = axis;
      gap_ = std::max(gap, load_width);
      size_ += tiling.tile[axis] / period_ * gap_;
    }
  }

  unsigned size() const { return size_; }
  /// Of a host or a device coordinate along one axis. It is additive over a unit's place and a step of whole blocks.
  template <class Coordinate>
  Coordinate position(std::size_t axis, const Coordinate& at) const {
    return axis == padded_ ? at * pitch_[axis] + at / period_ * gap_ : at * pitch_[axis];
  }

private:
  std::array<unsigned, Dims::max_rank> pitch_{};
  unsigned size_ = 1;
  std::size_t padded_ = Dims::max_rank;
  unsigned period_ = 1, gap_ = 0;
};

/// A unit's vectors in one sweep of a tile.
class Visits {
public:
  struct Visit {
    Bool inside;
    Offsets offsets;
    unsigned staged;  ///< Where it is in shared memory, from the unit's first.
  };

  Visits(const Tiling& tiling, const Sweep& sweep, unsigned width, const Axes& axes, const Staging& staging,
         const Offsets& origin, const std::vector<Index>& left)
      : is_active(unit_pos() < volume(sweep.block) / width) {
    const std::size_t rank = axes.rank();
    const auto coordinates = [&](U32 rest) {
      std::vector<U32> at(rank);
      for (std::size_t i = 0; i < rank; ++i) {
        const unsigned extent = sweep.block[sweep.order[i]];
        at[sweep.order[i]] = rest % extent;
        rest /= extent;
      }
      return at;
    };
    const auto place_of = [&](const std::vector<U32>& at) {
      U32 place = 0;
      for (std::size_t axis = 0; axis < rank; ++axis) place += staging.position(axis, at[axis]);
      return place;
    };
    const std::vector<U32> own = coordinates(unit_pos() * width);
    places.push_back(place_of(own));
    for (unsigned i = 1; i < width; ++i) {
      places.push_back(sweep.run == 1 ? places[0] + staging.position(sweep.order[0], i)
                                      : place_of(coordinates(unit_pos() * width + i)));
    }

    Offsets start = origin;
    for (std::size_t axis = 0; axis < rank; ++axis) start += axes.stride(axis) * own[axis];
    for (unsigned number = 0; number < volume(tiling.tile) / volume(sweep.block); ++number) {
      Visit visit{is_active, start, 0};
      for (unsigned rest = number; const std::size_t axis : std::span(sweep.order).first(rank)) {
        if (tiling.tile[axis] == 1) continue;
        const unsigned steps = tiling.tile[axis] / sweep.block[axis], shift = rest % steps * sweep.block[axis];
        rest /= steps;
        visit.inside &= own[axis] + shift < left[axis];
        visit.offsets += axes.stride(axis) * shift;
        visit.staged += staging.position(axis, shift);
      }
      each.push_back(visit);
    }
  }

  Bool is_active;
  /// Of each component of the unit's first vector, in shared memory.
  std::vector<U32> places;
  std::vector<Visit> each;
};

AnyVec load_if(const Reader& in, std::size_t leaf, const Visits::Visit& visit) {
  AnyVec values = cast(0, in.type_of(leaf));
  if_ (visit.inside) values = in.load(leaf, visit.offsets, in.width());
  return values;
}

/// `across` has vectors along the inputs' order, and `in` and `outs` along the output's.
void map_tiles(const Reader& across, const Reader& in, const Writers& outs, const Axes& axes, const Tiling& tiling) {
  const std::size_t rank = axes.rank();
  Offsets origin = axes.stride() * 0;
  std::vector<Index> left(rank);
  Index rest = cube_pos();
  for (std::size_t i = 0; i < rank; ++i) {
    const std::size_t axis = tiling.cube_order[i];
    const Index outer = i + 1 < rank ? rest / tiling.counts[i] : 0;
    const Index first = (rest - outer * tiling.counts[i].value()) * tiling.tile[axis];
    if (i + 1 == rank) {
      if_ (first >= axes.extent(axis)) exit_unit();
    }
    origin += axes.stride(axis) * first;
    left[axis] = axes.extent(axis) - first;
    rest = outer;
  }

  const auto is_staged = [&](std::size_t leaf) { return (tiling.staged >> in.operand_of(leaf) & 1) != 0; };
  std::size_t narrowest = 4;
  for (std::size_t leaf = 0; leaf < in.leaf_count(); ++leaf) {
    if (is_staged(leaf)) narrowest = std::min(narrowest, element_bytes(in.type_of(leaf)));
  }
  const Staging staging(tiling, rank, across.width(), in.width(), 4 / narrowest);
  const Visits loads(tiling, tiling.loading, across.width(), axes, staging, origin, left);
  const Visits stores(tiling, tiling.storing, in.width(), axes, staging, origin, left);

  // All loads start before any is waited for.
  std::vector<std::vector<AnyVec>> loaded(in.leaf_count());
  for (std::size_t leaf = 0; leaf < in.leaf_count(); ++leaf) {
    for (const Visits::Visit& visit : (is_staged(leaf) ? loads : stores).each) {
      loaded[leaf].push_back(load_if(is_staged(leaf) ? across : in, leaf, visit));
    }
  }
  std::vector<std::optional<Slice<Any>>> tiles(in.leaf_count());
  for (std::size_t leaf = 0; leaf < in.leaf_count(); ++leaf) {
    if (!is_staged(leaf)) continue;
    const Slice<AnyVec> vectors = shared(in.type_of(leaf), staging.size() / across.width(), across.width());
    tiles[leaf].emplace(reinterpret(vectors, vectors.type()));
    const auto no_bounds_checks = unchecked();
    if_ (loads.is_active) {
      for (std::size_t i = 0; i < loads.each.size(); ++i) {
        vectors[loads.places[0] / across.width() + loads.each[i].staged / across.width()] = loaded[leaf][i];
      }
    }
  }
  sync_cube();

  if_ (!stores.is_active) return;
  for (std::size_t i = 0; i < stores.each.size(); ++i) {
    std::vector<AnyVec> values;
    for (std::size_t leaf = 0; leaf < in.leaf_count(); ++leaf) {
      if (!is_staged(leaf)) {
        values.push_back(loaded[leaf][i]);
        continue;
      }
      const auto no_bounds_checks = unchecked();
      std::vector<Any> parts;
      parts.reserve(in.width());
      for (const U32& place : stores.places) parts.push_back((*tiles[leaf])[place + stores.each[i].staged]);
      values.push_back(concat(parts));
    }
    if_ (stores.each[i].inside) write_all(outs, stores.each[i].offsets, in.compute(values, in.width()));
  }
}

/// The few extents that a tile may have along an axis, so that few sizes need a kernel of their own.
unsigned next_extent(unsigned extent) {
  if (extent < 8) return extent + 1;
  return std::has_single_bit(extent) && extent < 64 ? extent / 2 * 3 : std::bit_ceil(extent + 1);
}

/// The length of the runs that a tile has in this order.
std::int64_t run_length(const Box& tile, const Group& group, std::span<const std::uint8_t> order) {
  std::int64_t length = 1;
  for (const std::size_t axis : order) {
    length *= std::min<std::int64_t>(tile[axis], group.extents[axis]);
    if (tile[axis] < group.extents[axis]) break;
  }
  return length;
}

/// Lengthens the shorter side's runs until the tile is full.
Box choose_tile(const Group& group, std::span<const std::uint8_t> loading, std::span<const std::uint8_t> storing,
                unsigned most) {
  Box tile = single;
  const auto grow = [&](std::span<const std::uint8_t> order) {
    const auto axis = std::ranges::find_if(order, [&](std::size_t each) { return tile[each] < group.extents[each]; });
    if (axis == order.end()) return false;
    unsigned grown = tile[*axis];
    while (grown < std::min<std::int64_t>(2 * tile[*axis], group.extents[*axis])) grown = next_extent(grown);
    if (volume(tile) / tile[*axis] * grown > most) return false;
    tile[*axis] = static_cast<std::uint16_t>(grown);
    return true;
  };
  for (bool grew = true; grew;) {
    const bool loads_first = run_length(tile, group, loading) < run_length(tile, group, storing);
    grew = grow(loads_first ? loading : storing) || grow(loads_first ? storing : loading);
  }
  return tile;
}

/// A sweep, with its vectors.
struct Side {
  Sweep sweep;
  Group along;
  unsigned width;
};

/// The widest vectors that suit these operands, and the largest block of them that the units cover.
Side choose_side(const Evaluation& evaluation, const Box& tile, std::span<const std::uint8_t> order,
                 OperandSet operands, unsigned most) {
  const Plan& plan = evaluation.plan;
  const Group& group = evaluation.group;
  Side side{{}, group.part(order[0], order[0] + 1), 1};
  std::ranges::copy(order, side.sweep.order.begin());
  unsigned run = tile[order[0]];
  // A vector runs on into the next axis where the tile holds whole rows that follow each other.
  while (run % most != 0 && run == side.along.count() && side.sweep.run < order.size()) {
    const std::size_t next = order[side.sweep.run];
    const std::optional<Group> longer = plan.joined(group.part(next, next + 1), side.along, operands);
    if (!longer) break;
    side.along = *longer;
    run *= tile[next];
    ++side.sweep.run;
  }
  side.width = plan.whole_width(side.along, std::gcd(run, most), operands);
  for (;; side.width /= 2) {
    side.sweep.block = single;
    unsigned in_run = 1;
    bool is_whole = true;
    for (std::size_t i = 0; i < order.size(); ++i) {
      std::uint16_t& extent = side.sweep.block[order[i]];
      const unsigned room = units * side.width / volume(side.sweep.block);
      extent = tile[order[i]];
      while (extent > room) extent /= extent % 2 == 0 ? 2 : extent;
      if (i < side.sweep.run && is_whole) in_run *= extent;
      is_whole &= extent == tile[order[i]];
    }
    if (in_run % side.width == 0) return side;
  }
}

}  // namespace

Crossing find_crossing(const Evaluation& evaluation) {
  const Plan& plan = evaluation.plan;
  const Group& group = evaluation.group;
  const std::size_t rank = group.rank();
  Crossing crossing;
  if (rank == 1 || group.count() < least_to_turn) return crossing;

  const auto step = [&](std::size_t operand, std::size_t axis) {
    return std::abs(plan.operands()[operand].strides[group.axes[axis]]);
  };
  // The axes along which it stands still come last.
  const auto order_of = [&](std::size_t operand) {
    Order order;
    for (std::size_t axis = rank; axis-- > 0;) order.push_back(static_cast<std::uint8_t>(axis));
    std::ranges::sort(order, {}, [&](std::size_t axis) {
      return std::pair(static_cast<std::uint64_t>(step(operand, axis) - 1), rank - axis);
    });
    return order;
  };
  const std::int64_t long_run = is_gpu_shaped(evaluation.queue.device()) ? 128 : 1024;
  // The first axis that an operand's memory takes out of the output's turn, unless its runs are long by then.
  const auto stray_axis = [&](std::size_t operand) -> std::optional<std::size_t> {
    const Order order = order_of(operand);
    auto bytes = static_cast<std::int64_t>(element_bytes(plan.operands()[operand].type));
    for (std::size_t axis = rank, turn = 0; axis-- > 0 && bytes < long_run; bytes *= group.extents[axis]) {
      if (step(operand, axis) != 0 && order[turn++] != axis) return order[turn - 1];
    }
    return std::nullopt;
  };

  std::optional<std::size_t> leader;
  for (std::size_t operand = 0; operand < evaluation.first_output(); ++operand) {
    // One that is repeated many times stays in the cache.
    if (plan.bytes_of(operand) * 16 < group.count() || !stray_axis(operand)) continue;
    if (!leader || plan.bytes_of(operand) > plan.bytes_of(*leader)) leader = operand;
  }
  if (!leader) return crossing;
  for (const std::uint8_t axis : order_of(*leader)) crossing.order.push_back(axis);
  for (std::size_t operand = 0; operand < evaluation.first_output(); ++operand) {
    if (plan.operands()[operand].buffer && stray_axis(operand) == stray_axis(*leader))
      crossing.operands |= 1U << operand;
  }
  return crossing;
}

void evaluate_in_tiles(const Evaluation& evaluation, const Crossing& crossing) {
  const auto& [queue, plan, source, group, is_in_place] = evaluation;
  const DeviceProperties& device = queue.device().properties();
  const std::size_t rank = group.rank();
  Order storing;
  for (std::size_t axis = rank; axis-- > 0;) storing.push_back(static_cast<std::uint8_t>(axis));

  std::size_t staged_bytes = 0;
  std::array<std::size_t, 2> widest{1, 1};
  for (std::size_t operand = 0; operand < plan.operands().size(); ++operand) {
    if (!plan.operands()[operand].buffer) continue;
    const std::size_t bytes = element_bytes(plan.operands()[operand].type),
                      is_staged = crossing.operands >> operand & 1;
    staged_bytes += is_staged * bytes;
    widest[is_staged] = std::max(widest[is_staged], bytes);
  }
  // Gaps take less than the tile itself.
  const std::size_t room = std::min<std::size_t>(device.max_shared_bytes / 2, 16384);
  const bool is_large = group.count() >= std::int64_t{device.processors} * 8192;
  const auto most = std::min<unsigned>(room / staged_bytes, is_large ? 8192 : 2048);

  Tiling tiling{.tile = choose_tile(group, crossing.order, storing, most), .staged = crossing.operands};
  const auto width_for = [&](std::size_t bytes) { return std::max<unsigned>(device.load_bytes / bytes, 1); };
  const Side loads = choose_side(evaluation, tiling.tile, crossing.order, crossing.operands, width_for(widest[1]));
  const Side stores = choose_side(evaluation, tiling.tile, storing, ~crossing.operands, width_for(widest[0]));
  tiling.loading = loads.sweep;
  tiling.storing = stores.sweep;

  // Tiles that share lines of memory run at about the same time.
  Order cube_order;
  for (std::size_t i = 0; i < 2 * rank; ++i) {
    const std::uint8_t axis = i % 2 == 0 ? storing[i / 2] : crossing.order[i / 2];
    if (!std::ranges::contains(cube_order, axis)) cube_order.push_back(axis);
  }
  std::ranges::copy(cube_order, tiling.cube_order.begin());
  std::int64_t cubes = 1;
  for (const std::size_t axis : cube_order) {
    const std::int64_t count = ceil_div(group.extents[axis], tiling.tile[axis]);
    tiling.counts.emplace_back(count);
    cubes *= count;
  }
  launch<map_tiles>(queue, grid_of(queue.device(), cubes, units), evaluation.reader(loads.along, loads.width),
                    evaluation.reader(stores.along, stores.width), evaluation.writers(stores.along, stores.width),
                    plan.axes(group), tiling);
}

}  // namespace cubist::ops
