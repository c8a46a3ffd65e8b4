// A matrix product through tiles in shared memory.
#pragma once

#include <cubist/cubist.hpp>

namespace cubist::examples {

/// `c` (m x n) = `a` (m x k) times `b` (k x n), all row-major. Cubes are square, and each unit makes one element.
inline void tiled_sgemm(Slice<const float> a, Slice<const float> b, Slice<float> c, Index m, Index n, Index k) {
  const unsigned tile = cube_dim(Axis::X);
  auto a_tile = shared<float>(tile * tile);
  auto b_tile = shared<float>(tile * tile);
  auto x = unit_pos(Axis::X);
  auto y = unit_pos(Axis::Y);
  auto column = absolute_pos(Axis::X);
  auto row = absolute_pos(Axis::Y);

  F32 sum = 0;
  for (auto start : range(0, k, tile)) {
    F32 from_a = 0;
    F32 from_b = 0;
    if_ (row < m && start + x < k) from_a = a[row * k + start + x];
    if_ (start + y < k && column < n) from_b = b[(start + y) * n + column];
    a_tile[y * tile + x] = from_a;
    b_tile[y * tile + x] = from_b;
    sync_cube();
    for (auto i : range(tile)) sum += a_tile[y * tile + i] * b_tile[i * tile + x];
    sync_cube();
  }
  if_ (row < m && column < n) c[row * n + column] = sum;
}

inline Grid sgemm_grid(std::size_t m, std::size_t n, unsigned tile = 16) {
  return {{(n + tile - 1) / tile, (m + tile - 1) / tile}, {tile, tile}};
}

}  // namespace cubist::examples
