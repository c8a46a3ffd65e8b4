// Each step joins neighbouring runs of members, in their order. Members that share a plane meet by shuffles, and the
// runs that this leaves meet in shared memory.
#include <cubist/ops/cube_reduce.hpp>

#include <bit>
#include <numeric>

#include <cubist/lang/slice.hpp>

#include "ops/reduce/values.hpp"
#include "support/fail.hpp"

namespace cubist::ops::detail {
namespace {

using namespace reduction;
using Combine = std::function<Values(const Values&, const Values&)>;

/// How many members in a row are sure to be in one plane: a power of two.
unsigned members_in_plane(Teams teams) {
  const bool can_shuffle = device_properties().features.planes && plane_size() % teams.spacing == 0;
  return can_shuffle && teams.members > 1 ? std::gcd(teams.members, plane_size() / teams.spacing) : 1;
}

/// Joins the values of the first `count` of each `run` members, and gives all of the run the result.
Values join_by_shuffles(Values values, const Combine& combine, unsigned count, unsigned run, unsigned spacing) {
  if (run == 1) return values;
  const U32 place = unit_pos() / spacing % run;
  for (unsigned distance = 1; distance < count; distance *= 2) {
    const Values later =
        generate(values.size(), [&](std::size_t i) { return plane_shuffle_xor(values[i], distance * spacing); });
    const Values joined = combine(values, later);
    assign(values, std::has_single_bit(count) ? joined : choose(place + distance < count, joined, values));
  }
  const U32 first = lane_pos() - place * spacing;
  return generate(values.size(), [&](std::size_t i) { return plane_shuffle(values[i], first); });
}

}  // namespace

Values reduce_teams(const Values& values, const Combine& combine, Teams teams, Location where) {
  if (teams.members == 0 && teams.spacing != 0) teams.members = cube_dim() / teams.spacing;
  const std::uint64_t span = std::uint64_t{teams.members} * teams.spacing;
  if (span == 0 || cube_dim() % span != 0) {
    fail_at(where, "a cube of {} units does not divide into teams of {} members that are {} apart", cube_dim(),
            teams.members, teams.spacing);
  }
  const unsigned spacing = teams.spacing;
  const unsigned run = members_in_plane(teams);
  const unsigned runs = teams.members / run;
  Values own = join_by_shuffles(values, combine, run, run, spacing);
  if (runs == 1) return own;

  std::vector<Slice<AnyVec>> arrays;
  arrays.reserve(own.size());
  std::size_t bytes = 0;
  for (const AnyVec& value : own) {
    arrays.push_back(shared(value.type(), cube_dim() / run, value.width()));
    bytes += element_bytes(value.type()) * value.width();
  }
  const U32 member = unit_pos() / spacing % teams.members;
  const U32 first_slot = unit_pos() / (teams.members * spacing) * (runs * spacing) + unit_pos() % spacing;
  const auto load = [&](const U32& which) {
    return generate(own.size(), [&](std::size_t i) { return arrays[i][first_slot + which * spacing]; });
  };
  const auto store = [&](const U32& which, const Values& stored) {
    for (std::size_t i = 0; i < own.size(); ++i) arrays[i][first_slot + which * spacing] = stored[i];
  };

  sync_cube();  // In a loop, others may still be reading the last trip's result.
  if_ (member % run == 0) store(member / run, own);
  sync_cube();
  // If there are few slots, the members of each run load them all, with no more barriers.
  const unsigned each = (runs + run - 1) / run;
  if (each == 1 || (runs % each == 0 && each * bytes <= 64)) {
    const U32 first = min(member % run, runs / each - 1) * each;
    assign(own, load(first));
    for (unsigned i = 1; i < each; ++i) assign(own, combine(own, load(first + i)));
    return join_by_shuffles(own, combine, runs / each, run, spacing);
  }

  for (unsigned distance = 1; distance < runs; distance *= 2) {
    const U32 left = member * (2 * distance);
    if_ (left + distance < runs) {
      const Values earlier = load(left);
      store(left, combine(earlier, load(left + distance)));
    }
    sync_cube();
  }
  return load(0);
}

}  // namespace cubist::ops::detail
