// IR in, WGSL out. It needs no device.
#pragma once

#include "passes/exact/exact.hpp"
#include "targets/code.hpp"

namespace cubist::targets::wgsl {

/// What a device is found to do. The defaults are those of a usual GPU.
struct Options {
  passes::Arithmetic arithmetic{.f32 = {.division = false, .sqrt = false}, .f64 = {.division = false, .sqrt = false}};
  /// Whether a plane is one vector of a CPU, and so needs no barrier. Lavapipe runs a cube wrongly unless all its
  /// planes pass equally many.
  bool lockstep_planes = false;
};

/// Compiles a module that `passes::define` has been through, for wgpu's dialect: it has push constants, and 64-bit
/// types and subgroups if the kernel does. The module is used up. `Interface` says how to launch the result.
Code translate(ir::Module& module, const Options& options = {});

}  // namespace cubist::targets::wgsl
