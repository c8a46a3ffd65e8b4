// IR in, SPIR-V for Vulkan 1.3 out. It needs no device.
#pragma once

#include <cubist/device.hpp>

#include "passes/exact/exact.hpp"
#include "targets/code.hpp"

namespace cubist::targets::spirv {

/// What a device has besides 8-, 16- and 64-bit integers, buffer addresses and the Vulkan memory model. The defaults
/// are those of a common desktop GPU.
struct Capabilities {
  unsigned push_bytes = 128;
  bool float16 = true;
  DTypeSet atomic_add{DType::F32};  ///< Floats, in buffers and in shared memory.
  bool maximal_reconvergence = false;
  /// Lavapipe runs a plane as one vector under a mask. It takes a plane's barrier for the cube's, though it needs none;
  /// and where all lanes would load the same address, it does so even if the mask is empty.
  bool is_lavapipe = false;
  /// Those before Vulkan 1.4 also take every fence for the cube's barrier, so volatile accesses keep the order instead.
  /// And lanes that leave a loop early may get a later trip's results, unless the loop has two ways out.
  bool is_old_lavapipe = false;
  // The float types for which a kernel may ask that subnormals are kept, that infinities, NaNs and the signs of zeros
  // are, and that results are rounded to even.
  DTypeSet subnormals_mode;
  DTypeSet specials_mode{DType::F16, DType::F32, DType::F64};
  DTypeSet rounding_mode{DType::F16, DType::F32, DType::F64};
  passes::Arithmetic arithmetic{.f16 = {.division = false, .sqrt = false},
                                .f32 = {.division = false, .sqrt = false},
                                .f64 = {.division = false, .sqrt = false}};
  /// Whether it has cooperative matrices of 16 x 8 x 16, of f16 into f32, that are laid out as fragments are.
  bool f16_fragments = false;

  /// Otherwise an f16 is only bits, and is converted in software.
  bool computes_f16() const { return float16 && arithmetic.f16.subnormals; }
};

/// Compiles a module that `passes::define` has been through. The module is used up. The code's text is the binary, and
/// its entry is a Signature's text. It runs as workgroups of `units.count()` along x.
Code translate(ir::Module& module, const Capabilities& capabilities = {});

}  // namespace cubist::targets::spirv
