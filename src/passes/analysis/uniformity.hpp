// Which values and which control flow are the same for all units of a cube or a plane.
#pragma once

#include <vector>

#include "ir/module.hpp"

namespace cubist::passes {

/// The widest group whose units are known to agree. Later enumerators say less.
enum class Uniform : std::uint8_t { Cube, Plane, No };

/// A snapshot of a function without variables. The parameters of a function other than the kernel, and the units that
/// call it, are taken to differ. A plain load of shared or global memory at a uniform address is uniform, since a
/// program in which it is not has a race.
class Uniformity {
public:
  explicit Uniformity(const ir::Function& function);

  /// Among the units that compute the value together: in the same trip of each enclosing loop.
  Uniform of(const ir::Value& value) const { return value.is_constant() ? Uniform::Cube : values_[value.id]; }
  /// The group whose units all reach `op` together or not at all. Units that have exited count as missing.
  Uniform control(const ir::Op& op) const { return control_[op.id]; }
  /// The same, among the units that have not exited.
  Uniform live_control(const ir::Op& op) const { return live_control_[op.id]; }

private:
  class Solver;

  std::vector<Uniform> values_;
  std::vector<Uniform> control_;
  std::vector<Uniform> live_control_;
};

}  // namespace cubist::passes
