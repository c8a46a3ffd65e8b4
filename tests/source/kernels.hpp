// The kernels that the source targets are tested on.
#pragma once

#include <cubist/device.hpp>

#include "conformance/batch.hpp"
#include "support/function_ref.hpp"

namespace cubist::test {

/// Gives `use` the op table's probes that the device has the features for: those on two types, or on every type if
/// CUBIST_TEST_ALL is 1, or on the one that it names.
void for_each_batch(const DeviceProperties& device, FunctionRef<void(Batch&)> use);

/// Gives `use` each kernel in the folder that CUBIST_TEST_KERNELS names, as CUBIST_DUMP left it, once it is defined.
/// Returns how many there were.
unsigned for_each_dumped_kernel(const DeviceProperties& device, FunctionRef<void(ir::Module&)> use);

/// A defined kernel of 64 units with this body, whose parameters are %out (u32s) and %x (f32).
std::unique_ptr<ir::Module> small_kernel(std::string_view body, unsigned plane_size = 32, std::string_view name = "k");

}  // namespace cubist::test
