#pragma once

#include "backends/backend.hpp"
#include "targets/llvm/llvm.hpp"

namespace cubist::backends::cpu {

/// A driver that compiles for `isa`, which the processor must have.
std::unique_ptr<Driver> open_driver(targets::llvm::Isa isa);

}  // namespace cubist::backends::cpu
