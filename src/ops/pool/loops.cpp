// Windows whose lengths are run-time values. The members of a team take turns along each axis of their window.
#include <cubist/ops/cube_reduce.hpp>

#include "ops/divisor.hpp"
#include "ops/pool/problem.hpp"

namespace cubist::ops::pooling {
namespace {

/// The elements of one window along one axis.
struct Run {
  Index first, count, step;
  Index counted;  ///< What its average divides by.
};

struct Even {
  Index in, window, stride, padding;
  Divisor dilation;
  Index padded;  ///< The extent with its padding, and a step more. As an argument, it makes an Index wide enough.

  Run run(const Index& result, Kind kind) const {
    const Index start = result * stride;
    const auto taps_before = [&](const Index& end) {
      return min((max(end, start) - start + dilation.value() - 1) / dilation, window);
    };
    const Index skipped = taps_before(padding);
    const Index count = taps_before(in + padding) - skipped;
    return {start + skipped * dilation.value() - padding, count, dilation.value(),
            kind == Kind::AverageWithPadding ? taps_before(padded - dilation.value()) : count};
  }
};

/// The input's extent is `whole` times the output's, and `spare` more.
struct Uneven {
  Index whole, spare;
  Divisor out;
  Index greatest;  ///< Of the products below. As an argument, it makes an Index wide enough.

