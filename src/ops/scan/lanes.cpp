#include "ops/scan/lanes.hpp"

namespace cubist::ops::scanning {
namespace {

constexpr unsigned word_bits = 32;

Vec<unsigned> vote(const Bool& condition) {
  if (lanes() == 1) return cast<unsigned>(condition);
  return extract(plane_ballot(condition), 0, (lanes() + word_bits - 1) / word_bits);
}

}  // namespace

unsigned lanes() { return cube_dim() > 1 && device_properties().features.planes ? plane_size() : 1; }
U32 own_lane() { return unit_pos() % lanes(); }
U32 own_plane() { return unit_pos() / lanes(); }

LaneSet::LaneSet(const Bool& condition) : words_(vote(condition)) {}

LaneSet LaneSet::matching(const U32& value, unsigned bits) {
  if (lanes() == 1) return LaneSet(Bool(true));
  Vec<unsigned> same = lanes() < word_bits ? (1U << lanes()) - 1 : ~0U;
  for (unsigned bit = 0; bit < bits; ++bit) {
    const Bool set = (value & (1U << bit)) != 0;
    const Vec<unsigned> others = vote(set);
    same &= select(set, others, ~others);
  }
  return LaneSet(same);
}

U32 LaneSet::count() const { return vector_sum(count_ones(words_)); }

U32 LaneSet::count_before() const {
  const U32 lane = own_lane();
  const U32 lower = (U32(1) << lane) - 1;  // In the lane's own word, since shifts wrap.
  if (words_.width() == 1) return count_ones(words_[0] & lower);
  U32 count = 0;
  for (unsigned word = 0; word < words_.width(); ++word) {
    const U32 whole = select(lane / word_bits > word, ~0U, 0U);
    count += count_ones(words_[word] & select(lane / word_bits == word, lower, whole));
  }
  return count;
}

void sync_lanes() {
  if (lanes() > 1) sync_plane();
}

void spread(unsigned count, const std::function<void(const U32&)>& body) {
  const unsigned whole = count / cube_dim() * cube_dim();
  for (const U32 first : range(0U, whole, cube_dim())) body(first + unit_pos());
  if (whole == count) return;
  if_ (unit_pos() < count - whole) body(whole + unit_pos());
}

void in_batches(const U32& count, const std::function<void(const U32&, unsigned)>& body) {
  constexpr unsigned size = 8;
  const U32 whole = count / size * size;
  for (const U32 first : range(0U, whole, size)) body(first, size);
  for (const U32 first : range(whole, count).never_unroll()) body(first, 1);
}

}  // namespace cubist::ops::scanning
