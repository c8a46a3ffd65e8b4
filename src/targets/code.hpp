#pragma once

#include <cstdint>
#include <string>

#include <cubist/grid.hpp>

namespace cubist::targets {

/// What a target makes of a module: plain data, and all that a backend needs to load and launch it.
struct Code {
  std::string text;
  std::string extension;  ///< For dumps: "ptx", "ll".
  std::string entry;      ///< The kernel's symbol.
  Dim3 units;
  /// Bytes that the backend must supply to each running cube: dynamic shared memory, or a CPU thread's scratch space.
  std::uint64_t scratch_bytes = 0;
};

}  // namespace cubist::targets
