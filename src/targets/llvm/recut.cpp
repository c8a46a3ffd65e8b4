#include "targets/llvm/recut.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "ir/evaluate.hpp"
#include "ir/expr.hpp"
#include "ir/walk.hpp"
#include "passes/expand/expand.hpp"
#include "passes/passes.hpp"

namespace cubist::targets::llvm {
namespace {

using ir::Axis;
using ir::Expr;
using ir::Opcode;

constexpr std::int64_t most_units = 1024;

/// Less than twice the width, so that a launch keeps enough cubes for the cores.
std::int64_t rounded_width(std::int64_t width) {
  constexpr std::int64_t gang = 32;
  return width < gang ? std::bit_ceil(static_cast<unsigned>(width)) : (width + gang - 1) / gang * gang;
}

Axis axis_of(const ir::Op& op) { return static_cast<Axis>(op.attributes[0]); }

bool sees_cube(const ir::Op& op) {
  switch (op.code) {
  case Opcode::UnitPos:
  case Opcode::CubePos: return axis_of(op) == Axis::X || axis_of(op) == Axis::Linear;
  case Opcode::LanePos:
  case Opcode::PlanePos: return true;
  case Opcode::Alloc: return op.result()->type.space() == ir::Space::Shared;
  // Through atomics a unit may wait for another cube, which must then not be in its gang.
  default: return (op.effects() & (ir::Convergent | ir::Orders)) != 0;
  }
}

using Parameters = std::array<ir::Value*, RecutParameters>;

/// The grid's ops give way to these because their ranges would follow from the new width.
Parameters add_parameters(ir::Function& kernel) {
  const ir::LaunchFacts& facts = kernel.module().facts;
  const std::uint64_t last_unit = ir::low_mask(facts.wide_index ? 63 : 31);
  Parameters parameters{};
  for (ir::Value*& parameter : parameters) {
    parameter = kernel.add_argument(kernel.body(), facts.index_type());
    parameter->bits = last_unit / static_cast<std::uint64_t>(facts.units.count());
  }
  parameters[FirstUnit]->bits = last_unit;
  return parameters;
}

/// Runs the body only where `x < row`, and returns those two. A cube that is all inside has a copy that needs no masks.
std::pair<ir::Value*, ir::Value*> guard_body(ir::Function& kernel, const Parameters& parameters, std::int64_t width) {
  const ir::LaunchFacts& facts = kernel.module().facts;
  ir::Op* first = kernel.body().first;
  ir::Builder b(kernel, *first);
  const Expr x = Expr(b, parameters[FirstUnit]) + Expr(b, b.emit(Opcode::UnitPos)).cast(facts.index_type().dtype());
  const Expr row = Expr(b, parameters[CubesX]) * facts.units.x;
  const ir::Op& inside = b.create_if(Expr(b, parameters[FirstUnit]) + width <= row);
  ir::Builder edge = b.at_end(*inside.regions[1]);
  const ir::Op& guard = edge.create_if(edge.emit(Opcode::Less, {x.value(), row.value()}));
  ir::Builder whole = b.at_end(*inside.regions[0]);
  ir::Cloner cloner;
  while (first != kernel.body().last) {
    ir::Op& moved = *std::exchange(first, first->next);
    cloner.clone(whole, moved);
    moved.erase();
    guard.regions[0]->insert(nullptr, moved);
  }
  for (const ir::Op* branch : {&inside, &guard}) {
    for (ir::Block* region : branch->regions) b.at_end(*region).create(Opcode::Yield);
  }
  return {x, row};
}

}  // namespace

std::optional<std::int64_t> recut_cubes(ir::Module& module) {
  ir::Function& kernel = module.kernel();
  Dim3& units = module.facts.units;
  const std::int64_t width = rounded_width(units.x);
  if (width == units.x || width * units.y * units.z > most_units) return {};
  bool can = kernel.body().last->code == Opcode::Return;
  walk(kernel, [&](const ir::Op& op) { can = can && !sees_cube(op); });
  if (!can) return {};

  const Parameters parameters = add_parameters(kernel);
  const auto [x, row] = guard_body(kernel, parameters, width);
  const auto replace = [&](ir::Builder& b, const ir::Op& op) -> ir::Value* {
    if (op.code != Opcode::AbsolutePos && op.code != Opcode::CubePos && op.code != Opcode::CubeCount) return nullptr;
    const Axis axis = axis_of(op);
    if (op.code == Opcode::CubePos) return parameters[axis == Axis::Y ? CubeY : CubeZ];
    if (op.code == Opcode::CubeCount && axis != Axis::Linear) return parameters.at(CubesX + std::to_underlying(axis));
    if (op.code == Opcode::CubeCount || axis == Axis::Y || axis == Axis::Z) return passes::expand_position(b, op);
    if (axis == Axis::X) return x;
    const auto along = [&](Axis other) {
      return Expr(b, b.emit(Opcode::AbsolutePos, {}, {std::to_underlying(other)}));
    };
    const Expr rows = along(Axis::Z) * (Expr(b, parameters[CubesY]) * units.y);
    const Expr before = (rows + along(Axis::Y)) * Expr(b, row);
    return before + Expr(b, x);
  };
  while (rewrite(kernel, replace)) {
  }
  const std::int64_t former = std::exchange(units.x, width);
  passes::verify_after(module, "recut_cubes");
  return former;
}

}  // namespace cubist::targets::llvm
