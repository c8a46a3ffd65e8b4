// The peers that are compiled ahead of time: OpenMP, and ISPC on OpenMP's threads.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "targets/llvm/llvm.hpp"

namespace cubist::bench {

bool has_openmp();
void openmp_saxpy(float a, const float* x, float* y, std::size_t count);

/// The kernels at one gang width.
struct IspcBuild {
  std::string name;
  targets::llvm::Isa isa;
  void (*mandelbrot_row)(unsigned* steps, int side, int limit, int row);
  void (*gravity_range)(const float* bodies, float* pulls, int count, int first, int end);

  void mandelbrot(unsigned* steps, int side, int limit) const;
  void gravity(const float* bodies, float* pulls, int count) const;
};

/// Empty if the program was built without ISPC.
std::vector<IspcBuild> ispc_builds(targets::llvm::Isa isa);

}  // namespace cubist::bench
