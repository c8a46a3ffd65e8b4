#include "ir/expr.hpp"
#include "passes/expand/expand.hpp"

namespace cubist::passes {
namespace {

using namespace ir;

class Positions {
public:
  explicit Positions(Builder& builder) : builder_(builder), facts_(builder.module().facts) {}

  Expr along(Opcode code, Axis axis) const {
    return {builder_, builder_.emit(code, {}, {static_cast<std::int64_t>(axis)})};
  }

  Expr linear_unit() const {
    Expr sum = along(Opcode::UnitPos, Axis::X);
    if (facts_.units.y > 1) sum = sum + along(Opcode::UnitPos, Axis::Y) * facts_.units.x;
    if (facts_.units.z > 1) sum = sum + along(Opcode::UnitPos, Axis::Z) * (facts_.units.x * facts_.units.y);
    return sum;
  }

  Expr unit_along(Axis axis) const {
    const std::int64_t run = axis == Axis::X ? 1 : axis == Axis::Y ? facts_.units.x : facts_.units.x * facts_.units.y;
    const Expr row = along(Opcode::UnitPos, Axis::Linear) / run;
    return run * units(axis) == facts_.units.count() ? row : row % units(axis);
  }

  Expr linear_cube() const {
    const Expr rows = along(Opcode::CubePos, Axis::Z) * along(Opcode::CubeCount, Axis::Y);
    const Expr row = rows + along(Opcode::CubePos, Axis::Y);
    return row * along(Opcode::CubeCount, Axis::X) + along(Opcode::CubePos, Axis::X);
  }

  Expr cube_count() const {
    const Expr layer = along(Opcode::CubeCount, Axis::X) * along(Opcode::CubeCount, Axis::Y);
    return layer * along(Opcode::CubeCount, Axis::Z);
  }

  Expr absolute(Axis axis) const {
    if (axis != Axis::Linear) return add_unit(along(Opcode::CubePos, axis), axis);
    const Expr rows = absolute(Axis::Z) * scale(along(Opcode::CubeCount, Axis::Y), Axis::Y);
    const Expr row = rows + absolute(Axis::Y);
    return add_unit(row * along(Opcode::CubeCount, Axis::X) + along(Opcode::CubePos, Axis::X), Axis::X);
  }

private:
  std::int64_t units(Axis axis) const { return facts_.units[static_cast<unsigned>(axis)]; }
  Expr scale(Expr cubes, Axis axis) const { return units(axis) == 1 ? cubes : cubes * units(axis); }

  Expr add_unit(Expr cubes, Axis axis) const {
    if (units(axis) == 1) return cubes;
    const Expr start = scale(cubes, axis);
    return start + along(Opcode::UnitPos, axis).cast(facts_.index_type().dtype());
  }

  Builder& builder_;
  const LaunchFacts& facts_;
};

}  // namespace

Value* expand_position(Builder& builder, const Op& op) {
  const Positions positions(builder);
  const unsigned plane_size = builder.module().facts.plane_size;
  const bool is_linear = !op.attributes.empty() && op.attributes[0] == static_cast<std::int64_t>(Axis::Linear);
  switch (op.code) {
  case Opcode::UnitPos:
    return is_linear ? positions.linear_unit() : positions.unit_along(static_cast<Axis>(op.attributes[0]));
  case Opcode::CubePos: return is_linear ? positions.linear_cube().value() : nullptr;
  case Opcode::CubeCount: return is_linear ? positions.cube_count().value() : nullptr;
  case Opcode::AbsolutePos: return positions.absolute(static_cast<Axis>(op.attributes[0]));
  case Opcode::LanePos: return positions.along(Opcode::UnitPos, Axis::Linear) & (plane_size - 1);
  case Opcode::PlanePos: return positions.along(Opcode::UnitPos, Axis::Linear) / plane_size;
  default: return nullptr;
  }
}

}  // namespace cubist::passes
