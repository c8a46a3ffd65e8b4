// An element-wise kernel, for any float type and any vector width.
#pragma once

#include <cmath>

#include <cubist/cubist.hpp>

namespace cubist::examples {

/// Works on host numbers too.
template <class V>
V gelu(V x) {
  using std::erf;
  return x * (erf(x / std::sqrt(2.0)) + 1) / 2;
}

/// `T` is a number such as `float`, or a `Vec` of one, whose width the launch chooses.
template <class T>
void gelu_kernel(Slice<const T> in, Slice<T> out) {
  auto i = absolute_pos();
  if_ (i < in.size()) out[i] = gelu(in[i]);
}

}  // namespace cubist::examples
