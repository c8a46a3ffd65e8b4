#pragma once

#include "backends/backend.hpp"
#include "passes/exact/exact.hpp"

namespace cubist::backends {

/// Runs a defined kernel, whose one parameter is a buffer that starts as `data` and is read back into it.
void run_probe(Driver& driver, ir::Module& module, unsigned cubes, std::span<std::byte> data);

/// Finds what a shader device's float instructions get right, which no query of its API tells, by running them on hard
/// cases. Meanwhile the driver must translate as if they all did. `types` says which of f16, f32 and f64 to try; the
/// others are reported as having no exact instruction.
passes::Arithmetic measure_arithmetic(Driver& driver, DTypeSet types);

/// What the device gets right, as in "f16 subnormals fma, f32 fma, f64 subnormals".
std::string describe(const passes::Arithmetic& arithmetic);

}  // namespace cubist::backends
