#include "backends/check/races.hpp"

#include <algorithm>
#include <bit>

namespace cubist::backends::check {
namespace {

/// After this many events the detector starts afresh, which bounds its memory.
constexpr std::size_t max_events = std::size_t{1} << 24;
constexpr std::size_t max_cell_bytes = 16;

bool conflict(const Event& past, const Event& now, bool silent) {
  if (!past.writes && !now.writes) return false;
  if (past.atomic && now.atomic) return past.cube != now.cube && (past.cube_scope || now.cube_scope);
  // Plain stores of one value leave that value in any order.
  const bool are_plain_stores = past.writes && now.writes && !past.atomic && !now.atomic && past.agent == 0;
  return !silent || !are_plain_stores;
}

/// Whether `now` conflicts with all that `past` does.
bool covers(const Event& now, const Event& past) {
  return (now.writes || !past.writes) && (!now.atomic || (past.atomic && (now.cube_scope || !past.cube_scope)));
}

}  // namespace

std::span<Shadow::Cell> Shadow::cells(std::size_t offset, std::size_t bytes) {
  Page& page = pages_[offset / page_bytes];
  const auto shift = static_cast<unsigned>(__builtin_ctzll(offset | bytes | max_cell_bytes));
  if (page.cells.empty()) {
    page.cells.resize(page_bytes >> shift);
    page.shift = shift;
  } else if (shift < page.shift) {
    std::vector<Cell> finer(page_bytes >> shift);
    for (std::size_t i = 0; i < finer.size(); ++i) finer[i] = page.cells[i >> (page.shift - shift)];
    page = {std::move(finer), shift};
  }
  return {page.cells.data() + (offset % page_bytes >> page.shift), bytes >> page.shift};
}

void Shadow::clear() {
  for (Page& page : pages_) page.cells.clear();
}

Touch RaceDetector::begin(const Event& event) {
  if (events_.size() >= max_events && event.agent == 0) {
    for (Shadow& shadow : shadows_) shadow.clear();
    std::ranges::fill(last_event_, 0);
    events_.resize(1);
  }
  events_.push_back(event);
  return static_cast<Touch>(events_.size() - 1) * plane_size;
}

Touch RaceDetector::begin(std::size_t instruction, const ir::Op& op, unsigned plane) {
  std::uint32_t& number = last_event_[instruction];
  const Event& last = events_[number];
  if (number == 0 || last.cube != ordering_.cube() || last.plane != plane || last.time != ordering_.now()) {
    const bool writes = (op.info().effects & ir::Writes) != 0;
    const bool atomic = op.code != ir::Opcode::Load && op.code != ir::Opcode::Store;
    const bool cube_scope = atomic && static_cast<ir::Scope>(op.attributes[2]) == ir::Scope::Cube;
    number = begin({&op, ordering_.cube(), ordering_.now(), plane, writes, atomic, cube_scope}) / plane_size;
  }
  return number * plane_size;
}

Touch RaceDetector::record(Shadow& shadow, std::size_t offset, std::size_t bytes, Touch touch, bool silent) {
  while (bytes > 0) {
    const std::size_t taken = std::min(bytes, Shadow::page_bytes - offset % Shadow::page_bytes);
    for (Shadow::Cell& cell : shadow.cells(offset, taken)) {
      if (const Touch rival = record(cell, touch, silent, shadow.fence)) return rival;
    }
    offset += taken;
    bytes -= taken;
  }
  return 0;
}

Touch RaceDetector::record(Shadow::Cell& cell, Touch touch, bool silent, Fenced fence) {
  constexpr unsigned capacity = Shadow::Cell::capacity;
  const Event& now = event(touch);
  const unsigned self = now.plane * plane_size + touch % plane_size;
  Touch* touches = cell.touches;
  unsigned kept = 0;
  unsigned settled = 0;  // The newest kept touch, other than the first, that precedes this one.
  for (unsigned i = 0; i < capacity && touches[i] != 0; ++i) {
    const Event& past = event(touches[i]);
    const Ordering::Moment moment = moment_of(touches[i]);
    const Fenced through = now.needs_fence && past.writes && !past.needs_fence ? fence : Fenced::None;
    bool ordered = through == Fenced::None && ordering_.plainly_precedes(moment, self);
    if (!ordered && conflict(past, now, silent)) {
      if (!ordering_.precedes(moment, self, through)) return touches[i];
      ordered = true;
    }
    if (ordered && covers(now, past)) continue;
    if (ordered) settled = kept;
    touches[kept++] = touches[i];
  }
  if (kept < capacity) {
    touches[kept++] = touch;
    while (kept < capacity) touches[kept++] = 0;
    return 0;
  }
  // The cell is full. The further apart two touches are, the less likely that anything orders both before a third.
  if (settled == 1) touches[1] = touches[2];
  if (settled != 0 || distance(touches[1], touch) >= distance(touches[1], touches[2])) touches[2] = touch;
  return 0;
}

unsigned RaceDetector::distance(Touch a, Touch b) const {
  const Event& first = event(a);
  const Event& second = event(b);
  if (first.cube != second.cube) return 3;
  if (first.plane != second.plane) return 2;
  return a % plane_size != b % plane_size ? 1 : 0;
}

}  // namespace cubist::backends::check
