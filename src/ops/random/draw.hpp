// What a seed's numbers are, for kernels and for expressions alike.
#pragma once

#include <array>
#include <optional>

#include <cubist/ops/philox.hpp>

namespace cubist::ops {

/// Several groups side by side: vector `i` has number `i` of each.
template <class T>
using Groups = std::array<Vec<T>, 4>;

/// Philox4x32-10 of each group.
Groups<unsigned> scramble(Groups<unsigned> words, U32 first_key, U32 second_key);

/// Some of a sequence's numbers, in a kernel. The distributions are those of `Random`.
class Draw {
public:
  /// The first `count`.
  Draw(const impl::PhiloxState& state, unsigned count);
  /// Those at u32 or u64 positions. Whole groups, in order, cost a quarter as much.
  static Draw at(const impl::PhiloxState& state, const AnyVec& positions, bool are_whole_groups);

  Vec<unsigned> bits() const;
  Vec<float> uniform() const;
  Vec<float> normal() const;
  Vec<bool> bernoulli(const F32& probability) const;
  Vec<unsigned> below(const U32& limit) const;
  Vec<std::uint64_t> bits64() const;
  Vec<double> uniform64() const;
  Vec<double> normal64() const;

private:
  enum class Half : std::uint8_t { Upper, Lower };

  Draw(const impl::PhiloxState& state, const Vec<unsigned>& low, const Vec<unsigned>& high, unsigned count);

  Groups<unsigned> words(Half half) const;
  Groups<std::uint64_t> wide_words() const;
  template <class T>
  Vec<T> choose(unsigned bit, const Vec<T>& if_clear, const Vec<T>& if_set) const;
  template <class T>
  Vec<T> wanted(const Groups<T>& groups) const;
  template <class T>
  auto normal_of(const Groups<T>& bits) const;

  impl::PhiloxState state_;
  Vec<unsigned> low_, high_;  ///< Each group's counter.
  /// If only one number of each group is wanted, its low two bits say which.
  std::optional<Vec<unsigned>> places_;
  unsigned count_;
};

}  // namespace cubist::ops
