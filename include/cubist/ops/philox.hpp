// Random numbers inside kernels.
#pragma once

#include <cubist/lang/functions.hpp>

namespace cubist::ops {

/// Names a sequence of random numbers, and a place in it. Numbers come in groups of four.
struct Seed {
  std::uint64_t value = 0;
  std::uint64_t offset = 0;  ///< The groups to skip.

  /// Where the sequence goes on after `count` numbers.
  constexpr Seed after(std::uint64_t count) const { return {value, offset + (count + 3) / 4}; }
};

/// In a kernel, Philox4x32-10 of a counter of four words and a key of two.
Vec<unsigned> philox(const Vec<unsigned>& counter, const Vec<unsigned>& key);

namespace impl {
/// A 64-bit number that needs no 64-bit instructions.
struct Halves {
  U32 low, high;
};
struct PhiloxState {
  Halves key, offset, stream;
};
}  // namespace impl

/// A generator for a kernel, which takes it as an argument. A new seed compiles nothing. Every unit starts with the
/// same numbers, so each takes its own `stream`, or its own `skipped` part of one.
class Random {
public:
  Random(Seed seed = {});

  /// An unrelated sequence for each `id`, at the same offset. The ops draw from stream 0.
  Random stream(const Index& id) const;
  /// This sequence, from `4 * groups` numbers on.
  Random skipped(const Index& groups) const;

  // Each gives the next `count` numbers, and drops what is left of their last group.

  Vec<unsigned> bits(unsigned count = 4);
  /// Multiples of 2^-24 from 0 up to, but not including, 1.
  Vec<float> uniform(unsigned count = 4);
  /// With a mean of 0 and a standard deviation of 1.
  Vec<float> normal(unsigned count = 4);
  /// True with this probability.
  Vec<bool> bernoulli(const F32& probability, unsigned count = 4);
  /// From 0 up to, but not including, `limit`.
  Vec<unsigned> below(const U32& limit, unsigned count = 4);

  // The same from 64 bits each, of which the upper 32 are those of `bits`.

  Vec<std::uint64_t> bits64(unsigned count = 4);
  Vec<double> uniform64(unsigned count = 4);
  Vec<double> normal64(unsigned count = 4);

  template <class Visit>
  void for_each_field(Visit visit) const {
    visit(state_);
  }

private:
  /// The state before the next `count` numbers, which it moves past.
  impl::PhiloxState take(unsigned count);

  impl::PhiloxState state_;
};

}  // namespace cubist::ops
