// Which kernel runs a problem, and the copies that let matrix units take its factors.
#include <cstdlib>

#include "ops/matmul/problem.hpp"

namespace cubist::ops::product {
namespace {

bool is_fp8(DType type) { return type == DType::E4M3 || type == DType::E5M2; }

/// Only 16-bit numbers can be turned on their way from shared memory, and f64 is read one at a time.
bool may_run_along_lines(DType type) { return element_bytes(type) == 2 || type == DType::F64; }

bool is_ready(const Factor& factor, DType type, Fit fit) {
  const auto width = static_cast<unsigned>(16 / element_bytes(type));
  return factor.type() == type && factor.width(width, fit) == width &&
         (factor.along() == Along::Depth || may_run_along_lines(type));
}

/// A copy would repeat the elements that windows share.
bool can_copy(const Factor& factor) {
  return factor.window_count == 0 && !factor.image &&
         factor.batch.legs().size() + factor.lines.legs().size() + factor.depth.legs().size() <= Dims::max_rank;
}

/// A dense copy whose rows start on whole lines of the cache, unless they are shorter. For whole vectors, they go on
/// with zeros.
Factor ready_copy(const Queue& queue, const Factor& factor, DType type, Fit fit) {
  const Along along = may_run_along_lines(type) ? factor.along() : Along::Depth;
  const Walk& inner = factor.walk(along);
  const Walk& outer = along == Along::Lines ? factor.depth : factor.lines;
  const auto bytes = static_cast<std::int64_t>(element_bytes(type));
  const std::int64_t granule = (inner.count() * bytes > 512 ? 128 : 16) / bytes;
  const std::int64_t pitch = ceil_div(inner.count(), granule) * granule;

  Factor copy;
  Dims shape, from, to;
  const auto lay_out = [&](const Walk& walk, std::int64_t stride, Walk& laid) {
    for (const Leg& leg : walk.legs()) {
      const bool repeats = &walk == &factor.batch && leg.stride == 0;
      if (!repeats) stride /= leg.extent;
      laid.push({leg.extent, repeats ? 0 : stride});
      shape.push_back(repeats ? 1 : leg.extent);
      from.push_back(leg.stride);
      to.push_back(stride);
    }
  };
  std::int64_t size = outer.count() * pitch;
  for (const Leg& leg : factor.batch.legs()) size *= leg.stride == 0 ? 1 : leg.extent;
  lay_out(factor.batch, size, copy.batch);
  lay_out(outer, outer.count() * pitch, along == Along::Lines ? copy.depth : copy.lines);
  Walk& row = along == Along::Lines ? copy.lines : copy.depth;
  lay_out(inner, inner.count(), row);
  copy.buffer = scratch(queue, type, static_cast<std::size_t>(size));
  evaluate(queue, AnyTensor(factor.buffer, shape, from, factor.offset), AnyTensor(copy.buffer, shape, to));
  if (const std::int64_t gap = pitch - inner.count(); fit == Fit::Whole && gap > 0) {
    evaluate(queue, Expression::scalar(cast(0, type)),
             AnyTensor(copy.buffer, {size / pitch, gap}, {pitch, 1}, inner.count()));
    row = {};
    row.push({pitch, 1});
  }
  return copy;
}

/// Tensor maps, by which warpgroups load, can cut a vector short.
Fit fit_for(const DeviceProperties& device, const Problem& problem) {
  const bool by_warpgroups = device.features.warpgroups && problem.sum_type != DType::F64 &&
                             std::max(problem.m, problem.n) > 64 && problem.k > 32 && suits_warpgroups(problem.a) &&
                             suits_warpgroups(problem.b);
  return by_warpgroups ? Fit::Aligned : Fit::Whole;
}

/// Whether the device's matrix units multiply these types, and save more than any copies cost.
bool suits_matrix_units(const DeviceProperties& device, const Problem& problem) {
  const DType a = matrix_type(problem.a.type(), problem.allow_tf32),
              b = matrix_type(problem.b.type(), problem.allow_tf32);
  if (!device.features.matrix.contains(a) || (a != b && !(is_fp8(a) && is_fp8(b))) || a > DType::E5M2) return false;
  const std::int64_t fewest = std::min(problem.m, problem.n);
  if (fewest <= 4 || problem.k == 1) return false;
  const double products = 1.0 * problem.batches * problem.m * problem.n * problem.k;
  const auto suits = [&](const Factor& factor, DType type) {
    return is_ready(factor, type, fit_for(device, problem)) ||
           (can_copy(factor) && fewest > 8 && products >= 65536.0 * device.processors);
  };
  return suits(problem.a, a) && suits(problem.b, b);
}

void multiply_on_matrix_units(const Queue& queue, Problem& problem) {
  const Fit fit = fit_for(queue.device().properties(), problem);
  for (Factor* factor : {&problem.a, &problem.b}) {
    const DType type = matrix_type(factor->type(), problem.allow_tf32);
    if (!is_ready(*factor, type, fit)) *factor = ready_copy(queue, *factor, type, fit);
  }
  return fit == Fit::Aligned ? multiply_by_warpgroups(queue, problem) : multiply_by_planes(queue, problem);
}

}  // namespace

void multiply(const Queue& queue, Problem& problem) {
  if (problem.b.quantized) return multiply_by_dots(queue, problem);
  const bool on_gpu = is_gpu_shaped(queue.device());
  const bool on_matrix_units = on_gpu && suits_matrix_units(queue.device().properties(), problem);
  if (!on_matrix_units && std::min(problem.m, problem.n) <= (on_gpu ? 8 : 4)) {
    if (problem.n < problem.m) problem.transpose();
    return problem.b.along() == Along::Depth ? multiply_by_dots(queue, problem) : multiply_by_rows(queue, problem);
  }
  // Tiles store vectors along their rows.
  const Result& result = problem.result;
  if (std::abs(result.stride(result.rows)) < std::abs(result.stride(result.columns))) problem.transpose();
  if (on_matrix_units) return multiply_on_matrix_units(queue, problem);
  return on_gpu ? multiply_in_registers(queue, problem) : multiply_packed(queue, problem);
}

}  // namespace cubist::ops::product
