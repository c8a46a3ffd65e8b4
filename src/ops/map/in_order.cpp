// Kernels that go through the output in the order of its memory.
#include "ops/map/kernels.hpp"

namespace cubist::ops {
namespace {

void map_one(const Reader& in, const Writers& outs, const Offsets& at) {
  const std::vector<AnyVec> values = in.compute(in.load(at, 1), 1);
  for (std::size_t out = 0; out < outs.size(); ++out) outs[out].write(at, values[out]);
}

/// Each unit takes `repeats` vectors, a cube apart, and starts all its loads before it uses one. With `has_tail`, the
/// group has one axis, and the first units also take the elements after the last whole vector.
void map_flat(const Reader& in, const Writers& outs, const Axes& axes, unsigned repeats, bool has_tail) {
  const unsigned width = in.width();
  const Index end = axes.count() / width * width;
  const Index first = (cube_pos() * (cube_dim() * repeats) + unit_pos()) * width;
  if_ (first < end) {
    std::vector<Offsets> places;
    std::vector<std::vector<AnyVec>> values;
    for (unsigned i = 0; i < repeats; ++i) {
      // Past the end, a unit does its own first vector again, which needs no branch.
      const Index position = first + i * cube_dim() * width;
      places.push_back(axes.offsets(i == 0 ? first : select(position < end, position, first)));
      values.push_back(in.load(places[i], width));
    }
    for (std::vector<AnyVec>& each : values) each = in.compute(each, width);
    for (unsigned i = 0; i < repeats; ++i) {
      for (std::size_t out = 0; out < outs.size(); ++out) outs[out].write(places[i], values[i][out]);
    }
  }
  if (!has_tail) return;
  const Index position = end + first / width;
  if_ (position < axes.count()) map_one(in, outs, axes.offsets(position));
}

/// For a CPU: a cube takes `length` columns of `height` rows, either with its units as lanes, or with one unit
/// and vectors.
void map_rows(const Reader& in, const Writers& outs, const Axes& rows, const Axes& columns, Index length,
              Index height) {
  const Index first_column = cube_pos(Axis::X) * length, first_row = cube_pos(Axis::Y) * height;
  const Index end_column = min(first_column + length, columns.count());
  const Index end_of_vectors = end_column / in.width() * in.width();
  for (const Index row : range(first_row, min(first_row + height, rows.count()))) {
    const Offsets start = rows.offsets(row);
    for (const Index column : range(first_column + unit_pos(), end_of_vectors, cube_dim() * in.width())) {
      const Offsets at = start + columns.offsets(column);
      write_all(in, in.load(at, in.width()), outs, at);
    }
    if (in.width() > 1) {
      for (const Index column : range(end_of_vectors, end_column)) map_one(in, outs, start + columns.offsets(column));
    }
  }
}

void launch_flat(const Evaluation& evaluation, unsigned width, unsigned repeats, unsigned units) {
  const Group& group = evaluation.group;
  const std::int64_t cubes = ceil_div(group.count(), std::int64_t{units} * repeats * width);
  launch<map_flat>(evaluation.queue, grid_of(evaluation.queue.device(), cubes, units), evaluation.reader(group, width),
                   evaluation.writers(group, width), evaluation.plan.axes(group), repeats, group.count() % width != 0);
}

/// Functions of positions, such as random numbers, share work among the vectors and components of a unit.
bool has_positions(const Plan& plan) { return std::ranges::contains(plan.operands(), nullptr, &Plan::Operand::buffer); }

void on_gpu(const Evaluation& evaluation) {
  const auto& [queue, plan, source, group, is_in_place] = evaluation;
  const DeviceProperties& device = queue.device().properties();
  // Operands that stand still along the vectors are loaded once for each, so their size does not count.
  std::size_t widest = 1;
  std::int64_t longest_step = 1;
  for (std::size_t operand = 0; operand < plan.operands().size(); ++operand) {
    const std::int64_t step = std::abs(plan.stride(operand, group));
    if (!plan.operands()[operand].buffer || step == 0) continue;
    widest = std::max(widest, element_bytes(plan.operands()[operand].type));
    longest_step = std::max(longest_step, step);
  }
  unsigned most = std::max<unsigned>(tunable("T_BYTES", device.load_bytes) / widest, 1);
  // With gaps between elements, wide vectors would spread each access of a plane over many lines.
  if (longest_step > 1) most = std::max<unsigned>(tunable("T_GAP", 4) / widest, 1);
  const unsigned width = group.rank() == 1 ? plan.aligned_width(group, most) : plan.whole_width(group, most);

  // Enough bytes in flight to cover the memory's latency, once there is work for every unit that the device holds.
  const bool is_large = group.count() / width >= std::int64_t{device.processors} * 4096;
  const auto repeats =
      std::clamp<unsigned>((has_positions(plan) ? tunable("T_MADE", 64) : tunable("T_FLIGHT", 16)) / (width * widest),
                           1, tunable("T_REPEATS", 8));
  launch_flat(evaluation, width, is_large ? repeats : 1, tunable("T_UNITS", 256));
}

void on_cpu(const Evaluation& evaluation) {
  const auto& [queue, plan, source, group, is_in_place] = evaluation;
  if (group.rank() > 1 && group.last_extent() < tunable("T_SHORT", 8)) return launch_flat(evaluation, 1, 1, 512);
  const std::int64_t per_cube = 4096;
  const Group rows = group.without(group.rank() - 1), columns = group.part(group.rank() - 1, group.rank());
  const std::int64_t height = std::max(ceil_div(per_cube, columns.count()),
                                       ceil_div(rows.count(), queue.device().properties().max_cube_count.y));
  const unsigned lanes = cpu_lanes(plan, queue.device());
  const unsigned width = !has_positions(plan) || columns.count() < 4 * lanes    ? 1
                         : columns.count() % 64 == 0 || columns.count() >= 1024 ? 64
                                                                                : lanes;
  const Grid grid{{ceil_div(columns.count(), per_cube), ceil_div(rows.count(), height)}, width > 1 ? 1 : lanes};
  launch<map_rows>(queue, grid, evaluation.reader(columns, width), evaluation.writers(columns, width), plan.axes(rows),
                   plan.axes(columns), per_cube, height);
}

}  // namespace

unsigned cpu_lanes(const Plan& plan, const Device& device) {
  std::size_t widest = 1;
  for (const Plan::Operand& operand : plan.operands()) {
    widest = std::max(widest, element_bytes(computed_type(operand.type)));
  }
  return std::clamp<unsigned>(2 * device.properties().load_bytes / widest, 8, 64);
}

void evaluate_in_order(const Evaluation& evaluation) {
  is_gpu_shaped(evaluation.queue.device()) ? on_gpu(evaluation) : on_cpu(evaluation);
}

}  // namespace cubist::ops
