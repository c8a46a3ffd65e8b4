#include "ops/reduce/engine.hpp"

#include <cstdlib>

#include "ops/reduce/kernels.hpp"

namespace cubist::ops::reduction {
namespace {

/// A unit adds up no more trips than this in a row, which bounds a sum's rounding error.
constexpr std::int64_t most_trips = 256;
/// The bytes that a GPU's unit loads before it uses any, which hides the memory's latency.
constexpr std::int64_t bytes_in_flight = 64;
/// One cube reads this many bytes in about the time that a second launch takes.
constexpr std::int64_t launch_bytes = 256 << 10;
/// The units that one of a GPU's processors runs at once.
constexpr std::int64_t resident_units = 2048;

std::int64_t state_bytes(const Reducer& reducer) {
  std::size_t bytes = 0;
  for (std::size_t i = 0; i < reducer.state_size(); ++i) bytes += element_bytes(reducer.state_type(i));
  return static_cast<std::int64_t>(bytes);
}

/// Small work takes one launch of large cubes. Large work takes many small ones, so that the last to end is soon done.
bool is_small(const Work& work) {
  const std::int64_t bytes_each =
      work.kept.count() * work.length() / work.device.properties().processors * work.element_size();
  return bytes_each <= launch_bytes / 2;
}

/// Members go down a line only as far as it takes to fill the device, since they have to meet afterwards.
void share_across(Tiling& tiling, const Work& work, const Reducer& reducer, unsigned most_depth) {
  const DeviceProperties& device = work.device.properties();
  const std::int64_t items = work.items(tiling);
  const std::int64_t fitting =
      static_cast<std::int64_t>(device.max_shared_bytes) / (tiling.width * state_bytes(reducer));
  const unsigned most_units =
      power_within(fitting, std::min(device.max_units, is_small(work) ? largest_units : usual_units));
  const std::int64_t neighbours = work.kept.last_extent() / tiling.width;
  const std::int64_t segment_bytes = is_small(work) ? 64 : 256;
  const unsigned for_segment = power_within(segment_bytes / (tiling.width * work.element_size()), 64);
  const unsigned least_teams = std::min(for_segment, power_up_to(neighbours, most_units));

  const std::int64_t for_device = device.processors * resident_units / items;
  // If lines have few neighbours, members make up the segment.
  const std::int64_t wanted =
      std::max<std::int64_t>(for_device, least_teams < for_segment ? usual_units / least_teams : 1);
  tiling.members =
      power_within(std::min(wanted, 2 * ceil_div(work.length(), most_depth) - 1), most_units / least_teams);
  tiling.teams = std::max(least_teams, std::min(usual_units, most_units) / tiling.members);
  tiling.fit(work.length(), most_depth);
  add_batch(tiling, work, most_depth);
}

Tiling gpu_tiling(const Work& work, const Reducer& reducer) {
  const DeviceProperties& device = work.device.properties();
  unsigned most = power_within(device.load_bytes / work.element_size(), 16);
  // Across lines, a unit keeps a state for each component until its team has met.
  if (work.lines_interleave()) most = power_within(64 / state_bytes(reducer), most);
  Tiling tiling = work.gpu_vectors(most);
  const auto most_depth = std::max(4U, power_within(bytes_in_flight / (tiling.width * work.element_size()), 16));
  if (tiling.across) {
    share_across(tiling, work, reducer, most_depth);
  } else {
    // A large cube spares a few lines of middling length a second stage.
    const bool is_few = work.kept.count() < device.processors && work.length() * work.element_size() <= launch_bytes;
    share_along(tiling, work, most_depth, is_few ? largest_units : usual_units);
  }
  return tiling;
}

Tiling cpu_tiling(const Work& work, const Reducer& reducer) {
  const DeviceProperties& device = work.device.properties();
  const auto lanes = static_cast<std::int64_t>(device.load_bytes / element_bytes(reducer.type));
  Tiling tiling = work.cpu_vectors(power_within(lanes, 64), reducer.state_size() > 1 ? 24 : 8);
  tiling.fit(work.length(), tiling.across ? 8 : 4);
  if (tiling.across && tiling.loops && work.lines_interleave() && work.kept.last_extent() > tiling.width) {
    // A line's parts give the threads their work if the strips are too few.
    const std::int64_t items = work.items(tiling);
    const bool has_parts = work.length() >= 64 * std::int64_t{device.processors};
    tiling.batch = most_strip;
    while (!has_parts && tiling.batch > 16 && items / tiling.batch < 2 * std::int64_t{device.processors})
      tiling.batch /= 4;
  }
  return tiling;
}

Tiling tiling_for(const Work& work, const Reducer& reducer) {
  return is_gpu_shaped(work.device) ? gpu_tiling(work, reducer) : cpu_tiling(work, reducer);
}

/// Into how many parts to cut each line.
std::int64_t count_parts(const Work& work, const Reducer& reducer) {
  if (work.length() <= 128) return 1;
  const Tiling tiling = tiling_for(work, reducer);
  if (!tiling.loops) return 1;
  const bool on_gpu = is_gpu_shaped(work.device);
  const std::int64_t trips = ceil_div(work.length(), tiling.trip());
  const std::int64_t tiles = work.tiles(tiling);
  const std::int64_t processors = work.device.properties().processors;
  const std::int64_t tile_bytes = work.kept.count() * work.element_size() / tiles * work.length();

  std::int64_t parts = 1;
  if (on_gpu) {
    const std::int64_t units = std::int64_t{tiling.members} * tiling.teams;
    // Across lines, each part leaves more states behind.
    const std::int64_t waves = tiling.across ? 4 : 8;
    const std::int64_t wanted = waves * processors * resident_units / units;
    if (tile_bytes > launch_bytes / (tiles > processors ? 2 : 1)) parts = std::min(wanted / tiles, trips / 2);
  } else {
    constexpr std::int64_t least_task_bytes = 64 << 10;
    parts = std::min({4 * processors / tiles, tile_bytes / least_task_bytes, work.length() / 64});
  }
  parts = std::max({parts, ceil_div(trips, most_trips), std::int64_t{1}});
  return ceil_div(trips, ceil_div(trips, parts));
}

/// The axis of the group to reduce first: the innermost if it is long enough to read well, or else the longest.
Group first_line(const Group& reduced) {
  std::size_t axis = reduced.rank() - 1;
  if (reduced.last_extent() < 256) axis = std::ranges::max_element(reduced.extents) - reduced.extents.begin();
  return reduced.part(axis, axis + 1);
}

/// The states that one stage leaves for the next, in the order of the leader's memory, with the parts outermost.
struct Partials {
  Partials(const Queue& queue, const Reducer& reducer, const Work& work, std::int64_t parts) {
    const Dims one_part = collapsed(work.plan.shape(), work.line.members[0]);
    const auto pace = [&](std::size_t axis) {
      return std::pair(work.plan.operands().empty() ? 0 : std::abs(work.plan.operands()[work.leader].strides[axis]),
                       ~axis);
    };
    Dims strides = one_part;
    for (std::size_t axis = 0; axis < one_part.size(); ++axis) {
      strides[axis] = 1;
      for (std::size_t inner = 0; inner < one_part.size(); ++inner) {
        if (pace(inner) < pace(axis)) strides[axis] *= one_part[inner];
      }
    }
    // A vector across lines divides this, or else may start anywhere.
    part_stride = element_count(one_part);
    Dims shape = one_part;
    if (parts > 1) {
      shape[work.line.last_axis()] = parts;
      strides[work.line.last_axis()] = part_stride;
    }
    for (std::size_t i = 0; i < reducer.state_size(); ++i) {
      const AnyBuffer buffer = scratch(queue, reducer.state_type(i), parts * part_stride);
      first_parts.emplace_back(buffer, one_part, strides);
      states.emplace_back(AnyTensor(buffer, shape, strides));
    }
  }

