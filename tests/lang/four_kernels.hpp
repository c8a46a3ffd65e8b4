// The four kernels that show the language, which tests run and also compile with each host compiler.
#pragma once

#include <cubist/cubist.hpp>

namespace four {

using namespace cubist;

// 1. Generic element type; vector width chosen at launch.
template <class T>
Vec<T> gelu(Vec<T> x) {
  return x * (erf(x / std::sqrt(2.0)) + 1) / 2;
}
template <class T>
void gelu_kernel(Slice<const Vec<T>> in, Slice<Vec<T>> out) {
  auto i = absolute_pos();
  if_ (i < in.size()) out[i] = gelu(in[i]);
}

// 2. Shared memory, plane reduction, comptime options.
struct SumOptions {
  unsigned max_planes = 32;
  bool square = false;
};
inline void row_sum(Slice<const float> in, Slice<float> out, Index cols, SumOptions opt) {
  F32 acc = 0;
  for (auto c : range(unit_pos(), cols, cube_dim())) {
    auto x = in[cube_pos() * cols + c];
    acc += opt.square ? x * x : x;
  }
  auto partial = shared<float>(opt.max_planes);
  acc = plane_sum(acc);
  if_ (lane_pos() == 0) partial[plane_pos()] = acc;
  sync_cube();
  if_ (unit_pos() == 0) {
    F32 total = 0;
    for (auto p : range(plane_count())) total += partial[p];
    out[cube_pos()] = total;
  }
}

// 3. while, break, early exit, a local struct.
struct Complex {
  F32 re, im;
};
inline Complex step(Complex z, Complex c) { return {z.re * z.re - z.im * z.im + c.re, 2 * z.re * z.im + c.im}; }
inline void mandelbrot(Slice<unsigned> out, U32 side, U32 limit) {
  auto i = absolute_pos();
  if_ (i >= out.size()) return;
  auto scale = 3 / cast<float>(side);
  Complex c{cast<float>(i % side) * scale - 2, cast<float>(i / side) * scale - 1.5}, z{};
  U32 n = 0;
  while_ (n < limit) {
    z = step(z, c);
    if_ (z.re * z.re + z.im * z.im > 4) break;
    n += 1;
  }
  out[i] = n;
}

// 4. The same structs on host and device, mixing buffers, runtime scalars and a comptime flag.
struct Bodies {
  Slice<float> pos, vel;
};
struct Physics {
  F32 dt, ceiling;
  bool bounce;
};
inline void advance(Bodies b, Physics p) {
  auto i = absolute_pos();
  if_ (i < b.pos.size() && b.vel[i] != 0) {
    auto x = b.pos[i];
    x += b.vel[i] * p.dt;
    if_ (x < 0) {
      b.pos[i] = 0;
      if (p.bounce) b.vel[i] = -b.vel[i];
    } else if_ (x > p.ceiling) {
      b.pos[i] = p.ceiling;
    } else {
      b.pos[i] = x;
    }
  }
}

}  // namespace four
