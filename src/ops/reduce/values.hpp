// Several device values that are loaded, stored and assigned together, such as the state of a reduction.
#pragma once

#include <cubist/ops/cube_reduce.hpp>

namespace cubist::ops::reduction {

using detail::Values;

/// `to = from` on the device. The vector's own assignment may swap the variables on the host instead.
inline void assign(Values& to, const Values& from) {
  for (std::size_t i = 0; i < to.size(); ++i) to[i] = from[i];
}

/// `function(i)` for each `i` below `count`.
template <class Function>
Values generate(std::size_t count, const Function& function) {
  Values values;
  values.reserve(count);
  for (std::size_t i = 0; i < count; ++i) values.push_back(function(i));
  return values;
}

inline Values choose(const Vec<bool>& condition, const Values& a, const Values& b) {
  return generate(a.size(), [&](std::size_t i) { return select(condition, a[i], b[i]); });
}

}  // namespace cubist::ops::reduction
