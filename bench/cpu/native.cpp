#include "cpu/native.hpp"

#include <algorithm>

#ifdef CUBIST_BENCH_ISPC
#define ISPC_BUILDS(F)        \
  F(avx2_i32x8, Avx2)         \
  F(avx2_i32x16, Avx2)        \
  F(avx512skx_i32x16, Avx512) \
  F(avx512skx_i16x32, Avx512) \
  F(avx512skx_i8x64, Avx512)
#else
#define ISPC_BUILDS(F)
#endif

#define DECLARE(suffix, isa)                                         \
  extern "C" void mandelbrot_row_##suffix(unsigned*, int, int, int); \
  extern "C" void gravity_range_##suffix(const float*, float*, int, int, int);
ISPC_BUILDS(DECLARE)

namespace cubist::bench {

using targets::llvm::Isa;

bool has_openmp() {
#ifdef _OPENMP
  return true;
#else
  return false;
#endif
}

[[gnu::target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")]] static void saxpy_part(float a, const float* x,
                                                                                             float* y,
                                                                                             std::size_t count) {
#pragma omp simd
  for (std::size_t i = 0; i < count; ++i) y[i] = a * x[i] + y[i];
}

void openmp_saxpy(float a, const float* x, float* y, std::size_t count) {
  constexpr std::size_t part = 16384;
#pragma omp parallel for schedule(static)
  for (std::size_t first = 0; first < count; first += part)
    saxpy_part(a, x + first, y + first, std::min(part, count - first));
}

void IspcBuild::mandelbrot(unsigned* steps, int side, int limit) const {
#pragma omp parallel for schedule(dynamic, 4)
  for (int row = 0; row < side; ++row) mandelbrot_row(steps, side, limit, row);
}

void IspcBuild::gravity(const float* bodies, float* pulls, int count) const {
  constexpr int part = 256;
#pragma omp parallel for schedule(dynamic)
  for (int first = 0; first < count; first += part)
    gravity_range(bodies, pulls, count, first, std::min(first + part, count));
}

std::vector<IspcBuild> ispc_builds(Isa isa) {
#define DESCRIBE(suffix, level) IspcBuild{#suffix, Isa::level, mandelbrot_row_##suffix, gravity_range_##suffix},
  std::vector<IspcBuild> builds{ISPC_BUILDS(DESCRIBE)};
  std::erase_if(builds, [&](const IspcBuild& build) { return build.isa != isa; });
  return builds;
}

}  // namespace cubist::bench
