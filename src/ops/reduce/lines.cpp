#include "ops/reduce/lines.hpp"

#include <cstdlib>

namespace cubist::ops::reduction {
namespace {

/// The least of 1, 2, 3, 4, 6, 8, 12 and so on that is at least `count`, so that few variants are compiled.
unsigned size_class(std::int64_t count) {
  const unsigned power = std::bit_ceil(static_cast<unsigned>(count));
  return power >= 4 && count <= power / 4 * 3 ? power / 4 * 3 : power;
}

bool is_ragged(const Tiling& tiling) { return tiling.across && tiling.starts == Starts::Anywhere; }

/// Whether a vector along a line is aligned in each contiguous tensor wherever it is aligned in the leader.
bool is_in_phase(const Work& work, unsigned width) {
  const Plan::Operand& leader = work.plan.operands()[work.leader];
  if (!leader.buffer || work.plan.stride(work.leader, work.line) != 1) return false;
  return std::ranges::all_of(work.plan.operands(), [&](const Plan::Operand& operand) {
    if (!operand.buffer) return true;
    std::int64_t differences = operand.offset - leader.offset;
    for (std::size_t axis = 0; axis < Dims::max_rank; ++axis)
      differences |= operand.strides[axis] - leader.strides[axis];
    const std::int64_t stride = operand.strides[work.line.last_axis()];
    return operand.buffer->memory().address % 16 == 0 && (stride == 0 || (stride == 1 && differences % width == 0));
  });
}

}  // namespace

void Tiling::fit(std::int64_t length, unsigned most_depth) {
  const std::int64_t row = std::int64_t{members} * step();
  const std::int64_t rows = ceil_div(peels() ? length - length % width : length, row);
  loops = rows > most_depth;
  depth = loops ? most_depth : size_class(rows);
  const std::int64_t whole_rows = (peels() ? length - (width - 1) : length) / row;
  whole_depth = loops ? 0 : depth;
  while (whole_depth > whole_rows || (whole_depth > 0 && size_class(whole_depth) != whole_depth)) --whole_depth;
}

std::int64_t Work::element_size() const {
  return static_cast<std::int64_t>(plan.operands().empty() ? sizeof(float)
                                                           : element_bytes(plan.operands()[leader].type));
}

std::int64_t Work::items(const Tiling& tiling) const {
  if (!tiling.across) return kept.count();
  return kept.count() / kept.last_extent() * ceil_div(kept.last_extent(), tiling.width);
}

std::int64_t Work::tiles(const Tiling& tiling) const {
  return ceil_div(items(tiling), std::int64_t{tiling.teams} * tiling.batch);
}

bool Work::lines_interleave() const {
  if (plan.operands().empty() || kept.last_extent() == 1) return false;
  const std::int64_t along = std::abs(plan.stride(leader, line)), across = std::abs(plan.stride(leader, kept));
  return along == 0 || (across != 0 && across < along);
}

Tiling Work::gpu_vectors(unsigned most) const {
  Tiling tiling{.across = lines_interleave()};
  if (plan.operands().empty() || std::abs(plan.stride(leader, vectors(tiling))) > 1) return tiling;
  tiling.width = plan.whole_width(vectors(tiling), most);
  // Peeling takes a member for each element at the ends, and is not worth it beside vectors of half the width.
  if (!tiling.across && 2 * tiling.width < most && length() >= std::int64_t{8} * most * most &&
      is_in_phase(*this, most)) {
    tiling.starts = Starts::WhereAligned;
    tiling.width = most;
  }
  return tiling;
}

Tiling Work::cpu_vectors(unsigned most, std::int64_t short_line) const {
  Tiling tiling{.across = lines_interleave() || (length() < short_line && kept.last_extent() > length())};
  const std::int64_t extent = vectors(tiling).last_extent();
  tiling.width = power_within(extent, most);
  if (extent % tiling.width != 0) tiling.starts = Starts::Anywhere;
  return tiling;
}

void share_along(Tiling& tiling, const Work& work, unsigned most_depth, unsigned most_members) {
  const DeviceProperties& device = work.device.properties();
  const std::int64_t vectors = work.length() / tiling.width;
  const unsigned units = power_within(device.max_units, usual_units);
  // More members make a plane's accesses fall closer together, and fewer have less to tell each other.
  const unsigned for_locality = std::max(power_up_to(ceil_div(vectors, 4), 16), power_up_to(vectors / 2, 4));
  tiling.members = std::max(power_up_to(ceil_div(vectors, most_depth), most_members), for_locality);
  tiling.members = std::min(tiling.members, std::bit_floor(device.max_units));
  tiling.fit(work.length(), most_depth);
  tiling.teams = std::max(units / tiling.members, 1U);
  add_batch(tiling, work, most_depth);
}

void add_batch(Tiling& tiling, const Work& work, unsigned most_depth) {
  if (work.tiles(tiling) >= std::int64_t{8} * work.device.properties().processors) {
    tiling.batch = power_within(most_depth / tiling.depth, 4);
  }
}

Lines::Lines(const Work& work, const Tiling& tiling, std::int64_t parts)
    : tiling_(tiling),
      kept_(work.plan.axes(is_ragged(tiling) ? work.kept.without(work.kept.rank() - 1) : work.kept)),
      line_(work.plan.axes(work.line)),
      items_(work.items(tiling)),
      cubes_(work.tiles(tiling) * parts) {
  if (is_ragged(tiling)) {
    const std::size_t rank = work.kept.rank();
    ragged_.emplace(work.plan.axes(work.kept.part(rank - 1, rank)), ceil_div(work.kept.last_extent(), tiling.width));
  }
  if (tiling.peels()) phase_.emplace(work.leader, work.plan.operands()[work.leader].offset);
  if (parts > 1) {
    const std::int64_t whole = work.length() - (tiling.peels() ? work.length() % tiling.width : 0);
    parts_.emplace(parts, ceil_div(ceil_div(whole, parts), tiling.trip()) * tiling.trip(),
                   tiling.across ? work.tiles(tiling) : parts);
  }
}

U32 Lines::member() const { return tiling_.across ? unit_pos() / tiling_.teams : unit_pos() % tiling_.members; }

Index Lines::tile() const {
  if (!parts_) return cube_pos();
  return tiling_.across ? cube_pos() % parts_->neighbours : cube_pos() / parts_->neighbours;
}

Index Lines::part() const {
  if (!parts_) return 0;
  return tiling_.across ? cube_pos() / parts_->neighbours : cube_pos() % parts_->neighbours;
}

Index Lines::item(unsigned in_batch) const {
  const U32 team = tiling_.across ? unit_pos() % tiling_.teams : unit_pos() / tiling_.members;
  return (tile() * tiling_.batch + in_batch) * tiling_.teams + team;
}

Offsets Lines::start(const Index& item, Index& repeated) const {
  if (!ragged_) return kept_.offsets(tiling_.across ? item * tiling_.width : item);
  const Index row = item / ragged_->vectors;
  const Index column = (item - row * ragged_->vectors.value()) * tiling_.width;
  const Offsets outer = kept_.offsets(row);
  repeated = column - min(column, ragged_->axis.count() - tiling_.width);
  return outer + ragged_->axis.offsets(column - repeated);
}

Stretch Lines::stretch(const Index& item, const Index& part) const {
  Index repeated = 0;
  Stretch result{start(min(item, items_ - 1), repeated), item < items_, 0, length(), repeated};
  Index singles = 0;
  if (phase_) {
    result.first = (0 - phase_->offset - result.start[phase_->operand]) % tiling_.width;
    const Index body = (length() - result.first) / tiling_.width * tiling_.width;
    result.end = result.first + body;
    const Index own = member();
    result.single = min(select(own < result.first, own, own + body), length() - 1);
    singles = select(part == 0, length() - body, 0);
    result.has_single = own < singles;
  }
  if (parts_) {
    result.first += part * parts_->span;
    result.end = min(result.first + parts_->span, result.end);
    result.first = min(result.first, result.end);
  }
  result.count = result.end - result.first + singles;
  return result;
}

void Lines::write(const Writer& out, const Stretch& stretch, const Offsets& at, const AnyVec& values) const {
  if (!ragged_) return out.write(at, values);
  const AnyVec stored = cast(values, out.type());
  if_ (stretch.repeated == 0) {
    out.write(at, stored);
  } else {
    const Slice<AnyVec> staged = local(out.type(), 1, tiling_.width);
    staged[0] = stored;
    for (const Index i : range(stretch.repeated, tiling_.width)) out.write(at + ragged_->axis.offsets(i), staged[0][i]);
  }
}

Vec<bool> components_from(const Index& first, unsigned width) {
  std::vector<I32> numbers;
  numbers.reserve(width);
  for (unsigned i = 0; i < width; ++i) numbers.emplace_back(i);
  return concat(numbers) >= cast<int>(min(first, width));
}

}  // namespace cubist::ops::reduction
