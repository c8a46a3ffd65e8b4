#include "ops/attention/splits.hpp"

namespace cubist::ops::attending {
namespace {

constexpr std::int64_t most_splits = 64;

/// A unit for each element of the result.
void join_splits(const Problem& problem, Slice<const float> partials, U32 splits) {
  constexpr unsigned at_once = 8;
  const unsigned size = problem.out.size();
  const Index position = cube_pos() * cube_dim() + unit_pos();
  const Index row = position / size;
  const U32 column = cast<unsigned>(position % size);
  const Index queries = problem.queries.tensor.shape(2), heads = problem.queries.tensor.shape(1);
  const Index whole_head = row / queries;
  const Index batch = whole_head / heads;
  if_ (batch >= problem.batch_count()) return;

  const auto no_bounds_checks = unchecked();
  F32 peak = no_peak, total = 0, sum = 0;
  for (auto first : range(0U, splits, at_once)) {
    const auto field = [&](const U32& which) {
      return concat(each(at_once, [&](unsigned i) -> F32 {
        const U32 split = min(first + i, splits - 1);
        return partials[(row * splits + split) * (size + 2) + which];
      }));
    };
    const Vec<float> sums = field(column), peaks = field(size), totals = field(size + 1);
    const F32 risen = max(peak, highest(peaks));
    const F32 decay = problem.weights(splat(peak - risen, 1))[0];
    const Vec<bool> exists = counting(0, at_once) < cast<int>(splits - first);
    const Vec<float> weights = select(exists, problem.weights(peaks - risen), 0);
    total = fma(total, decay, dot(totals, weights));
    sum = fma(sum, decay, dot(sums, weights));
    peak = risen;
  }
  const U32 batch_number = cast<unsigned>(batch), head = cast<unsigned>(whole_head % heads);
  const Index start = problem.out.start(batch_number, head);
  const Index at = problem.out.row(start, cast<int>(row % queries));
  store(problem.out, at, column, sum * normalizer(splat(total, 1)));
}

}  // namespace

Splits::Splits(const Queue& queue, const Request& request, unsigned rows, unsigned step, std::int64_t wanted_cubes,
               std::int64_t least_keys)
    : rows_(rows), step_(step) {
  const std::int64_t tiles = ceil_div(request.query_count() * request.group(), rows);
  const std::int64_t whole = request.batch() * request.key_heads() * tiles;
  const std::int64_t count =
      std::clamp<std::int64_t>(std::min(wanted_cubes / whole, request.key_count() / least_keys), 1, most_splits);
  cubes_ = whole * count;
  tiles_ = tiles;
  count_ = count;
  if (count == 1) return;
  const std::int64_t records = request.batch() * request.heads() * request.query_count() * count;
  partials_.emplace(queue.empty<float>(records * (request.value_size() + 2)));
}

void Splits::join(const Queue& queue, const Request& request, const Problem& problem) const {
  constexpr unsigned units = 64;
  if (!partials_) return;
  launch<join_splits>(queue,
                      grid_of(queue.device(), ceil_div(static_cast<std::int64_t>(request.out.size()), units), units),
                      problem, *partials_, count_);
}

Part Splits::part(const Problem& problem) const {
  const U32 count = partials_ ? count_ : U32(1);
  const Index tile = cube_pos() / count;
  const Index whole_head = tile / tiles_;
  const Index heads = problem.keys.tensor.shape(1);
  const Index batch = whole_head / heads;
  if_ (batch >= problem.batch_count()) exit_unit();

  Part part;
  part.batch = cast<unsigned>(batch);
  part.key_head = cast<unsigned>(whole_head % heads);
  part.split = cast<unsigned>(cube_pos() % count);
  // The last queries see the most keys, so they start first.
  const Index from_end = tile % tiles_;
  part.first_row = (tiles_ - 1 - from_end) * rows_;
  part.key_count = problem.key_count(part.batch);
  const I32 end = max(problem.key_limit(row(problem, part, rows_ - 1).query, part.key_count), 0);
  const U32 steps = (cast<unsigned>(end) + (step_ - 1)) / step_;
  const I32 keys = cast<int>((steps + count - 1) / count * step_);
  part.first_key = cast<int>(part.split) * keys;
  part.end_key = min(part.first_key + keys, end);
  return part;
}

Row Splits::row(const Problem& problem, const Part& part, const U32& number) const {
  const Index count = problem.queries.tensor.shape(2) * problem.group;
  const Index wanted = part.first_row + number;
  const Index row = min(wanted, count - 1);
  const Index query = row / problem.group;
  const U32 member = cast<unsigned>(row - query * problem.group);
  return {part.key_head * problem.group + member, cast<int>(query), wanted < count};
}

F32 Splits::factor(const F32& total) const { return partials_ ? F32(1) : normalizer(splat(total, 1))[0]; }

Slice<float> Splits::record(const Problem& problem, const Part& part, const Row& row) const {
  const Index whole_head = problem.queries.tensor.shape(1) * part.batch + row.head;
  const Index first_query = whole_head * problem.queries.tensor.shape(2);
  const Index whole_row = first_query + cast<Index>(row.query);
  return partials_.value().slice((whole_row * count_ + part.split) * (problem.out.size() + 2));
}

void Splits::write(const Problem& problem, const Part& part, const Row& row, const U32& column, const Vec<float>& sums,
                   bool may_overhang) const {
  if (!partials_) {
    store(problem.out, problem.out.row(problem.out.start(part.batch, row.head), row.query), column, sums, may_overhang);
    return;
  }
  const auto no_bounds_checks = unchecked();
  const Slice<float> to = record(problem, part, row);
  if (!may_overhang) {
    vectorized(to.slice(column), sums.width())[0] = sums;
    return;
  }
  for (unsigned i = 0; i < sums.width(); ++i) {
    if_ (column + i < problem.out.size()) to[column + i] = sums[i];
  }
}

void Splits::write_softmax(const Problem& problem, const Part& part, const Row& row, const F32& peak,
                           const F32& total) const {
  if (!partials_) return;
  const auto no_bounds_checks = unchecked();
  const Slice<float> to = record(problem, part, row);
  to[problem.out.size()] = peak;
  to[problem.out.size() + 1] = total;
}

}  // namespace cubist::ops::attending
