#pragma once

#include "backends/cuda_like/program.hpp"

namespace cubist::backends::cuda {

/// The program of a loaded module, which encodes the kernel's tensor maps at each launch if it has any.
std::unique_ptr<cuda_like::GpuProgram> make_program(cuda_like::Context context, cuda_like::ModuleHandle module,
                                                    const targets::Code& code);

}  // namespace cubist::backends::cuda
