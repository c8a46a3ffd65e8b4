// IR in, HIP source out. It needs no device.
#pragma once

#include <string>
#include <string_view>

#include "targets/code.hpp"

namespace cubist::ir {
class Module;
}

namespace cubist::targets::hip {

struct Architecture {
  std::string name;         ///< Such as "gfx942".
  unsigned generation = 0;  ///< 9 for that, and 11 for gfx1100.

  /// The lanes that the hardware runs together.
  unsigned wave_size() const { return generation == 9 ? 64 : 32; }
};

/// Throws an Error unless the name is one like "gfx90a" or "gfx1100", of generation 9 or later.
Architecture parse_architecture(std::string_view name);

/// Compiles a module that `passes::define` has been through. The module is used up. Its planes may be smaller than the
/// waves, which then hold several. The kernel also takes the parameters of `passes::tile_grid`.
Code translate(ir::Module& module, const Architecture& architecture);

}  // namespace cubist::targets::hip
