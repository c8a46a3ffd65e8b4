// Counted loops on the device.
#pragma once

#include <cubist/lang/control.hpp>

namespace cubist {

namespace lang {

struct Bounds {
  /// Fixes the values, so that the loop's body cannot change them.
  Bounds(const Handle& first_value, const Handle& limit_value, const Handle& step_value, Location location);

  Handle first, limit, step;
  Location where;
  ir::Unroll unroll = ir::Unroll::Auto;
  bool inclusive = false;
};

/// The iterator of a counted loop, less its type.
class Counter {
public:
  struct End {};

  explicit Counter(const Bounds& bounds);

  /// Starts a trip.
  bool operator!=(End);
  void operator++() { loop_.end_trip(); }

protected:
  Handle current() const { return current_; }
  Location where() const { return bounds_.where; }

private:
  Bounds bounds_;
  Handle next_;
  Handle more_;
  Handle current_;
  Loop loop_;
};

}  // namespace lang

/// What `range` gives to a range-based `for`.
template <class T>
class Range {
public:
  struct Iterator : lang::Counter {
    using Counter::Counter;
    Val<T> operator*() const { return Val<T>(current()); }
  };

  explicit Range(const lang::Bounds& bounds) : bounds_(bounds) {}

  /// Includes the limit.
  Range inclusive() const {
    Range result = *this;
    result.bounds_.inclusive = true;
    return result;
  }
  /// Unrolls the loop fully, which needs a trip count that is known when the kernel compiles. Unlike a host loop, it
  /// can be left with `break` under `if_`.
  Range unroll() const { return with(ir::Unroll::Full); }
  Range never_unroll() const { return with(ir::Unroll::Never); }

  Iterator begin() const { return Iterator(bounds_); }
  static lang::Counter::End end() { return {}; }

private:
  Range with(ir::Unroll unroll) const {
    Range result = *this;
    result.bounds_.unroll = unroll;
    return result;
  }

  lang::Bounds bounds_;
};

namespace lang {

template <class First, class Limit, class Step>
struct CounterOf {
  using type = ElementOf<Common<First, Limit, Step>>;
};
template <std::integral First, std::integral Limit, std::integral Step>
struct CounterOf<First, Limit, Step> {
  using type = std::common_type_t<First, Limit>;
};

}  // namespace lang

/// `for (auto i : range(first, limit, step))` is the device's `for (T i = first; i < limit; i += step)`, where `T` is
/// the type of the bounds. A negative step counts down while `i > limit`, in unsigned types too.
template <lang::Source First, lang::Source Limit, lang::Source Step = int>
auto range(const First& first, const Limit& limit, const Step& step = 1, Location where = Location::here()) {
  using T = typename lang::CounterOf<First, Limit, Step>::type;
  static_assert(lang::is_integer(lang::type_of<T>), "a range counts in integers");
  if constexpr (lang::Traced<Step>) {
    return Range<T>({lang::as<Val<T>>(first), lang::as<Val<T>>(limit), lang::as<Val<T>>(step), where});
  } else {
    return Range<T>({lang::as<Val<T>>(first), lang::as<Val<T>>(limit), lang::as<I64>(step), where});
  }
}

/// From 0 up to `limit`.
template <lang::Source Limit>
auto range(const Limit& limit, Location where = Location::here()) {
  return range(std::conditional_t<lang::Traced<Limit>, int, Limit>{0}, limit, 1, where);
}

}  // namespace cubist
