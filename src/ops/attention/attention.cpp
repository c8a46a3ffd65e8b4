// Checks a call of `attention`, and chooses its kernel.
#include <cmath>

#include "ops/attention/problem.hpp"
#include "support/fail.hpp"

namespace cubist::ops {
namespace {

using namespace attending;

constexpr std::int64_t max_head_size = 256;
/// Positions are I32, with room to step past the end.
constexpr std::int64_t max_extent = std::int64_t{1} << 30;
/// With fewer, most of a strip's lanes would idle.
constexpr std::int64_t fewest_queries_for_strips = 6;

Dims with_four_axes(const Dims& shape) {
  Dims longer;
  while (longer.size() + shape.size() < 4) longer.push_back(1);
  for (const std::int64_t extent : shape) longer.push_back(extent);
  return longer;
}

AnyTensor with_four_axes(const AnyTensor& tensor) {
  return tensor.rank() == 4 ? tensor : tensor.broadcast(with_four_axes(tensor.shape()));
}

void check_broadcast(std::string_view what, const Dims& shape, const Dims& target) {
  bool fits = shape.size() <= target.size();
  for (std::size_t i = 1; fits && i <= shape.size(); ++i) {
    fits = shape[shape.size() - i] == 1 || shape[shape.size() - i] == target[target.size() - i];
  }
  if (!fits) fail("attention: {} of shape {} cannot be broadcast to {}", what, shape.text(), target.text());
}

void check_options(const AttentionOptions& options, const Dims& scores) {
  if (options.scale && !std::isfinite(static_cast<float>(*options.scale * 2))) {
    fail("attention: the scale {} is out of range", *options.scale);
  }
  if (const auto& mask = options.mask) {
    if (mask->type() != DType::Bool && !is_float(mask->type())) {
      fail("attention: a mask holds bools or floats, not {}", name(mask->type()));
    }
    check_broadcast("a mask", mask->shape(), scores);
  }
  if (const auto& counts = options.key_counts) {
    if (!is_integer(counts->type())) fail("attention: key counts are integers, not {}", name(counts->type()));
    check_broadcast("key counts", counts->shape(), {scores[0]});
  }
}

/// The result's shape.
Dims checked_shape(const AnyTensor& queries, const AnyTensor& keys, const AnyTensor& values,
                   const AttentionOptions& options) {
  const DType type = queries.type();
  if (keys.type() != type || values.type() != type ||
      (type != DType::F16 && type != DType::BF16 && type != DType::F32)) {
    fail("attention: queries, keys and values must be all f16, all bf16 or all f32, not {}, {} and {}", name(type),
         name(keys.type()), name(values.type()));
  }
  const auto require = [&](bool holds, std::string_view rule) {
    if (holds) return;
    fail("attention: queries of shape {}, keys of shape {} and values of shape {} do not fit: {}",
         queries.shape().text(), keys.shape().text(), values.shape().text(), rule);
  };
  const std::size_t rank = queries.rank();
  require(rank >= 2 && rank <= 4 && keys.rank() == rank && values.rank() == rank, "all must have 2, 3 or 4 axes");
  const Dims q = with_four_axes(queries.shape()), k = with_four_axes(keys.shape()), v = with_four_axes(values.shape());
  require(q[0] == k[0] && k[0] == v[0], "their batches differ");
  require(k[1] == v[1] && k[2] == v[2], "keys and values differ in heads or in length");
  require(k[1] == 0 ? q[1] == 0 : q[1] % k[1] == 0, "the keys' heads must divide the queries' heads");
  require(q[3] == k[3], "queries and keys differ in size");
  require(q[3] >= 1 && q[3] <= max_head_size && v[3] <= max_head_size, "a head's size is from 1 to 256");
  require(std::max({q[0], q[1], q[2], k[2]}) <= max_extent, "no extent may pass 2^30");
  check_options(options, {q[0], q[1], q[2], k[2]});
  Dims shape = queries.shape();
  shape[rank - 1] = v[3];
  return shape;
}

/// `out` has the right shape and type, and overlaps nothing.
void run(const Queue& queue, const AnyTensor& queries, const AnyTensor& keys, const AnyTensor& values,
         const AttentionOptions& options, const AnyTensor& out) {
  if (out.size() == 0) return;
  if (keys.size() == 0) return evaluate(queue, Expression::scalar(cast(0, out.type())), out);
  const Request request{with_four_axes(queries), with_four_axes(keys), with_four_axes(values), with_four_axes(out),
                        &options};
  const DeviceProperties& device = queue.device().properties();
  if (is_gpu_shaped(queue.device())) {
    if (suits_warpgroups(request, device)) return attend_in_warpgroups(queue, request);
    if (suits_planes(request, device)) return attend_in_planes(queue, request);
  } else if (request.query_count() >= fewest_queries_for_strips) {
    return attend_in_strips(queue, request);
  }
  attend_in_teams(queue, request);
}

}  // namespace

void attention(const Queue& queue, const AnyTensor& queries, const AnyTensor& keys, const AnyTensor& values,
               const AttentionOptions& options, const AnyTensor& out) {
  check_output("attention", out, checked_shape(queries, keys, values, options), queries.type());
  const bool overlaps_input = overlaps(queries, out) || overlaps(keys, out) || overlaps(values, out) ||
                              (options.mask && overlaps(*options.mask, out)) ||
                              (options.key_counts && overlaps(*options.key_counts, out)) ||
                              (!options.table.empty() && overlaps(Expression::table(options.table), out));
  if (overlaps_input) return evaluate(queue, attention(queue, queries, keys, values, options), out);
  run(queue, queries, keys, values, options, out);
}

AnyTensor attention(const Queue& queue, const AnyTensor& queries, const AnyTensor& keys, const AnyTensor& values,
                    const AttentionOptions& options) {
  AnyTensor out = empty(queue, queries.type(), checked_shape(queries, keys, values, options));
  run(queue, queries, keys, values, options, out);
  return out;
}

}  // namespace cubist::ops
