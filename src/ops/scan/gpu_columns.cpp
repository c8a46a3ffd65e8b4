// Scans along an outer axis. A cube's x runs across the columns, and each unit holds a few steps down a vector of them.
#include "ops/scan/chains.hpp"
#include "ops/scan/lanes.hpp"
#include "ops/scan/stream.hpp"

namespace cubist::ops::scanning {
namespace {

constexpr unsigned column_units = 256;
constexpr unsigned column_unit_bytes = 128;
constexpr unsigned most_steps = 16;
/// The units across a cube that goes far down: enough to fill a cache line.
constexpr unsigned narrow_cube = 8;
/// With this many vectors of columns for each processor, a unit takes its own all the way down.
constexpr unsigned plenty_of_columns = 1024;

void scan_columns(const Reader& in, const Writer& out, const Axes& across, const Axes& along, const Operator& op,
                  unsigned steps, const Chains& chains, Index strips, Index trips) {
  const unsigned width = in.width();
  const unsigned spacing = cube_dim(Axis::X);
  const Index job = chains.claim();
  const Index segment = chains.is_cut() ? job / strips : Index(0);
  if (chains.is_cut()) {
    if_ (segment >= chains.segments) return;
  }
  const Index column = ((job - segment * strips) * spacing + unit_pos(Axis::X)) * width;
  const Bool exists = column < across.count();
  const Index end = select(exists, along.count(), 0);
  const Offsets top = across.offsets(column);
  const unsigned tile_size = cube_dim(Axis::Y) * steps;
  const Index first = segment * trips * tile_size;

  AnyVec carry = op.identities(width);
  if_ (exists) carry = chains.carry(op, column, segment, width);
  const auto scan_tile = [&](const Index& tile) {
    const Index row = tile + unit_pos(Axis::Y) * steps;
    const Offsets start = top + along.offsets(row);
    const auto loaded =
        tabulate(steps, [&](unsigned i) { return load_if(in, start + along.stride() * i, row + i < end); });
    std::vector<AnyVec> items;
    AnyVec total = op.identities(width);
    for (unsigned i = 0; i < steps; ++i) {
      const AnyVec before = total;
      const AnyVec value = cast(in.compute(loaded[i], width).back(), op.type());
      total = i == 0 ? value : op(before, value);
      items.push_back(op.is_exclusive ? before : total);
    }
    const Scanned<AnyVec> units = cube_scan(total, op.identities(width), op, spacing);
    if (chains.board) carry = chains.look_back(op, column, segment, units.total, spacing);
    const AnyVec before = op(carry, units.before);
    for (unsigned i = 0; i < steps && !chains.totals; ++i) {
      const AnyVec result = cast(op(before, items[i]), out.type());
      if_ (row + i < end) out.write(start + along.stride() * i, result);
    }
    carry = op(carry, units.total);
  };
  if (chains.board) return scan_tile(first);
  for (const Index tile : range(first, min(first + trips * tile_size, along.count()), tile_size)) scan_tile(tile);
  if_ (exists & (unit_pos(Axis::Y) == 0)) chains.finish(column, segment, carry);
}

/// The units down a cube: few for short columns or many of them, since those need not talk.
unsigned cube_height(const Device& device, std::int64_t vectors, std::int64_t units_down) {
  if (units_down <= 4 || vectors >= std::int64_t{plenty_of_columns} * device.properties().processors) return 1;
  if (units_down <= 16) return 8;
  return column_units / std::bit_ceil(static_cast<unsigned>(std::min<std::int64_t>(vectors, narrow_cube)));
}

}  // namespace

void scan_gpu_columns(const Job& job) {
  const Plan& plan = job.plan;
  const Device& device = job.queue.device();
  const Group across = job.across();
  const unsigned width = plan.whole_width(across, std::min(plan.best_width(device), 8U));
  const auto total_bytes = static_cast<unsigned>(std::max<std::size_t>(element_bytes(job.op.type()), 4));
  unsigned steps = std::clamp<unsigned>(column_unit_bytes / total_bytes / width, 1, most_steps);
  if (job.length() <= 4) steps = std::min(steps, 4U);

  const std::int64_t vectors = across.count() / width;
  const std::int64_t units_down = ceil_div(job.length(), steps);
  const unsigned height = cube_height(device, vectors, units_down);
  const std::int64_t strips = ceil_div(vectors, column_units / height);
  const std::int64_t tiles = ceil_div(units_down, height);
  const Cut cut = height == 1 ? Cut(tiles) : Cut(device, strips, tiles);
  cut.run(job, across.count(), height, [&](const Chains& chains) {
    launch<scan_columns>(job.queue, grid_of(device, strips * cut.segments, {column_units / height, height}),
                         plan.reader(job.source, across, width), plan.writer(job.out, across, width), plan.axes(across),
                         plan.axes(job.along()), job.op, steps, chains, strips, cut.trips);
  });
}

}  // namespace cubist::ops::scanning
