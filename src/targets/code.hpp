#pragma once

#include <cstdint>
#include <string>

#include <cubist/grid.hpp>

#include "support/text.hpp"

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

/// A symbol under which profilers show the user's name for a function. No other symbol has its prefix.
inline std::string symbol_for(std::string_view name) { return "cubist_" + word_characters(name); }

}  // namespace cubist::targets