  Run run(const Index& result) const {
    const Index first = result * whole + result * spare / out;
    const Index count = (result + 1) * whole + ((result + 1) * spare + out.value() - 1) / out - first;
    return {first, count, 1, count};
  }
};

struct LoopAxis {
  std::optional<Even> even;
  std::optional<Uneven> uneven;
  unsigned members;
  U64 in_step, out_step;  ///< In vectors.
  Divisor results;        ///< 1 for the outermost, which takes what the others leave.
};

struct Job {
  Kind kind;
  unsigned width;
  unsigned members, spacing;
  bool steps_by_one, stores_by_one;
  /// If a cube has a unit for each result along the last axis, and they agree on the others: that axis's extent.
  std::optional<Index> columns;
  Slice<const Any> input;
  Slice<Any> output;
  Index in_first, out_first, results;
  InlineVector<LoopAxis, Dims::max_rank> axes;
};

/// A pooled axis, as one member walks it.
struct Walk {
  Index count, step;
  U32 member;
  unsigned members;
};

void pool_loops(const Job& job) {
  const auto no_bounds_checks = unchecked();
  const Combiner combine(job.kind, job.input.type());
  const unsigned teams = cube_dim() / job.members;
  const U32 team = unit_pos() / (job.members * job.spacing) * job.spacing + unit_pos() % job.spacing;
  const U32 member = teams == 1 ? unit_pos() : unit_pos() / job.spacing % job.members;
  const Index number = teams == 1 || job.columns ? cube_pos() : cube_pos() * teams + team;

  Index rest = min(number, job.results - 1), from = job.in_first, to = job.out_first;
  U32 turns = member;
  Any counted = cast(1, combine.type());
  std::vector<Walk> walks;  // Innermost first.
  for (std::size_t i = job.axes.size(); i-- > 0;) {
    const LoopAxis& axis = job.axes[i];
    const bool is_last = i + 1 == job.axes.size();
    Index result = i == 0 ? rest : axis.results.take_from(rest);
    if (is_last && job.columns) {
      result = result * cube_dim() + unit_pos();
      if_ (result >= *job.columns) return;
    }
    const Index step = job.steps_by_one && is_last ? Index(1) : cast<Index>(axis.in_step);
    to += job.stores_by_one && is_last ? result : result * cast<Index>(axis.out_step);
    if (!axis.even && !axis.uneven) {
      from += result * step;
      continue;
    }
    const Run run = axis.even ? axis.even->run(result, job.kind) : axis.uneven->run(result);
    from += run.first * step;
    counted *= cast(run.counted, combine.type());
    walks.push_back(
        {run.count, run.step * step, axis.members == job.members ? turns : turns % axis.members, axis.members});
    turns /= axis.members;
  }

  AnyVec whole = splat(combine.identity(), job.width);
  const auto walk = [&](this const auto& self, std::size_t depth, const Index& at) -> void {
    if (depth == 0) {
      whole = combine(whole, cast(vectorized(job.input, job.width)[at], combine.type()));
      return;
    }
    const Walk& along = walks[depth - 1];
    for (const Index i : range(Index(along.member), along.count, along.members)) self(depth - 1, at + i * along.step);
  };
  walk(walks.size(), from);
  if (job.members > 1) whole = cube_reduce(whole, combine, {job.members, job.spacing});
  if (job.kind != Kind::Max) whole /= counted;
  if_ ((member == 0) & (number < job.results)) vectorized(job.output, job.width)[to] = cast(whole, job.output.type());
}

using Members = std::array<unsigned, Dims::max_rank>;

/// A team lies along the last axis if that is pooled, so that it reads neighbours. On a GPU it then grows along the
/// others until there are units enough.
Members choose_members(const Problem& problem, const Device& device, std::int64_t results) {
  Members members{1, 1, 1, 1, 1, 1, 1, 1};
  const std::size_t last = problem.axes.size() - 1;
  const auto length = static_cast<std::uint64_t>(problem.last().window);
  if (!is_gpu_shaped(device)) {
    members[last] = length < 8 ? 1 : length <= 16 ? 16 : 32;
    return members;
  }
  unsigned all = members[last] = std::clamp<std::uint64_t>(std::bit_floor(length / 2), 1, 32);
  const unsigned most = problem.last().is_plain() ? 64 : 256;
  for (std::size_t axis = last + 1; axis-- > 0;) {
    while (all < most && results * all < device.properties().processors * 2048 &&
           members[axis] * 2 <= problem.axes[axis].window) {
      members[axis] *= 2;
      all *= 2;
    }
  }
  return members;
}

}  // namespace

void pool_in_loops(const Queue& queue, const Problem& problem) {
  const std::int64_t width = problem.channel_width(queue.device());
  const std::int64_t results = static_cast<std::int64_t>(problem.output.size()) / width;
  const Members members = choose_members(problem, queue.device(), results);
  const unsigned team = std::ranges::fold_left(members, 1U, std::multiplies());
  const bool is_gpu = is_gpu_shaped(queue.device());
  const bool by_columns = !is_gpu && width == 1 && problem.last().is_plain();
  const unsigned units = is_gpu ? 256 : by_columns ? lanes_for(problem.last()) : team > 1 ? team : width > 1 ? 1 : 32;
  const std::int64_t per_row = ceil_div(problem.last().out, by_columns ? units : width);
  const std::int64_t groups = static_cast<std::int64_t>(problem.output.size()) / problem.last().out * per_row;
  Job job{problem.kind,
          static_cast<unsigned>(width),
          team,
          problem.last().is_plain() && team > 1 ? units / team : 1,
          problem.last().in_step == 1,
          problem.last().out_step == 1,
          by_columns ? std::optional<Index>(problem.last().out) : std::nullopt,
          problem.input.buffer(),
          problem.output.buffer(),
          problem.input.offset() / width,
          problem.output.offset() / width,
          groups};
  for (std::size_t i = 0; i < problem.axes.size(); ++i) {
    const Windows& axis = problem.axes[i];
    const std::int64_t own_width = i + 1 == problem.axes.size() ? width : 1;
    const auto in_vectors = [&](std::int64_t step) { return static_cast<std::uint64_t>(step * own_width / width); };
    LoopAxis& loop = job.axes.emplace_back(std::nullopt, std::nullopt, members[i], in_vectors(axis.in_step),
                                           in_vectors(axis.out_step),
                                           Divisor(i == 0                         ? 1
                                                   : i + 1 == problem.axes.size() ? per_row
                                                                                  : axis.out));
    if (axis.is_uneven) {
      loop.uneven.emplace(axis.in / axis.out, axis.in % axis.out, Divisor(axis.out),
                          axis.out * (axis.in % axis.out + 1));
    } else if (!axis.is_plain()) {
      loop.even.emplace(axis.in, axis.window, axis.stride, axis.padding, Divisor(axis.dilation),
                        axis.in + 2 * axis.padding + axis.dilation);
    }
  }
  launch<pool_loops>(queue, grid_of(queue.device(), by_columns ? groups : ceil_div(groups, units / team), units), job);
}

}  // namespace cubist::ops::pooling
