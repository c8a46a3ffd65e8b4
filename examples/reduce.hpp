// Two ways to add up an array. Each leaves one sum for each cube.
#pragma once

#include <cubist/cubist.hpp>

namespace cubist::examples {

/// The textbook tree in shared memory: one element for each unit, in cubes whose size is a power of two.
inline void tree_sum(Slice<const float> in, Slice<float> sums) {
  auto partial = shared<float>(cube_dim());
  auto unit = unit_pos();
  auto i = absolute_pos();
  F32 mine = 0;
  if_ (i < in.size()) mine = in[i];
  partial[unit] = mine;
  for (unsigned half = cube_dim() / 2; half > 0; half /= 2) {  // A host loop, so it unrolls.
    sync_cube();
    if_ (unit < half) partial[unit] += partial[unit + half];
  }
  if_ (unit == 0) sums[cube_pos()] = partial[0];
}

/// The fast way: each unit adds up `per_unit` vectors, and then planes combine theirs.
inline void vector_sum_kernel(Slice<const Vec<float>> in, Slice<float> sums, unsigned per_unit) {
  auto first = cube_pos() * (cube_dim() * per_unit) + unit_pos();
  auto mine = splat<float>(0, in.width());
  for (unsigned k = 0; k < per_unit; ++k) {
    auto i = first + k * cube_dim();
    if_ (i < in.size()) mine += in[i];
  }
  auto partial = shared<float>(plane_count());
  auto of_plane = plane_sum(vector_sum(mine));
  if_ (lane_pos() == 0) partial[plane_pos()] = of_plane;
  sync_cube();
  if_ (unit_pos() == 0) {
    F32 total = 0;
    for (auto x : partial) total += x;
    sums[cube_pos()] = total;
  }
}

/// The sum of `values`, as a buffer of one element.
inline Buffer<float> sum(const Queue& queue, Buffer<float> values) {
  constexpr unsigned per_unit = 8;
  while (values.size() > 1) {
    const unsigned width = values.size() % 4 == 0 ? 4 : 1;
    const Grid grid = cover((values.size() / width + per_unit - 1) / per_unit);
    const Buffer<float> sums = queue.empty<float>(grid.cubes.x);
    launch<vector_sum_kernel>(queue, grid, vectorized(values, width), sums, per_unit);
    values = sums;
  }
  return values.empty() ? queue.zeros<float>(1) : values;
}

}  // namespace cubist::examples
