#include "ops/reduce/kernels.hpp"

namespace cubist::ops::reduction {
namespace {

/// The loads of one trip, which all start before any is used.
class Trip {
public:
  /// The trip from position `first` on. Unless it `is_whole`, a load past the stretch's end repeats the last vector.
  Trip(const Reader& in, const Lines& lines, const Stretch& stretch, const Index& first, bool is_whole) {
    const Tiling& tiling = lines.tiling();
    const Index own = first + lines.member() * tiling.step();
    for (unsigned i = 0; i < tiling.depth; ++i) {
      const Index wanted = own + i * tiling.members * tiling.step();
      const bool is_inside = is_whole || i < tiling.whole_depth;
      const Index position = is_inside ? wanted : min(wanted, stretch.end - tiling.step());
      loaded_.push_back(in.load(lines.at(stretch, position), in.width()));
      if (is_inside) {
        masks_.emplace_back();
      } else {
        masks_.emplace_back(tiling.overlaps_along() ? components_from(wanted - position, in.width())
                                                    : Vec<bool>(wanted < stretch.end));
      }
    }
  }

  Values state(const Reader& in, const Stage& stage) const {
    std::vector<Values> states;
    for (std::size_t i = 0; i < loaded_.size(); ++i) {
      const Values state = state_of(in.compute(loaded_[i], in.width()), stage);
      states.push_back(masks_[i] ? choose(*masks_[i], state, stage.reducer.identity()) : state);
    }
    return stage.reducer.combine_all(states, stage.in_order);
  }

  static Values state_of(const Values& read, const Stage& stage) {
    return stage.lifts ? stage.reducer.lift(read) : read;
  }

private:
  std::vector<Values> loaded_;
  std::vector<std::optional<Vec<bool>>> masks_;
};

/// Calls `take(first, is_whole)` for each trip.
template <class Take>
void for_each_trip(const Tiling& tiling, const Stretch& stretch, const Take& take) {
  const Index rest = stretch.first + (stretch.end - stretch.first) / tiling.trip() * tiling.trip();
  for (const Index first : range(stretch.first, rest, tiling.trip()).never_unroll()) take(first, true);
  if_ (rest < stretch.end) take(rest, false);
}

void write(const Writers& outs, const Lines& lines, const Stage& stage, const Stretch& stretch, const Values& state) {
  const Values values = stage.finishes ? stage.reducer.results(state) : state;

  for (std::size_t i = 0; i < outs.size(); ++i) {
    const Offsets at = outs[i].moved(stretch.start, lines.part() * stage.part_stride);
    lines.write(outs[i], stretch, at, widened(values[i], outs[i].width()));
  }
}

void reduce_lines(const Reader& in, const Writers& outs, const Lines& lines, const Stage& stage) {
  if_ (lines.is_spare()) return;
  const Tiling& tiling = lines.tiling();
  const Reducer& reducer = stage.reducer;
  std::vector<Stretch> stretches;
  std::vector<Trip> only_trips;
  for (unsigned i = 0; i < tiling.batch; ++i) {
    const Stretch& stretch = stretches.emplace_back(lines.stretch(lines.item(i), lines.part()));
    if (!tiling.loops) only_trips.emplace_back(in, lines, stretch, stretch.first, false);
  }

  const auto own_state = [&](unsigned i) {
    if (!tiling.loops) return only_trips[i].state(in, stage);
    Values state = reducer.identity(in.width());
    for_each_trip(tiling, stretches[i], [&](const Index& first, bool is_whole) {
      const Trip trip(in, lines, stretches[i], first, is_whole);
      assign(state, reducer.combine(state, trip.state(in, stage), stage.in_order));
    });
    return state;
  };
  std::vector<Values> states;
  for (unsigned i = 0; i < tiling.batch; ++i) {
    const Stretch& stretch = stretches[i];
    const Values single = tiling.peels() ? in.load(lines.at(stretch, stretch.single), 1) : Values();
    Values state = reducer.fold(own_state(i), tiling.step());
    if (tiling.peels()) {
      const Values with_single = reducer.combine(state, Trip::state_of(in.compute(single, 1), stage));
      assign(state, choose(stretch.has_single, with_single, state));
    }
    states.push_back(reducer.meet(state, lines.teams()));
  }
  for (unsigned i = 0; i < tiling.batch; ++i) {
    if_ (stretches[i].exists & (lines.member() == 0)) write(outs, lines, stage, stretches[i], states[i]);
  }
}

void reduce_strips(const Reader& in, const Writers& outs, const Lines& lines, const Stage& stage) {
  if_ (lines.is_spare()) return;
  const Reducer& reducer = stage.reducer;
  const Index first_item = lines.item(0);
  const Index items = min(lines.items() - first_item, lines.tiling().batch);
  const Index part = lines.part();

  std::vector<Slice<AnyVec>> arrays;
  arrays.reserve(reducer.state_size());
  for (std::size_t i = 0; i < reducer.state_size(); ++i) {
    arrays.push_back(local(reducer.state_type(i), lines.tiling().batch, in.width()));
  }
  const auto load = [&](const Index& item) {
    return generate(arrays.size(), [&](std::size_t i) { return unchecked([&] { return arrays[i][item]; }); });
  };
  const auto store = [&](const Index& item, const Values& state) {
    const auto no_bounds_checks = unchecked();
    for (std::size_t i = 0; i < arrays.size(); ++i) arrays[i][item] = state[i];
  };

  for (const Index item : range(items)) store(item, reducer.identity());
  for_each_trip(lines.tiling(), lines.stretch(first_item, part), [&](const Index& first, bool is_whole) {
    for (const Index item : range(items).never_unroll()) {
      const Values next = Trip(in, lines, lines.stretch(first_item + item, part), first, is_whole).state(in, stage);
      store(item, reducer.combine(load(item), next, stage.in_order));
    }
  });
  for (const Index item : range(items).never_unroll()) {
    const Stretch stretch = lines.stretch(first_item + item, part);
    write(outs, lines, stage, stretch, load(item));
  }
}

}  // namespace

void launch_stage(const Queue& queue, const Work& work, const Tiling& tiling, std::int64_t parts, const Stage& stage,
                  const Reader& in, const Writers& outs) {
  const unsigned units = tiling.members * tiling.teams;
  const Grid grid = grid_of(queue.device(), work.tiles(tiling) * parts, units);
  const Lines lines(work, tiling, parts);
  if (units == 1 && tiling.batch > 1) return launch<reduce_strips>(queue, grid, in, outs, lines, stage);
  launch<reduce_lines>(queue, grid, in, outs, lines, stage);
}

}  // namespace cubist::ops::reduction
