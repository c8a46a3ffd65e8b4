// A loop that each unit leaves in its own time.
#pragma once

#include <cubist/cubist.hpp>

namespace cubist::examples {

struct Point {
  F32 re, im;
};

inline Point step(Point z, Point c) { return {z.re * z.re - z.im * z.im + c.re, 2 * z.re * z.im + c.im}; }

/// For each pixel of a square image of [-2, 1] x [-1.5, 1.5], the steps that it takes to escape, up to `limit`.
inline void mandelbrot(Slice<unsigned> steps, U32 side, U32 limit) {
  auto i = absolute_pos();
  if_ (i >= steps.size()) return;
  auto scale = 3 / cast<float>(side);
  const Point c{cast<float>(i % side) * scale - 2, cast<float>(i / side) * scale - 1.5};
  Point z{};
  U32 n = 0;
  while_ (n < limit) {
    z = step(z, c);
    if_ (z.re * z.re + z.im * z.im > 4) break;
    n += 1;
  }
  steps[i] = n;
}

}  // namespace cubist::examples
