// What a reduction computes, apart from the order and the units in which it does so.
#pragma once

#include <optional>
#include <span>

#include "ops/reduce/values.hpp"

namespace cubist::ops::reduction {

/// A kind's state is one value, except where it is given.
enum class Kind : std::uint8_t {
  Sum,  ///< One or more sums.
  Product,
  Mean,
  Variance,  ///< The count, the mean, and the sum of squares about the mean.
  Min,
  Max,
  MaxAbs,
  ArgMin,  ///< The value and its index.
  ArgMax,
  Custom,

  // These give two results, a centre and a scale, for `normalized`.
  Softmax,  ///< The greatest value m, and the sum of exp(x - m).
  LogSoftmax,
  LayerNorm,  ///< As Variance.
  RmsNorm,
};

/// A kernel's argument. Each element becomes a state, states are combined in some order, and the last gives the
/// results.
struct Reducer {
  Kind kind = Kind::Sum;
  DType type = DType::F32;        ///< Of the arithmetic.
  DType index_type = DType::U32;  ///< Of ArgMin's and ArgMax's indices.
  bool rough = false;             ///< Whether a softmax may use `fast_math`.
  AnyVec (*custom)(const AnyVec&, const AnyVec&) = nullptr;
  std::optional<Any> constant;  ///< The divisor of a mean or a variance, or a custom operator's identity.
  std::optional<Any> epsilon;

  bool has_index() const { return kind == Kind::ArgMin || kind == Kind::ArgMax; }
  bool has_count() const { return kind == Kind::Variance || kind == Kind::LayerNorm; }
  bool has_exponentials() const { return kind == Kind::Softmax || kind == Kind::LogSoftmax; }
  std::size_t state_size() const { return has_count() ? 3 : has_index() || has_exponentials() ? 2 : 1; }
  DType state_type(std::size_t component) const { return has_index() && component == 1 ? index_type : type; }

  // These run in a kernel, on each component of a vector. A count may be one number for the whole vector.

  Values identity(unsigned width = 1) const;
  /// The state of an element, which comes with its index if the state has one.
  Values lift(const Values& element) const;
  /// `in_order` promises that no index in `b` is below one in `a`.
  Values combine(const Values& a, const Values& b, bool in_order = false) const;
  Values results(const Values& state) const;

  /// The combination of the states, as a balanced tree.
  Values combine_all(std::span<const Values> states, bool in_order = false) const;
  /// The combination of a vector's components. `width` is a power of two.
  Values fold(const Values& state, unsigned width) const;
  /// The combination over each team, in all of its members.
  Values meet(const Values& state, Teams teams) const;

  /// exp(x), for x up to 0.
  AnyVec exponential(const AnyVec& x) const;
  /// What a softmax or a norm makes of an element, before any weight and bias.
  AnyVec normalized(const AnyVec& x, const AnyVec& centre, const AnyVec& scale) const;
};

}  // namespace cubist::ops::reduction
