#include "ops/attention/problem.hpp"

#include <cmath>
#include <numbers>
#include <numeric>

namespace cubist::ops::attending {
namespace {

/// Calls `use(element, i)` for the runs that make up `width` columns, where `i` counts those before the run.
template <class T, class Use>
void for_each_run(const Rows<T>& rows, const Index& row, const U32& column, unsigned width, bool may_overhang,
                  Use use) {
  const auto no_bounds_checks = unchecked();
  const Access& access = rows.access;
  const unsigned run = std::gcd(width, may_overhang ? std::gcd(access.run, access.size) : access.run);
  const Slice<T>& data = rows.tensor.data();
  const Index stride = rows.column_stride();
  const Index first = row + stride * column;
  for (unsigned i = 0; i < width; i += run) {
    const auto reach = [&] {
      const Index at = first + stride * i;
      use(access.run == 0 ? vectorized(data.slice(at), run)[0] : vectorized(data, run)[at / run], i / run);
    };
    if (may_overhang) {
      if_ (column + i < access.size) reach();
    } else {
      reach();
    }
  }
}

Vec<int> widened(const Vec<int>& values, unsigned width) {
  return values.width() == width ? values : splat(values[0], width);
}

AnyVec read_mask(const Problem& problem, const TensorSlice<const Any>& mask, const Place& place, const Vec<int>& key) {
  const auto no_bounds_checks = unchecked();
  const Index outer = mask.offset() + mask.stride(0) * place.batch;
  const Index start = outer + mask.stride(1) * place.head;
  const unsigned queries = problem.mask_varies_by_query ? place.query.width() : 1;
  const Index query_stride = mask.stride(2), key_stride = mask.stride(3);
  return concat(each(std::max(queries, key.width()), [&](unsigned i) -> Any {
    const Index row = start + query_stride * cast<Index>(place.query[i % queries]);
    return mask.data()[row + key_stride * cast<Index>(key[i % key.width()])];
  }));
}

}  // namespace

Access::Access(const AnyTensor& tensor, const Device& device)
    : size(static_cast<unsigned>(tensor.shape()[3])), is_dense(tensor.strides()[3] == 1) {
  if (is_dense) run = is_gpu_shaped(device) ? tensor.geometry().widest(16 / element_bytes(tensor.type())) : 0;
}

AnyVec load(const Rows<const Any>& rows, const Index& row, const U32& column, unsigned width, bool may_overhang) {
  const unsigned run = std::gcd(width, may_overhang ? std::gcd(rows.access.run, rows.size()) : rows.access.run);
  auto runs = each(width / run, [&](unsigned) { return splat(cast(0, rows.tensor.type()), run); });
  for_each_run(rows, row, column, width, may_overhang, [&](const AnyVec& element, unsigned i) { runs[i] = element; });
  return concat(runs);
}

void store(const Rows<Any>& rows, const Index& row, const U32& column, const AnyVec& values, bool may_overhang) {
  const AnyVec narrowed = cast(values, rows.tensor.type());
  for_each_run(rows, row, column, values.width(), may_overhang, [&](AnyVec& element, unsigned i) {
    element = extract(narrowed, std::int64_t{i} * element.width(), element.width());
  });
}

Problem Problem::of(const Request& request, const Device& device) {
  const AttentionOptions& options = *request.options;
  const double scale = options.scale.value_or(1 / std::sqrt(request.size()));
  const bool is_plain = !options.mask && options.score == nullptr && static_cast<float>(scale) > 0;
  Problem problem{.queries = {request.queries, {request.queries, device}},
                  .keys = {request.keys, {request.keys, device}},
                  .values = {request.values, {request.values, device}},
                  .out = {request.out, {request.out, device}},
                  .mask = {},
                  .mask_varies_by_query = false,
                  .key_counts = {},
                  .score = options.score,
                  .table = {},
                  .scale = static_cast<float>(is_plain ? scale * std::numbers::log2e : scale),
                  .group = static_cast<unsigned>(request.group()),
                  .causal = options.causal && request.query_count() > 1,
                  .is_plain = is_plain};
  if (options.mask) {
    const AnyTensor mask =
        options.mask->broadcast({request.batch(), request.heads(), request.query_count(), request.key_count()});
    problem.mask.emplace(mask);
    problem.mask_varies_by_query = mask.strides()[2] != 0;
  }
  if (options.key_counts) problem.key_counts.emplace(options.key_counts->broadcast({request.batch()}));
  if (options.score != nullptr) problem.table.emplace(options.table);
  return problem;
}

I32 Problem::key_count(const U32& batch) const {
  const I32 capacity = cast<int>(keys.tensor.shape(2));
  if (!key_counts) return capacity;
  const Index first = key_counts->offset();
  const Any given = key_counts->data()[first + key_counts->stride(0) * batch];
  const Any wide = cast(given, accumulator_type(given.type()));
  return cast<int>(clamp(wide, 0, cast(capacity, wide.type())));
}

Vec<float> Problem::adjusted(const Vec<float>& scores, const Place& place) const {
  if (is_plain) return scores;
  const Vec<int> key = min(place.key, place.key_count - 1);
  Vec<float> result = scores;
  if (table) {
    const Vec<int> query = widened(place.query, scores.width());
    result = score({.values = scores,
                    .batch = cast<int>(place.batch),
                    .head = cast<int>(place.head),
                    .query = query,
                    .position = query + (place.key_count - query_count()),
                    .key = widened(key, scores.width()),
                    .table = *table});
  }
  if (!mask) return result;
  const AnyVec given = read_mask(*this, *mask, place, key);
  const AnyVec each_score = given.width() == scores.width() ? given : splat(given[0], scores.width());
  if (given.type() == DType::Bool) return select(cast<bool>(each_score), result, hidden);
  return result + cast<float>(each_score);
}

Vec<float> Problem::weights(const Vec<float>& excess) const {
  const Vec<float> exponent = is_plain ? excess : excess * std::numbers::log2e_v<float>;
  // A GPU's approximation is within two units in the last place of f32, but a CPU's suits only 16-bit types.
  if (keys.tensor.type() == DType::F32 && !device_properties().is_gpu) return exp2(exponent);
  return fast_math([&] { return exp2(exponent); });
}

Vec<float> higher(const Vec<float>& a, const Vec<float>& b) {
  return fast_math([&] { return max(a, b); });
}

F32 highest(const Vec<float>& scores) {
  const unsigned half = scores.width() / 2;
  if (half == 0) return scores[0];
  const Vec<float> lower = extract(scores, 0, half);
  return highest(higher(lower, extract(scores, half, half)));
}

Vec<float> normalizer(const Vec<float>& total) {
  const Vec<float> inverse = 1 / total;
  return select(total == 0, 0, inverse);
}

Vec<int> counting(const I32& first, unsigned width, int step) {
  return concat(each(width, [&](unsigned i) { return I32(static_cast<int>(i) * step); })) + first;
}

U32 from_both_ends(const U32& turn, const U32& count) {
  const U32 half = turn / 2;
  const U32 from_end = count - 1 - half;
  return select(turn % 2 == 0, from_end, half);
}

}  // namespace cubist::ops::attending
