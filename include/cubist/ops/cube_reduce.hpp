// A reduction over the units of a cube, for use in any kernel.
#pragma once

#include <functional>
#include <tuple>

#include <cubist/lang/functions.hpp>
#include <cubist/lang/units.hpp>

namespace cubist::ops {

/// Divides a cube into teams that each reduce on their own. With `{8}`, units 0 to 7 are a team, and 8 to 15 the next.
/// With `{4, 8}`, units 0, 8, 16 and 24 are one, and 1, 9, 17 and 25 the next.
struct Teams {
  unsigned members = 0;  ///< 0 for as many as the cube has.
  unsigned spacing = 1;
};

namespace detail {

using Values = std::vector<AnyVec>;
Values reduce_teams(const Values& values, const std::function<Values(const Values&, const Values&)>& combine,
                    Teams teams, Location where);

template <class T>
Values flattened(const T& value) {
  if constexpr (requires { std::tuple_size<T>::value; }) {
    return std::apply([](const auto&... parts) { return Values{flattened(parts).front()...}; }, value);
  } else if constexpr (std::is_same_v<T, Index>) {
    return {cast(value, index_bits() == 32 ? DType::U32 : DType::U64)};
  } else {
    return {AnyVec(value)};
  }
}

template <class T>
T restored(const AnyVec* values) {
  if constexpr (requires { std::tuple_size<T>::value; }) {
    return [&]<std::size_t... I>(std::index_sequence<I...>) {
      return T{restored<std::tuple_element_t<I, T>>(values + I)...};
    }(std::make_index_sequence<std::tuple_size_v<T>>());
  } else if constexpr (std::is_same_v<T, AnyVec>) {
    return *values;
  } else if constexpr (std::is_same_v<T, Any>) {
    return (*values)[0];
  } else if constexpr (requires(T vector) { vector.width(); }) {
    return cast<T>(*values);
  } else {
    return cast<T>((*values)[0]);
  }
}

}  // namespace detail

/// Gives each unit the result of `combine` over the values of all units of its cube, or of its team. `T` is a device
/// value, or a pair, tuple or array of them. `combine(a, b)` must be associative, and gets the earlier units' value as
/// `a`. Every unit of the cube must reach the call.
template <class T, class Combine>
T cube_reduce(const T& value, const Combine& combine, Teams teams = {}, Location where = Location::here()) {
  const auto untyped = [&](const detail::Values& a, const detail::Values& b) {
    const T first = detail::restored<T>(a.data());
    const T second = detail::restored<T>(b.data());
    return detail::flattened<T>(combine(first, second));
  };
  return detail::restored<T>(detail::reduce_teams(detail::flattened(value), untyped, teams, where).data());
}

}  // namespace cubist::ops
