// Matrix products. docs/library/matmul.md is the guide.
#pragma once

#include <functional>

#include <cubist/ops/quantize.hpp>

namespace cubist::ops {

/// Given a product's sums, which have at least 32 bits and the result's shape, returns what to store in their place. It
/// is called once, on the host, and its expression is computed by the product's own kernel.
using Epilogue = std::function<Expression(const Expression& sums)>;

struct MatmulOptions {
  Epilogue epilogue{};
  /// Lets f32 factors lose all but 10 bits of their fractions, where that is faster.
  bool allow_tf32 = false;
};

/// The element type of a new product: that in which its factors meet, but i32 or i64 for integers, and f32 for
/// floats of under 16 bits.
constexpr DType product_type(DType a, DType b) {
  const DType met = common_type(a, b);
  if (is_integer(met)) return met == DType::I64 || met == DType::U64 ? DType::I64 : DType::I32;
  return met > DType::F64 ? computed_type(met) : met;
}

/// The shape of a product. Throws an Error, which shows both, unless they fit.
Dims matmul_shape(const Dims& a, const Dims& b);

/// [..., m, k] times [..., k, n], whose leading axes broadcast. A factor with one axis is a row if it is `a` and a
/// column if it is `b`, and adds no axis to the result.
AnyTensor matmul(const Queue& queue, const Expression& a, const Expression& b, const MatmulOptions& options = {});
/// The same, cast to the type of `out`, which may overlap anything that is read.
void matmul(const Queue& queue, const Expression& a, const Expression& b, const MatmulOptions& options,
            const AnyTensor& out);

template <Input A, Input B>
auto matmul(const Queue& queue, const A& a, const B& b, const MatmulOptions& options = {}) {
  return typed<Ruled<product_type, ElementOf<A>, ElementOf<B>>>(
      matmul(queue, static_cast<const Expression&>(a), static_cast<const Expression&>(b), options));
}

/// [..., k] times the transpose of quantised weights of [n, k]. A new result is as for two factors of the type of `a`.
AnyTensor linear(const Queue& queue, const Expression& a, const Quantized& weights, const MatmulOptions& options = {});
void linear(const Queue& queue, const Expression& a, const Quantized& weights, const MatmulOptions& options,
            const AnyTensor& out);

template <Input A>
auto linear(const Queue& queue, const A& a, const Quantized& weights, const MatmulOptions& options = {}) {
  return typed<Ruled<product_type, ElementOf<A>, ElementOf<A>>>(
      linear(queue, static_cast<const Expression&>(a), weights, options));
}

}  // namespace cubist::ops
