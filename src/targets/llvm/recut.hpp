// Cutting a row of the grid into cubes that fill whole gangs, where the kernel cannot tell.
#pragma once

#include <optional>

#include "ir/module.hpp"

namespace cubist::targets::llvm {

/// The parameters that a recut kernel has after its own, of its index type.
enum RecutParameter : std::uint8_t {
  FirstUnit,  ///< The absolute position along x at which the new cube starts.
  CubeY,
  CubeZ,
  CubesX,  ///< These three count the cubes of the launch.
  CubesY,
  CubesZ,
  RecutParameters,
};

/// Cubes of 100 units each end in a part-filled gang, and start off a cache line. If the kernel's units do not work
/// together and know only their absolute position along x, this makes its cubes a little wider, such as 128, and leaves
/// idle the units past the end of the grid's row. Returns the former width if it did. Calls that read a position must
/// have been inlined.
std::optional<std::int64_t> recut_cubes(ir::Module& module);

}  // namespace cubist::targets::llvm
