#include "passes/indirect_grid.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "ir/expr.hpp"
#include "ir/matrix.hpp"
#include "ir/walk.hpp"
#include "passes/analysis/uniformity.hpp"
#include "passes/expand/expand.hpp"
#include "passes/passes.hpp"

namespace cubist::passes {
namespace {

using namespace ir;

constexpr auto linear = static_cast<std::int64_t>(Axis::Linear);

bool knows_grid(const Op& op) {
  return op.code == Opcode::CubePos || op.code == Opcode::CubeCount || op.code == Opcode::AbsolutePos;
}

bool concerns_grid(const Op& call) {
  bool found = call.effects() & (Exits | Convergent);
  walk(*call.callee, [&](Op& op) { found |= knows_grid(op); });
  return found;
}

bool can_loop(const Module& module) {
  const Uniformity uniformity(module.kernel());
  bool can = true;
  for (const Function* function : module.functions) {
    walk(*function, [&](Op& op) {
      can &= op.code != Opcode::Print && op.code != Opcode::Assert && op.code != Opcode::InlinePtx;
      can &= !is_async_op(op.code);
      can &= op.code != Opcode::SyncCube || uniformity.control(op) == Uniform::Cube;
    });
  }
  return can;
}

/// The grid that the buffer describes, and one cube of it.
struct VirtualGrid {
  std::array<Value*, 4> counts;
  Value* cube;

  Value* position(Builder& b, const Op& op) const {
    const std::int64_t axis = op.attributes[0];
    const Dim3& units = b.module().facts.units;
    const Expr number(b, cube);
    if (op.code == Opcode::CubeCount) return counts[axis];
    if (op.code == Opcode::AbsolutePos) {
      if (axis != linear || units.count() != units.x) return nullptr;
      const Expr start = number * units.x;
      return start + Expr(b, b.emit(Opcode::UnitPos)).cast(DType::U64);
    }
    if (axis == linear) return cube;
    const Expr row = axis == 0 ? number : number / Expr(b, counts[0]);
    return axis == 2 ? row / Expr(b, counts[1]) : row % Expr(b, counts[axis]);
  }

  void replace_positions(Function& kernel, const Block& body) const {
    for (bool expanded = true; std::exchange(expanded, false);) {
      walk(body, [&](Op& op) {
        if (!knows_grid(op)) return;
        Builder b(kernel, op);
        Value* value = position(b, op);
        expanded |= !value;
        op.replace_with(value ? value : expand_position(b, op));
      });
    }
  }
};

}  // namespace

bool read_grid_from_buffer(Module& module) {
  inline_calls(module, concerns_grid);
  if (!can_loop(module)) return false;
  Function& kernel = module.kernel();
  std::vector<Op*> original;
  for (Op& op : kernel.body()) original.push_back(&op);
  for (Op* op : original) op->erase();

  Builder b(kernel);
  Value* buffer = kernel.add_argument(kernel.body(), Type::pointer(Type::runtime_array(DType::U32), Space::Global));
  VirtualGrid grid{};
  for (unsigned axis = 0; axis < 3; ++axis) {
    Value* count = b.emit_as(DType::U32, Opcode::Load, {buffer, b.constant(DType::U32, axis), b.boolean(true)});
    grid.counts[axis] = b.cast(count, DType::U64);
  }
  grid.counts[linear] = Expr(b, grid.counts[0]) * Expr(b, grid.counts[1]) * Expr(b, grid.counts[2]);
  Value* stride = b.emit(Opcode::CubeCount);
  Op& loop = b.create_loop({b.emit(Opcode::CubePos)});
  loop.attributes[0] = static_cast<std::int64_t>(Unroll::Never);
  b.create(Opcode::Return);

  Builder trip = b.at_end(*loop.regions[0]);
  grid.cube = loop.regions[0]->arguments[0];
  const Op& test = trip.create_if(trip.emit(Opcode::Less, {grid.cube, grid.counts[linear]}));
  trip.at_end(*test.regions[0]).create(Opcode::Yield);
  trip.at_end(*test.regions[1]).jump(Opcode::Break, loop);
  Op& scope = trip.create_loop();
  for (Op* op : original) scope.regions[0]->insert(nullptr, *op);
  grid.replace_positions(kernel, *scope.regions[0]);
  bool shares = false;
  walk(*scope.regions[0], [&](Op& op) {
    shares |= op.code == Opcode::Alloc && op.result()->type.space() == Space::Shared;
    if (op.code != Opcode::Return && op.code != Opcode::Exit) return;
    op.code = Opcode::Break;
    op.target = &scope;
  });
  // The next cube must not write shared memory that this one still reads.
  if (shares) trip.create(Opcode::SyncCube);
  trip.jump(Opcode::Continue, loop, {trip.emit(Opcode::Add, {grid.cube, stride})});
  verify_after(module, "read_grid_from_buffer");
  return true;
}

Dim3 resident_cubes(const DeviceProperties& device, const Dim3& units) {
  constexpr std::int64_t units_per_processor = 2048;
  constexpr std::int64_t cubes_per_processor = 32;
  return device.processors * std::clamp<std::int64_t>(units_per_processor / units.count(), 1, cubes_per_processor);
}

}  // namespace cubist::passes
