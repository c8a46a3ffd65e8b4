// What all the attention kernels share: their operands, which keys a query sees, and the meaning of a score.
#pragma once

#include <limits>
#include <vector>

#include <cubist/ops/attention.hpp>

#include "ops/common.hpp"
#include "ops/reader.hpp"

namespace cubist::ops::attending {

inline constexpr float hidden = -std::numeric_limits<float>::infinity();
/// Where a running maximum starts. It is finite, so that a row of hidden scores has weights of 0 and not NaN.
inline constexpr float no_peak = std::numeric_limits<float>::lowest();

/// `make(0)` to `make(count - 1)`, made in that order.
template <class Make>
auto each(unsigned count, Make make) {
  std::vector<std::remove_cvref_t<decltype(make(0U))>> made;
  made.reserve(count);
  for (unsigned i = 0; i < count; ++i) made.push_back(make(i));
  return made;
}

constexpr unsigned round_up(unsigned count, unsigned size) { return (count + size - 1) / size * size; }

/// A checked call, whose tensors all have four axes. None is empty.
struct Request {
  AnyTensor queries, keys, values, out;
  const AttentionOptions* options;

  std::int64_t batch() const { return queries.shape()[0]; }
  std::int64_t heads() const { return queries.shape()[1]; }
  std::int64_t key_heads() const { return keys.shape()[1]; }
  std::int64_t group() const { return heads() / key_heads(); }
  std::int64_t query_count() const { return queries.shape()[2]; }
  std::int64_t key_count() const { return keys.shape()[2]; }
  unsigned size() const { return static_cast<unsigned>(keys.shape()[3]); }
  unsigned value_size() const { return static_cast<unsigned>(values.shape()[3]); }
};

/// How the rows of a tensor can be reached.
struct Access {
  Access() = default;
  Access(const AnyTensor& tensor, const Device& device);

  unsigned size = 0;  ///< Of a row.
  /// The elements in one aligned access: a power of two that divides the size, or 0 if any run will do.
  unsigned run = 1;
  bool is_dense = false;

  template <class Visit>
  void for_each_field(Visit visit) const {
    visit(size << 8 | run << 1 | unsigned{is_dense});
  }
};

/// A tensor of [batch, heads, length, size], in a kernel. Its rows have no bounds checks.
template <class T>
struct Rows {
  TensorSlice<T> tensor;
  Access access;

  unsigned size() const { return access.size; }
  Index start(const U32& batch, const U32& head) const {
    const Index outer = tensor.offset() + tensor.stride(0) * batch;
    return outer + tensor.stride(1) * head;
  }
  Index column_stride() const { return access.is_dense ? Index(1) : tensor.stride(3); }
  Index row(const Index& start, const I32& position) const {
    const Index stride = tensor.stride(2);
    return start + stride * cast<Index>(position);
  }
};

// These take the `width` columns from a multiple of that on. Unless `may_overhang`, the row must have them all.

/// Gives 0 for columns past the row's end.
AnyVec load(const Rows<const Any>& rows, const Index& row, const U32& column, unsigned width,
            bool may_overhang = false);
void store(const Rows<Any>& rows, const Index& row, const U32& column, const AnyVec& values, bool may_overhang = false);

/// A query of one head.
struct Row {
  U32 head;
  I32 query;
  Bool exists;  ///< Otherwise it repeats the last that does.
};

/// The place of some scores. `query` and `key` have the scores' width, or a width of 1.
struct Place {
  U32 batch, head;
  Vec<int> query, key;
  I32 key_count;
};

/// A kernel's first argument.
struct Problem {
  static Problem of(const Request& request, const Device& device);

  Rows<const Any> queries, keys, values;
  Rows<Any> out;
  std::optional<TensorSlice<const Any>> mask;
  bool mask_varies_by_query;
  std::optional<TensorSlice<const Any>> key_counts;
  ScoreFunction score;
  std::optional<Slice<const float>> table;
  /// What turns a dot product into a score. A plain problem's scores are exponents of 2, and the others' of e.
  F32 scale;
  U32 group;
  bool causal;
  /// Whether scores are dot products times a positive scale, with no function and no mask.
  bool is_plain;

  Index batch_count() const { return queries.tensor.shape(0); }
  I32 query_count() const { return cast<int>(queries.tensor.shape(2)); }
  I32 key_count(const U32& batch) const;
  /// The keys before this one are those that a query may see. It may be negative.
  template <class Query>
  Query key_limit(const Query& query, const I32& count) const {
    return causal ? Query(query + (count + 1 - query_count())) : Query(count);
  }

  /// Applies the function and the mask, but not the limit. The queries must exist, and the keys need not.
  Vec<float> adjusted(const Vec<float>& scores, const Place& place) const;
  /// The weights of scores that are this far above the peak, which is to say 0 or less.
  Vec<float> weights(const Vec<float>& excess) const;
};

/// The greater of two scores, or either if one is NaN: the NaN's own weight takes it to the result.
Vec<float> higher(const Vec<float>& a, const Vec<float>& b);
/// The same over a vector, whose width is a power of two.
F32 highest(const Vec<float>& scores);
/// What a row's weighted sum is multiplied by, given the total of its weights.
Vec<float> normalizer(const Vec<float>& total);
/// `first`, `first + step`, and so on.
Vec<int> counting(const I32& first, unsigned width, int step = 1);
/// An order of `count` tiles of queries: the last, the first, the last but one, and so on. Under a causal limit, each
/// pair is the same work.
U32 from_both_ends(const U32& turn, const U32& count);

/// For a CPU and many queries.
void attend_in_strips(const Queue& queue, const Request& request);
/// For few queries on any device, and for many on a GPU with no matrix unit.
void attend_in_teams(const Queue& queue, const Request& request);
/// For matrix units.
bool suits_planes(const Request& request, const DeviceProperties& device);
void attend_in_planes(const Queue& queue, const Request& request);
/// For Hopper's, and many queries.
bool suits_warpgroups(const Request& request, const DeviceProperties& device);
void attend_in_warpgroups(const Queue& queue, const Request& request);

}  // namespace cubist::ops::attending
