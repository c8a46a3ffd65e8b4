// The look-back is a tree, so that totals are always combined in one order and no cube waits on a long chain of others.
// Level 0 has each segment's total, level 1 the total of each `radix` segments, and so on. The digits of a segment's
// number say how many entries of each level come before it, and the last segment of a group publishes the group's.
#include "ops/scan/chains.hpp"

#include "ops/scan/lanes.hpp"
#include "ops/sort/keys.hpp"

namespace cubist::ops::scanning {
namespace {

/// With this many cubes for each processor, the last to finish idle less of the device than cutting would cost.
constexpr unsigned plenty_of_cubes = 8;
/// A cube is through this many tiles before the board would have been cleared.
constexpr unsigned few_tiles = 2;

/// An entry is 32-bit pieces of a value, each in a word with this bit, so that no fence is needed.
constexpr std::uint64_t published = std::uint64_t{1} << 32;
constexpr unsigned counter_words = 16;

unsigned pieces_of(DType type) { return static_cast<unsigned>(ceil_div(static_cast<int>(element_bytes(type)), 4)); }

Vec<unsigned> to_pieces(const AnyVec& values) {
  if (values.type() == DType::Bool) return cast<unsigned>(values);
  if (element_bytes(values.type()) >= 4) return cast<unsigned>(reinterpret(values, DType::U32));
  return cast<unsigned>(reinterpret(values, sorting::bits_type(values.type())));
}

AnyVec from_pieces(const Vec<unsigned>& pieces, DType type) {
  if (type == DType::Bool) return cast(pieces, type);
  return reinterpret(cast(pieces, element_bytes(type) >= 4 ? DType::U32 : sorting::bits_type(type)), type);
}

}  // namespace

Index Chains::claim() const {
  if (!board) return cube_pos();
  const Slice<std::uint64_t> ticket = shared<std::uint64_t>(1);
  if_ (unit_pos() == 0) ticket[0] = atomic_add(*board, 0, 1);
  sync_cube();
  return cast<Index>(ticket[0]);
}

AnyVec Chains::carry(const Operator& op, const Index& chain, const Index& segment, unsigned width) const {
  return carries ? load_run(*carries, segment * count + chain, width) : op.identities(width);
}

void Chains::finish(const Index& chain, const Index& segment, const AnyVec& total) const {
  if (totals) vectorized(totals->slice(segment * count + chain), total.width())[0] = total;
}

AnyVec Chains::look_back(const Operator& op, const Index& chain, const Index& segment, const AnyVec& total,
                         unsigned spacing) const {
  const unsigned radix = cube_dim() / spacing;
  const unsigned width = total.width();
  const unsigned words = pieces_of(op.type()) * width;
  const U32 member = unit_pos() / spacing;
  const Bool exists = chain < count;
  const Index vectors = count / width;
  const auto word = [&](const Index& entry, unsigned i) -> U64& {
    return (*board)[(entry * words + i) * vectors + chain / width + counter_words];
  };
  const auto publish = [&](const Index& entry, const AnyVec& value, const Bool& wanted) {
    if_ (wanted & exists & (member == 0)) {
      const Vec<unsigned> pieces = to_pieces(value);
      for (unsigned i = 0; i < words; ++i) atomic_store(word(entry, i), cast<std::uint64_t>(pieces[i]) | published);
    }
  };
  const auto fetch = [&](const Index& entry) {
    const auto loaded = tabulate(words, [&](unsigned i) { return atomic_load(word(entry, i)); });
    return concat(loaded);
  };
  const auto is_missing = [&](const Vec<std::uint64_t>& loaded) {
    U64 all = published;
    for (unsigned i = 0; i < words; ++i) all &= loaded[i];
    return all == 0;
  };

  struct Level {
    Index own, awaited;
    Bool waits, is_last;
    Vec<std::uint64_t> loaded;
  };
  publish(segment, total, true);
  std::vector<Level> steps;
  Index first = 0;
  Index entries = segments;
  Index place = segment;
  for (unsigned level = 0; level < levels; ++level) {
    const Index digit = place % radix;
    const Vec<std::uint64_t> nothing = cast<std::uint64_t>(to_pieces(op.identities(width))) | published;
    Level& step = steps.emplace_back(
        Level{first + place, first + place - digit + member, exists & (member < digit), digit == radix - 1, nothing});
    if_ (step.waits) step.loaded = fetch(step.awaited);  // Most have long been there, so all levels load at once.
    first += entries;
    entries = (entries + (radix - 1)) / radix;
    place /= radix;
  }

  AnyVec before = op.identities(width);
  Bool ends_group = true;
  for (unsigned level = 0; level < levels; ++level) {
    Level& step = steps[level];
    while_ (is_missing(step.loaded)) step.loaded = fetch(step.awaited);
    const AnyVec earlier = from_pieces(cast<unsigned>(step.loaded), op.type());
    before = op(cube_scan(earlier, op.identities(width), op, spacing).total, before);
    ends_group &= step.is_last;
    if (level + 1 < levels) publish(steps[level + 1].own, op(before, total), ends_group);
  }
  return before;
}

void run_in_passes(const Job& job, std::int64_t chains, std::int64_t segments, const Launch& launch) {
  if (segments == 1) return launch({chains, segments});
  const AnyTensor totals = empty(job.queue, job.op.type(), {segments, chains});
  launch({.count = chains, .segments = segments, .totals = totals.buffer()});
  Operator op = job.op;
  op.is_exclusive = true;
  run(job.queue, totals, 0, op, totals);
  launch({.count = chains, .segments = segments, .carries = totals.buffer()});
}

Cut::Cut(const Device& device, std::int64_t cubes, std::int64_t tiles) : trips(tiles) {
  const std::int64_t plenty = std::int64_t{plenty_of_cubes} * device.properties().processors;
  if (tiles <= few_tiles || cubes >= plenty) return;
  looks_back = device.properties().features.forward_progress && device.properties().features.atomics64;
  trips = looks_back ? 1 : ceil_div(tiles, ceil_div(4 * plenty, cubes));
  segments = ceil_div(tiles, trips);
}

void Cut::run(const Job& job, std::int64_t chains, unsigned radix, const Launch& launch) const {
  if (!looks_back) return run_in_passes(job, chains, segments, launch);
  unsigned levels = 0;
  std::int64_t entries = 0;
  for (std::int64_t count = segments; count > 1; count = ceil_div(count, radix), ++levels) entries += count;
  const auto board = job.queue.zeros<std::uint64_t>(counter_words + entries * chains * pieces_of(job.op.type()));
  launch({.count = chains, .segments = segments, .board = board, .levels = levels});
}

}  // namespace cubist::ops::scanning
