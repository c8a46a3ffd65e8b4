// Scaled dot-product attention. docs/library/attention.md is the guide.
#pragma once

#include <cubist/ops/tensors.hpp>

namespace cubist::ops {

/// What a function on the scores is given, inside the kernel. The vectors have one width, which the kernel chooses.
struct Scores {
  Vec<float> values;  ///< Dot products times the scale.
  I32 batch;
  I32 head;  ///< Of the queries.
  Vec<int> query;
  /// The query's place among the keys, when the last query is at the last key.
  Vec<int> position;
  Vec<int> key;
  Slice<const float> table;
};

/// A plain function, or a lambda with no captures. It hides a key by giving -infinity.
using ScoreFunction = Vec<float> (*)(const Scores&);

struct AttentionOptions {
  /// By default, one over the square root of the queries' size.
  std::optional<double> scale{};
  /// Hides the keys after each query's `Scores::position`.
  bool causal = false;
  /// Broadcasts to [batch, heads, queries, keys]. Bools are true for the keys to keep; floats are added to the scores.
  std::optional<AnyTensor> mask{};
  /// Integers that broadcast to [batch]: how many keys there are. The kernel reads them, so a graph can be replayed as
  /// a cache fills. Later keys and values have no effect, whatever they hold.
  std::optional<AnyTensor> key_counts{};
  /// Changes the scores, before the mask.
  ScoreFunction score = nullptr;
  /// For `score` to read.
  Buffer<float> table{};
};

/// Writes softmax(scale * queries keys^T) values. Each tensor is [batch, heads, length, size], less any leading axes,
/// and all are f16, bf16 or f32 alike. Neighbouring heads of queries may share a head of keys and values. A query that
/// sees no key gives zeros.
void attention(const Queue& queue, const AnyTensor& queries, const AnyTensor& keys, const AnyTensor& values,
               const AttentionOptions& options, const AnyTensor& out);

/// The same as a new, contiguous tensor.
AnyTensor attention(const Queue& queue, const AnyTensor& queries, const AnyTensor& keys, const AnyTensor& values,
                    const AttentionOptions& options = {});
template <ElementType T>
Tensor<T> attention(const Queue& queue, const Tensor<T>& queries, const Tensor<T>& keys, const Tensor<T>& values,
                    const AttentionOptions& options = {}) {
  return typed<T>(attention(queue, AnyTensor(queries), AnyTensor(keys), AnyTensor(values), options));
}

}  // namespace cubist::ops
