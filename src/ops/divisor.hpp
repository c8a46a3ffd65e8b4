#pragma once

#include <optional>

#include <cubist/cubist.hpp>

namespace cubist::ops {

/// A kernel's argument that divides an Index: a `FastDivisor` wherever one can hold it. A divisor of 1 is comptime.
class Divisor {
public:
  Divisor(std::int64_t value = 1) {
    if (value > 1) value_.emplace(value);
    if (value > 1 && value >> 32 == 0) fast_.emplace(value);
  }

  friend Index operator/(const Index& number, const Divisor& divisor) {
    return divisor.fast_ ? number / *divisor.fast_ : number / divisor.value();
  }
  Index value() const { return value_.value_or(1); }

  /// Divides `number` in place, and returns the remainder.
  Index take_from(Index& number) const {
    const Index whole = number;
    number = whole / *this;
    return whole - number * value();
  }

  template <class Visit>
  void for_each_field(Visit visit) const {
    visit(value_);
    visit(fast_);
  }

private:
  std::optional<Index> value_;
  std::optional<FastDivisor> fast_;
};

}  // namespace cubist::ops
