// Indirect launches for a device that must be told its cube count by the host.
#pragma once

#include <cubist/device.hpp>

#include "ir/module.hpp"

namespace cubist::passes {

/// Makes the kernel take one more parameter, a buffer of three cube counts, and run that grid on however many cubes it
/// is launched with, each of which takes several in turn. The module has wide indices and no variables.
///
/// Returns false, leaving what the kernel does unchanged, if a unit that has ended could be missed at a barrier, or if
/// there is a `print`, an `assert` or inline PTX.
bool read_grid_from_buffer(ir::Module& module);

/// Enough cubes to fill the device.
Dim3 resident_cubes(const DeviceProperties& device, const Dim3& units);

}  // namespace cubist::passes
