// Softmax and norms along one axis. docs/library/reduce.md is the guide.
#pragma once

#include <cubist/ops/tensors.hpp>

namespace cubist::ops {

struct NormOptions {
  /// The result is multiplied by the weight, and then the bias is added. Both broadcast to the input's shape.
  std::optional<Expression> weight;
  std::optional<Expression> bias;
  /// Added to the variance or the mean square, under the root.
  double epsilon = 1e-5;
  std::int64_t axis = -1;
};

// An output has the input's shape and any float type, and may be the input itself.

/// exp(x) / sum(exp(x)). All of a line is NaN if it holds a NaN or +infinity, or nothing but -infinity.
void softmax(const Queue& queue, const Expression& input, std::int64_t axis, const AnyTensor& out);
/// x - log(sum(exp(x))), with the same NaNs.
void log_softmax(const Queue& queue, const Expression& input, std::int64_t axis, const AnyTensor& out);
/// (x - mean(x)) / sqrt(variance(x) + epsilon).
void layer_norm(const Queue& queue, const Expression& input, const NormOptions& options, const AnyTensor& out);
/// x / sqrt(mean(x * x) + epsilon).
void rms_norm(const Queue& queue, const Expression& input, const NormOptions& options, const AnyTensor& out);

// The same as a new tensor, which is of f32 for integers and otherwise of the input's type.

#define CUBIST_NORMALIZATION(name, Setting, setting, otherwise)                       \
  template <Input X, class T = Ruled<fractional_type, ElementOf<X>>>                  \
  Tensor<T> name(const Queue& queue, const X& input, Setting setting = otherwise) {   \
    const AnyTensor out = empty(queue, fractional_type(input.type()), input.shape()); \
    name(queue, input, setting, out);                                                 \
    return typed<T>(out);                                                             \
  }
CUBIST_NORMALIZATION(softmax, std::int64_t, axis, -1)
CUBIST_NORMALIZATION(log_softmax, std::int64_t, axis, -1)
CUBIST_NORMALIZATION(layer_norm, const NormOptions&, options, {})
CUBIST_NORMALIZATION(rms_norm, const NormOptions&, options, {})
#undef CUBIST_NORMALIZATION

}  // namespace cubist::ops
