// The example kernels in OpenCL C. Upper-case names are defined before each.
#pragma once

namespace cubist::bench::opencl {

inline constexpr const char* saxpy = R"(
kernel void run(float a, global const float* x, global float* y, uint n) {
  size_t i = get_global_id(0);
  if (i < n) y[i] = a * x[i] + y[i];
})";

inline constexpr const char* gelu = R"(
kernel void run(global const TYPE* in, global TYPE* out, uint n) {
  size_t i = get_global_id(0);
  if (i < n) out[i] = in[i] * (erf(in[i] / M_SQRT2_F) + 1) / 2 PLUS;
})";

inline constexpr const char* tree_sum = R"(
kernel void run(global const float* in, global float* sums, uint n) {
  local float partial[UNITS];
  size_t unit = get_local_id(0), i = get_global_id(0);
  partial[unit] = i < n ? in[i] : 0;
  for (uint rest = UNITS / 2; rest > 0; rest /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (unit < rest) partial[unit] += partial[unit + rest];
  }
  if (unit == 0) sums[get_group_id(0)] = partial[0];
})";

inline constexpr const char* sgemm = R"(
kernel void run(global const float* a, global const float* b, global float* c, uint m, uint n, uint k) {
  local float a_tile[TILE][TILE], b_tile[TILE][TILE];
  size_t x = get_local_id(0), y = get_local_id(1), column = get_global_id(0), row = get_global_id(1);
  float sum = 0;
  for (size_t start = 0; start < k; start += TILE) {
    a_tile[y][x] = row < m && start + x < k ? a[row * k + start + x] : 0;
    b_tile[y][x] = start + y < k && column < n ? b[(start + y) * n + column] : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = 0; i < TILE; ++i) sum += a_tile[y][i] * b_tile[i][x];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (row < m && column < n) c[row * n + column] = sum;
})";

inline constexpr const char* mandelbrot = R"(
kernel void run(global uint* steps, uint side, uint limit) {
  uint i = get_global_id(0);
  if (i >= side * side) return;
  float scale = 3.0f / side, c_re = i % side * scale - 2, c_im = i / side * scale - 1.5f, re = 0, im = 0;
  uint n = 0;
  for (; n < limit; ++n) {
    float next_re = re * re - im * im + c_re;
    im = 2 * re * im + c_im;
    re = next_re;
    if (re * re + im * im > 4) break;
  }
  steps[i] = n;
})";

inline constexpr const char* gravity = R"(
kernel void run(global const float4* bodies, global float* pulls, uint n) {
  local float4 tile[UNITS];
  size_t unit = get_local_id(0), i = get_global_id(0);
  float4 me = i < n ? bodies[i] : 0;
  float pull_x = 0, pull_y = 0, pull_z = 0;
  for (size_t start = 0; start < n; start += UNITS) {
    tile[unit] = start + unit < n ? bodies[start + unit] : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int j = 0; j < UNITS; ++j) {
      float x = tile[j].x - me.x, y = tile[j].y - me.y, z = tile[j].z - me.z;
      float nearness = rsqrt(0.01f + x * x + y * y + z * z);
      float strength = tile[j].w * nearness * nearness * nearness;
      pull_x += x * strength;
      pull_y += y * strength;
      pull_z += z * strength;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (i < n) vstore3((float3)(pull_x, pull_y, pull_z), i, pulls);
})";

}  // namespace cubist::bench::opencl
