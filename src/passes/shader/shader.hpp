// Passes that fit a kernel to what shader APIs allow. They take modules without variables.
#pragma once

#include <algorithm>

#include "ir/module.hpp"

namespace cubist::passes {

/// Leaves only functions of plain values: those that take no memory, ask for no position, meet no other unit and never
/// exit.
void inline_for_shader(ir::Module& module);

/// A shader's barrier must be reached by every unit of the cube, where the IR's waits only for those that have not
/// ended. If some barrier may be missed, this makes all units pass every barrier, and idle between them once they are
/// elsewhere. All barriers must be in the kernel. Returns whether it changed anything; it may then have added 8 bytes
/// of shared memory, and `clean_up` has work to do.
bool keep_units_for_barriers(ir::Module& module);

/// Lets a grid run as several dispatches. The kernel gains six u32 parameters: the first cube of the dispatch along x,
/// y and z, and the whole grid's counts. Afterwards `cube_pos` is the position within the dispatch, and there is no
/// `cube_count`. Positions must be in the kernel, and along single axes.
void tile_grid(ir::Module& module);

inline constexpr unsigned tile_parameters = 6;

/// Calls `dispatch(first, counts)` for parts of the grid that cover it and are within `limit`.
template <class Dispatch>
void for_each_tile(const Dim3& cubes, const Dim3& limit, Dispatch dispatch) {
  for (std::int64_t z = 0; z < cubes.z; z += limit.z) {
    for (std::int64_t y = 0; y < cubes.y; y += limit.y) {
      for (std::int64_t x = 0; x < cubes.x; x += limit.x) {
        dispatch(Dim3{x, y, z},
                 Dim3{std::min(limit.x, cubes.x - x), std::min(limit.y, cubes.y - y), std::min(limit.z, cubes.z - z)});
      }
    }
  }
}

}  // namespace cubist::passes
