#include "targets/llvm/gangs.hpp"

#include <algorithm>
#include <bit>

#include "ir/walk.hpp"
#include "passes/analysis/memory.hpp"

namespace cubist::targets::llvm {
namespace {

constexpr unsigned max_lanes = 64;
/// Shorter rows run several to a gang, although their accesses are then gathers.
constexpr unsigned shortest_row = 4;

struct Survey {
  bool observes_plane = false;
  /// The bytes that one unit needs for its widest value.
  std::uint64_t widest = 2;
  /// The most bytes of floats and vectors that one unit carries round a loop.
  std::uint64_t carried = 0;
};

Survey survey(const ir::Module& module) {
  Survey found;
  for (const ir::Function* function : module.functions) {
    walk(*function, [&](const ir::Op& op) {
      if ((op.info().effects & ir::Convergent) != 0 && op.code != ir::Opcode::SyncCube) found.observes_plane = true;
      std::uint64_t total = 0;
      for (const ir::Value* value : op.operands) {
        // Scalar integers are mostly indices, which stay out of the vector registers.
        const std::uint64_t size = value->type.is_vector() || value->type.is_float() ? value->type.size() : 0;
        found.widest = std::max(found.widest, size);
        total += size;
      }
      if (op.has(ir::Access))
        found.widest = std::max(found.widest, std::min<std::uint64_t>(passes::accessed_type(op).size(), 4));
      if (op.code == ir::Opcode::Loop) found.carried = std::max(found.carried, total);
    });
  }
  return found;
}

/// Narrows a gang that would leave many lanes of a row idle, but not below `least` lanes unless the row is shorter.
unsigned fit(unsigned lanes, unsigned least, unsigned row) {
  lanes = std::min(lanes, std::bit_ceil(row));
  const auto idle = [&] { return (lanes - row % lanes) % lanes; };
  while (lanes > least && idle() * 8 > row) lanes /= 2;
  return lanes;
}

}  // namespace

unsigned Gangs::step(ir::Axis axis) const {
  return static_cast<unsigned>(axis == ir::Axis::Y ? units.x : axis == ir::Axis::Z ? units.x * units.y : 1);
}

unsigned Gangs::extent(ir::Axis axis) const {
  return static_cast<unsigned>(axis == ir::Axis::Linear ? units.count() : units[static_cast<unsigned>(axis)]);
}

Gangs choose_gangs(const ir::Module& module, Isa isa) {
  const Dim3& units = module.facts.units;
  const auto all = static_cast<unsigned>(units.count());
  const auto first_axis = static_cast<unsigned>(units.x > 1 ? units.x : units.y > 1 ? units.y : units.z);
  const Survey found = survey(module);
  if (found.observes_plane) {
    const unsigned plane = module.facts.plane_size;
    return {units, plane, first_axis % plane == 0 ? first_axis : all};
  }
  const auto lanes_in = [&](unsigned registers) {
    // Rounding the size down lets vectors of three fill whole registers.
    const std::uint64_t lanes = registers * register_bytes(isa) / std::bit_floor(found.widest);
    return std::bit_floor(static_cast<unsigned>(std::clamp<std::uint64_t>(lanes, 1, max_lanes)));
  };
  const unsigned row = first_axis >= std::min(shortest_row, lanes_in(1)) ? first_axis : all;
  // Two registers to a value hide latency, unless that leaves too few for the accumulators.
  const std::uint64_t register_file = std::uint64_t{isa == Isa::Avx512 ? 32U : 16U} * register_bytes(isa);
  const bool is_crowded = found.carried * lanes_in(2) > register_file * 3 / 4;
  return {units, fit(lanes_in(is_crowded ? 1 : 2), lanes_in(1), row), row};
}

}  // namespace cubist::targets::llvm
