// Kernels that go through the output in the order of its memory.
#include "ops/map/kernels.hpp"

namespace cubist::ops {
namespace {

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
    for (unsigned i = 0; i < repeats; ++i) write_all(outs, places[i], values[i]);
  }
  if (!has_tail) return;
  const Index position = end + first / width;
  if_ (position < axes.count()) {
    const Offsets at = axes.offsets(position);
    write_all(outs, at, in.compute(in.load(at, 1), 1));
  }
}

/// An empty std::optional would clear all of a reader's bytes at each launch.
using MaybeReader = InlineVector<Reader, 1>;

/// For a CPU: a cube takes `length` columns of `height` rows; the last of a row takes all that are left. Its units are
/// lanes, or else there is one, which takes vectors. It reads all but a piece's last through `aligned`, if there is
/// one.
void map_rows(const Reader& in, const MaybeReader& aligned, const Writers& outs, const Axes& rows, const Axes& columns,
              Index length, Index height) {
  const Index first = cube_pos(Axis::X) * length, first_row = cube_pos(Axis::Y) * height;
  const Index end = select(cube_pos(Axis::X) + 1 == cube_count(Axis::X), columns.count(), first + length);
  for (const Index row : range(first_row, min(first_row + height, rows.count()))) {
    const Offsets start = rows.offsets(row);
    if (in.width() > 1) {
      map_run(aligned.empty() ? in : aligned[0], in, outs, start, columns, first, end);
    } else {
      for_lanes(first, end, [&](const Index& column) {
        const Offsets at = start + columns.offsets(column);
        write_all(outs, at, in.compute(in.load(at, 1), 1));
      });
    }
  }
}

/// Functions of positions, such as random numbers, share work among the vectors and components of a unit.
bool has_positions(const Plan& plan) { return std::ranges::contains(plan.operands(), nullptr, &Plan::Operand::buffer); }

void on_gpu(const Evaluation& evaluation) {
  const auto& [queue, plan, source, group, is_in_place] = evaluation;
  const DeviceProperties& device = queue.device().properties();
  // Operands that stand still along the vectors are loaded once for each, so their size does not count.
  std::size_t widest = 1;
  bool has_gaps = false;
  for (std::size_t operand = 0; operand < plan.operands().size(); ++operand) {
    const std::int64_t step = std::abs(plan.stride(operand, group));
    if (!plan.operands()[operand].buffer || step == 0) continue;
    widest = std::max(widest, element_bytes(plan.operands()[operand].type));
    has_gaps |= step > 1;
  }
  // With gaps between elements, wide vectors would spread each access of a plane over many lines.
  const auto most = std::max<unsigned>((has_gaps ? 4 : device.load_bytes) / widest, 1);
  const unsigned width = group.rank() == 1 ? plan.aligned_width(group, most) : plan.whole_width(group, most);

  // Enough bytes in flight to cover the memory's latency, once there is work for every unit that the device holds.
  const bool is_large = group.count() / width >= std::int64_t{device.processors} * 4096;
  const auto repeats = std::clamp<unsigned>((has_positions(plan) ? 64 : 32) / (width * widest), 1, is_large ? 8 : 1);
  constexpr std::int64_t units = 256;
  launch<map_flat>(queue, grid_of(queue.device(), ceil_div(group.count(), units * repeats * width), units),
                   evaluation.reader(group, width), evaluation.writers(group, width), plan.axes(group), repeats,
                   group.count() % width != 0);
}

void on_cpu(const Evaluation& evaluation) {
  const auto& [queue, plan, source, group, is_in_place] = evaluation;
  const Group rows = group.without(group.rank() - 1), columns = group.part(group.rank() - 1, group.rank());
  constexpr std::int64_t per_cube = 4096;
  const std::int64_t height = ceil_div(per_cube, columns.count());
  const Dim3 cubes{std::max<std::int64_t>(columns.count() / per_cube, 1), ceil_div(rows.count(), height)};

  const bool takes_lanes = plan.prefers_lanes() && columns.count() >= 8;
  unsigned width = takes_lanes ? 1 : run_width(evaluation, columns);
  MaybeReader aligned;
  if (width > 1 && has_positions(plan)) {
    const auto leaves = plan.operands().first(source.end_operand);
    const bool has_tensors = std::ranges::any_of(leaves, [](const Plan::Operand& leaf) { return leaf.buffer; });
    if (!has_tensors && (columns.count() % 64 == 0 || columns.count() >= 1024)) width = 64;
    aligned.push_back(evaluation.reader(columns, width));
  }
  launch<map_rows>(queue, {cubes, takes_lanes ? cpu_lanes(plan, queue.device()) : 1},
                   evaluation.reader(columns, width, Starts::Anywhere), aligned,
                   evaluation.writers(columns, width, Starts::Anywhere), plan.axes(rows), plan.axes(columns), per_cube,
                   height);
}

}  // namespace

unsigned cpu_lanes(const Plan& plan, const Device& device) {
  std::size_t widest = 1;
  for (const Plan::Operand& operand : plan.operands()) {
    widest = std::max(widest, element_bytes(computed_type(operand.type)));
  }
  return std::clamp<unsigned>(2 * device.properties().load_bytes / widest, 8, 64);
}

unsigned run_width(const Evaluation& evaluation, const Group& columns) {
  const std::int64_t lanes = cpu_lanes(evaluation.plan, evaluation.queue.device());
  return std::bit_floor(static_cast<unsigned>(std::min(lanes, columns.count())));
}

void map_run(const Reader& in, const Reader& ends, const Writers& outs, const Offsets& start, const Axes& columns,
             const Index& first, const Index& end) {
  const unsigned width = in.width();
  // The last vector may overlap the one before it, so it is read before any is written.
  const Offsets last = start + columns.offsets(end - width);
  const std::vector<AnyVec> last_values = ends.compute(ends.load(last, width), width);
  for (const Index column : range(first, end - width, width)) {
    const Offsets at = start + columns.offsets(column);
    write_all(outs, at, in.compute(in.load(at, width), width));
  }
  write_all(outs, last, last_values);
}

void evaluate_in_order(const Evaluation& evaluation) {
  if (is_gpu_shaped(evaluation.queue.device())) return on_gpu(evaluation);
  if (!evaluate_short_rows(evaluation)) on_cpu(evaluation);
}

}  // namespace cubist::ops
