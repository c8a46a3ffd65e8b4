#include <cubist/ops/matmul.hpp>

#include "ops/matmul/problem.hpp"

namespace cubist::ops {
namespace {

using product::Leg;

/// A tensor's axis, counted from its end, or one of extent 1 if it has no such axis.
Leg from_end(const AnyTensor& tensor, std::size_t back) {
  if (back >= tensor.rank()) return {};
  const std::size_t axis = tensor.rank() - 1 - back;
  return tensor.shape()[axis] == 1 ? Leg{} : Leg{tensor.shape()[axis], tensor.strides()[axis]};
}

product::Problem pose(const AnyTensor& a, const AnyTensor& b, const Expression& stored, const AnyTensor& out) {
  product::Problem problem{.a = {a.buffer(), a.offset()}, .b = {b.buffer(), b.offset()}, .result = {&stored, &out}};
  product::Result& result = problem.result;
  const std::size_t leading = std::max({a.rank(), b.rank(), std::size_t{2}}) - 2;
  for (std::size_t axis = 0; axis < leading; ++axis) {
    const std::int64_t extent = out.shape()[axis];
    const Leg of_a = from_end(a, leading + 1 - axis), of_b = from_end(b, leading + 1 - axis);
    // Matrices that share their B are one taller matrix.
    if (of_b.stride == 0) {
      problem.a.lines.push({extent, of_a.stride});
      result.rows |= 1U << axis;
    } else {
      problem.a.batch.push({extent, of_a.stride});
      problem.b.batch.push({extent, of_b.stride});
      result.batch |= 1U << axis;
    }
  }
  problem.a.lines.push(from_end(a, 1));
  problem.a.depth.push(from_end(a, 0));
  problem.b.depth.push(from_end(b, b.rank() > 1 ? 1 : 0));
  if (a.rank() > 1) result.rows |= 1U << leading;
  if (b.rank() > 1) {
    problem.b.lines.push(from_end(b, 0));
    result.columns = 1U << (out.rank() - 1);
  }
  problem.measure();
  return problem;
}

/// Of the product of `a` and the transposed weights.
Dims linear_shape(const Expression& a, const Quantized& weights) {
  if (!is_float(a.type()))
    fail("linear: cannot multiply {} by quantised weights: it must be a real float", name(a.type()));
  if (weights.shape().size() != 2 || a.rank() == 0 || a.shape()[a.rank() - 1] != weights.columns()) {
    fail("linear: takes the shapes [..., k] and [n, k], not {} and {}", a.shape().text(), weights.shape().text());
  }
  return matmul_shape(a.shape(), {weights.columns(), weights.rows()});
}

}  // namespace

Dims matmul_shape(const Dims& a, const Dims& b) {
  const auto refuse = [&](std::string_view reason) {
    fail("matmul: cannot multiply the shapes {} and {}: {}", a.text(), b.text(), reason);
  };
  if (a.size() == 0 || b.size() == 0) refuse("each needs an axis");
  const std::int64_t columns = a[a.size() - 1], rows = b[b.size() - std::min<std::size_t>(b.size(), 2)];
  if (columns != rows) refuse(fmt::format("the first has {} columns, and the second {} rows", columns, rows));
  Dims shape;
  for (std::size_t back = std::max(a.size(), b.size()); back > 2; --back) {
    const std::int64_t of_a = back <= a.size() ? a[a.size() - back] : 1;
    const std::int64_t of_b = back <= b.size() ? b[b.size() - back] : 1;
    if (of_a != of_b && of_a != 1 && of_b != 1) refuse("their leading axes do not broadcast");
    shape.push_back(of_a == 1 ? of_b : of_a);
  }
  if (a.size() > 1) shape.push_back(a[a.size() - 2]);
  if (b.size() > 1) shape.push_back(b[b.size() - 1]);
  return shape;
}

AnyTensor matmul(const Queue& queue, const Expression& a, const Expression& b, const MatmulOptions& options) {
  product::sum_type("matmul", a.type(), b.type());
  AnyTensor out = empty(queue, product_type(a.type(), b.type()), matmul_shape(a.shape(), b.shape()));
  matmul(queue, a, b, options, out);
  return out;
}

void matmul(const Queue& queue, const Expression& a, const Expression& b, const MatmulOptions& options,
            const AnyTensor& out) {
  check_output("matmul", out, matmul_shape(a.shape(), b.shape()));
  const AnyTensor left = product::as_tensor(queue, a), right = product::as_tensor(queue, b);
  const auto run = [&](const Expression& stored, const AnyTensor& to) {
    product::Problem problem = pose(left, right, stored, to);
    problem.allow_tf32 = options.allow_tf32;
    multiply(queue, problem);
  };
  product::store_product("matmul", queue, options.epilogue, left, right, out, std::ref(run));
}

AnyTensor linear(const Queue& queue, const Expression& a, const Quantized& weights, const MatmulOptions& options) {
  AnyTensor out = empty(queue, product_type(a.type(), a.type()), linear_shape(a, weights));
  linear(queue, a, weights, options, out);
  return out;
}

void linear(const Queue& queue, const Expression& a, const Quantized& weights, const MatmulOptions& options,
            const AnyTensor& out) {
  check_output("linear", out, linear_shape(a, weights));
  // Many rows pay for decoding the weights once.
  constexpr std::int64_t few_rows = 16;
  if (std::cmp_greater(a.size(), few_rows * weights.columns()) || a.size() == 0) {
    const DType type = product_type(a.type(), a.type());
    return matmul(queue, a, dequantize(queue, weights, type).permuted({1, 0}), options, out);
  }
  const AnyTensor left = product::as_tensor(queue, a);
  const auto run = [&](const Expression& stored, const AnyTensor& to) {
    const AnyTensor outline(weights.scales(), {weights.columns(), weights.rows()}, {0, 0});
    product::Problem problem = pose(left, outline, stored, to);
    problem.b.quantized = &weights;
    multiply(queue, problem);
  };
  product::store_product("linear", queue, options.epilogue, left, dequantized(weights), out, std::ref(run));
}

}  // namespace cubist::ops
