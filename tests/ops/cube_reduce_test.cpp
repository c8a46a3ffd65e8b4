#include <cubist/ops/cube_reduce.hpp>

#include <cubist/lang/launch.hpp>

#include "support.hpp"

namespace {

using namespace cubist;
using namespace cubist::test;

DEVICE_SUITE(CubeReduce);

/// Composes the maps x -> a x + b, which do not commute.
template <class T>
std::pair<T, T> compose(const std::pair<T, T>& f, const std::pair<T, T>& g) {
  return {f.first * g.first, f.second * g.first + g.second};
}

void compose_in_teams(const Slice<unsigned>& out, ops::Teams teams, U32 trips) {
  for (const U32& trip : range(trips)) {
    const std::pair<U32, U32> own{2 * unit_pos() + 3, unit_pos() + trip};
    out[unit_pos()] += ops::cube_reduce(own, compose<U32>, teams).second;
  }
}

TEST_P(CubeReduce, EachMemberGetsItsTeamsResultInOrder) {
  struct Case {
    unsigned units, members, spacing;
  };
  for (const auto [units, members, spacing] :
       {Case{1, 1, 1}, {256, 256, 1}, {96, 96, 1}, {100, 100, 1}, {42, 7, 3}, {64, 8, 1}, {128, 16, 4}, {256, 4, 64}}) {
    std::vector<unsigned> expected(units);
    for (unsigned i = 0; i < 2 * units; ++i) {
      const unsigned unit = i % units;
      std::pair<unsigned, unsigned> total{1, 0};
      for (unsigned member = 0; member < members; ++member) {
        const unsigned other = unit - unit / spacing % members * spacing + member * spacing;
        total = compose(total, {2 * other + 3, other + i / units});
      }
      expected[unit] += total.second;
    }
    const Buffer<unsigned> out = queue().zeros<unsigned>(units);
    launch<compose_in_teams>(queue(), {1, units}, out, {members, spacing}, 2);
    EXPECT_EQ(queue().read(out), expected) << units << " units in teams of " << members << ", " << spacing << " apart";
  }
}

TEST_P(CubeReduce, TakesEachKindOfValue) {
  constexpr auto kernel = [](const Slice<float>& out) {
    const auto add = [](const auto& a, const auto& b) { return a + b; };
    const F32 own = cast<float>(unit_pos());
    out[0] = ops::cube_reduce(concat(own, 1), add)[1];
    out[1] = cast<float>(ops::cube_reduce(absolute_pos(), add));
    out[2] = cast<float>(ops::cube_reduce(cast(own, DType::F16), [](const Any& a, const Any& b) { return max(a, b); }));
    out[3] = cast<float>(ops::cube_reduce(own == 50, [](const Bool& a, const Bool& b) { return a | b; }));
  };
  const Buffer<float> out = queue().empty<float>(4);
  launch<kernel>(queue(), {1, 64}, out);
  EXPECT_EQ(queue().read(out), (std::vector<float>{64, 2016, 63, 1}));
  EXPECT_ERROR("a cube of 64 units does not divide into teams of 3 members that are 2 apart",
               launch<compose_in_teams>(queue(), {1, 64}, queue().zeros<unsigned>(64), {3, 2}, 1));
}

}  // namespace
