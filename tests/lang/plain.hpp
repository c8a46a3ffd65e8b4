// The kernel language's names with their meaning in plain C++, so that one text can run both ways.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <span>
#include <type_traits>
#include <vector>

namespace plain {

using I32 = int;
using U32 = unsigned;
using Bool = bool;
template <class T>
using Slice = std::span<T>;

template <class To, class From>
To cast(From value) {
  return static_cast<To>(value);
}

template <class To, class From>
Slice<To> reinterpret(Slice<From> slice) {
  return {reinterpret_cast<To*>(slice.data()), slice.size_bytes() / sizeof(To)};
}

template <class T>
T select(bool condition, T a, T b) {
  return condition ? a : b;
}

template <class T>
struct Range : std::vector<T> {
  Range unroll() const { return *this; }
};

template <class T>
Range<T> range(T first, std::type_identity_t<T> limit, int step = 1) {
  Range<T> values;
  for (T i = first; step > 0 ? i < limit : i > limit; i += step) values.push_back(i);
  return values;
}
template <class T>
Range<T> range(T limit) {
  return range(T{0}, limit);
}

struct UnitEnded {};
[[noreturn]] inline void exit_unit() { throw UnitEnded(); }

template <class R = void, class Body>
R returning(Body body) {
  if constexpr (std::is_invocable_v<Body>) {
    return body();
  } else {
    struct Returned {
      R value;
    };
    try {
      return body([](R value) { throw Returned{value}; });
    } catch (const Returned& returned) {
      return returned.value;
    }
  }
}

template <class T, class Body, class Otherwise = void (*)()>
void switch_(T tag, std::initializer_list<int> cases, Body body, Otherwise otherwise = [] {}) {
  for (const int k : cases) {
    if (tag == static_cast<T>(k)) return body(k);
  }
  otherwise();
}

template <auto F>
inline constexpr auto call = F;

}  // namespace plain
