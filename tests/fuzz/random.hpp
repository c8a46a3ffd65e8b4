// Seeded choices that are the same with every compiler and standard library.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <vector>

#include <cubist/dtype.hpp>

namespace cubist::fuzz {

class Random {
public:
  explicit Random(std::uint64_t seed, bool subnormals = true) : state_(seed), subnormals_(subnormals) {}

  /// SplitMix64.
  std::uint64_t next() {
    std::uint64_t z = state_ += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
  }

  unsigned below(std::uint64_t limit) { return static_cast<unsigned>(next() % limit); }
  unsigned between(unsigned low, unsigned high) { return low + below(high - low + 1); }
  bool percent(unsigned chance) { return below(100) < chance; }

  template <class T>
  T pick(std::initializer_list<T> items) {
    return items.begin()[below(items.size())];
  }
  template <class T>
  T pick(const std::vector<T>& items) {
    return items[below(items.size())];
  }

  /// The bits of a valid scalar that is often an edge case. A complex type gets one part.
  std::uint64_t scalar(DType type);

private:
  std::uint64_t any_scalar(DType type);
  std::uint64_t integer(unsigned bits);
  double real();

  std::uint64_t state_;
  bool subnormals_;  ///< Whether `scalar` may give what f32 arithmetic sees as one.
};

/// Whether every pattern of the type's bytes is a value.
bool any_bits_are_valid(DType type);

}  // namespace cubist::fuzz