  std::int64_t part_stride;
  InlineVector<AnyTensor, 3> first_parts;
  InlineVector<Expression, 3> states;
};

void run_stage(const Queue& queue, const Reducer& reducer, std::span<const Expression> inputs, AxisSet axes,
               std::span<const AnyTensor> outs, bool lifts) {
  Plan plan(inputs[0].shape());
  const Plan::Source source = plan.read(inputs);
  const std::size_t leader = plan.heaviest();
  const auto is_backward = [](std::int64_t stride) { return stride < 0; };
  const bool turns = source.end_operand > 0 && std::ranges::any_of(plan.operands()[leader].strides, is_backward);
  if (turns) plan.face_forward(axes, leader);
  const Group reduced = plan.group(axes, leader);
  const Group line = first_line(reduced);
  const AxisSet kept_axes = all_axes & ~AxisSet{line.members[0]};
  Work work{queue.device(), plan, leader, line, plan.group(kept_axes, leader)};
  const std::int64_t parts = count_parts(work, reducer);

  std::optional<Partials> partials;
  if (reduced.rank() > 1 || parts > 1 || overlaps(inputs[0], outs[0])) partials.emplace(queue, reducer, work, parts);
  const std::span<const AnyTensor> targets = partials ? std::span<const AnyTensor>(partials->first_parts) : outs;
  for (const AnyTensor& target : targets) plan.write(target);
  if (turns) plan.face_forward(kept_axes, leader);
  work.kept = plan.group(kept_axes, leader);

  Tiling tiling = tiling_for(work, reducer);
  if (parts > 1 && !tiling.loops) {
    tiling.loops = true;
    tiling.whole_depth = 0;
  }
  Writers writers;
  for (std::size_t i = 0; i < targets.size(); ++i) {
    writers.push_back(plan.writer(source.end_operand + i, work.kept, tiling.across ? tiling.width : 1, tiling.starts));
  }
  const bool in_order = reducer.has_index() && lifts && !turns;
  launch_stage(queue, work, tiling, parts, {reducer, lifts, !partials, in_order, partials ? partials->part_stride : 0},
               plan.reader(source, work.vectors(tiling), tiling.width, tiling.starts), writers);
  if (partials) run_stage(queue, reducer, partials->states, axes, outs, false);
}

}  // namespace

Dims collapsed(Dims shape, AxisSet axes) {
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if ((axes >> axis & 1) != 0) shape[axis] = 1;
  }
  return shape;
}

void run(const Queue& queue, const Reducer& reducer, std::span<const Expression> inputs, AxisSet axes,
         std::span<const AnyTensor> outs) {
  run_stage(queue, reducer, inputs, axes, outs, true);
}

}  // namespace cubist::ops::reduction
