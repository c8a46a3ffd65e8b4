// Comes before any source that runs on the host.
#pragma once

#include "unit.hpp"

namespace host {

/// Each unit has a stack of its own, and whoever switches between them sets this.
extern "C" {
Unit* running;
}

inline void at(unsigned line) { running->place[running->depth] = line; }

struct Loop {
  explicit Loop(unsigned line) {
    at(line);
    running->place[running->depth + 1] = 0;
    running->depth += 2;
  }
  ~Loop() { running->depth -= 2; }
  static void repeat() { ++running->place[running->depth - 1]; }
};

inline const Meeting& meet(unsigned long value = 0) { return running->meet(*running, value); }

inline unsigned long ballot(bool vote) {
  const Meeting& meeting = meet(vote);
  unsigned long votes = 0;
  for (unsigned i = 0; i < 64; ++i) votes |= (meeting.lanes >> i & meeting.values[i]) << i;
  return votes;
}

/// One rounding: 113 bits hold the exact result.
inline _Float16 fma_f16(_Float16 a, _Float16 b, _Float16 c) {
  return _Float16(__float128(a) * __float128(b) + __float128(c));
}

/// Units take turns, so any update is atomic.
template <class T>
T exchange(T* place, T value) {
  const T old = *place;
  *place = value;
  return old;
}

template <class T>
T wrapping_add(T a, T b) {
  if constexpr (__is_integral(T)) return T(static_cast<unsigned long>(a) + static_cast<unsigned long>(b));
  return a + b;
}

}  // namespace host
