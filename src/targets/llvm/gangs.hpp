// How the units of a cube are dealt to SIMD lanes.
#pragma once

#include "ir/module.hpp"
#include "targets/llvm/llvm.hpp"

namespace cubist::targets::llvm {

/// A gang is the units that run together, one in each lane. The cube's units, in linear order, are cut into rows, and
/// each row into gangs, the last of which may have lanes to spare.
struct Gangs {
  Dim3 units;
  unsigned lanes = 1;  ///< A power of two, at most 64.
  unsigned row = 1;    ///< The extent of the first axis that has more than one unit, or else the whole cube.

  unsigned per_row() const { return (row + lanes - 1) / lanes; }
  unsigned count() const { return static_cast<unsigned>(units.count()) / row * per_row(); }
  bool has_spare_lanes() const { return row % lanes != 0; }

  /// A unit's position along an axis is its linear position, divided by `step`, modulo `extent`.
  unsigned step(ir::Axis axis) const;
  unsigned extent(ir::Axis axis) const;
};

/// A gang is a plane if the kernel has plane ops, and otherwise as wide as should be fastest.
Gangs choose_gangs(const ir::Module& module, Isa isa);

}  // namespace cubist::targets::llvm
