#include "passes/analysis/uniformity.hpp"

#include <algorithm>

#include "passes/analysis/edges.hpp"

namespace cubist::passes {

using namespace ir;

/// Starts with everything uniform, and walks the function until what later code does to earlier code is known.
class Uniformity::Solver {
public:
  Solver(Uniformity& result, const Function& function)
      : result_(result), facts_(function.module().facts), edges_(function), loops_(function.op_count()) {
    const Uniform callers = function.is_kernel() ? Uniform::Cube : Uniform::No;
    for (const Value* parameter : function.parameters()) result_.values_[parameter->id] = callers;
    do {
      stale_ = false;
      exited_ = Uniform::Cube;
      frames_.assign(1, {nullptr, callers});
      visit(function.body());
    } while (stale_);
  }

private:
  /// An enclosing op, and how far the units that entered it have parted by now.
  struct Frame {
    const Op* op;
    Uniform parted;
    /// For a loop: how far units have parted by breaking out of it, which `parted` leaves out.
    Uniform broke = Uniform::Cube;
  };

  /// What earlier trips leave to later ones.
  struct LoopState {
    Uniform jumped_out = Uniform::Cube;
    Uniform exited = Uniform::Cube;
  };

  Uniform of(Value* value) const { return result_.of(*value->resolved()); }

  /// For what the walk has already read.
  void raise(Uniform& level, Uniform to) {
    stale_ |= to > level;
    level = std::max(level, to);
  }

  Uniform per_plane() const { return facts_.units.count() <= facts_.plane_size ? Uniform::Cube : Uniform::Plane; }

  Uniform live_control() const {
    Uniform level = Uniform::Cube;
    for (const Frame& frame : frames_) level = std::max(level, parting(frame));
    return level;
  }

  Uniform parting(const Frame& frame) const {
    return std::max({frame.parted, frame.broke, frame.op ? loops_[frame.op->id].jumped_out : Uniform::Cube});
  }

  void visit(const Block& block) {
    Uniform control = live_control();
    for (const Op& op : block) {
      result_.live_control_[op.id] = control;
      result_.control_[op.id] = std::max(control, exited_);
      if (!op.regions.empty()) {
        op.code == Opcode::Loop ? visit_loop(op) : visit_branch(op);
        control = live_control();
      } else if (op.target) {
        visit_jump(op);
      } else if (!op.results.empty()) {
        const Uniform level = of_result(op);
        for (const Value* result : op.results) result_.values_[result->id] = level;
      }
      if ((op.effects() & Exits) || op.code == Opcode::Return) note_exit(op.has(Terminator) ? control : Uniform::No);
    }
  }

  void note_exit(Uniform level) {
    exited_ = std::max(exited_, level);
    for (const Frame& frame : frames_) {
      if (frame.op && !edges_.repeats(*frame.op).empty()) raise(loops_[frame.op->id].exited, level);
    }
  }

  void visit_branch(const Op& op) {
    const Uniform condition = of(op.operands[0]);
    frames_.push_back({&op, condition});
    for (const Block* region : op.regions) visit(*region);
    frames_.pop_back();
    const auto yields = edges_.exits(op);
    for (std::size_t i = 0; i < op.results.size(); ++i) {
      Uniform level = yields.size() > 1 ? condition : Uniform::Cube;
      for (const Op* yield : yields) level = std::max(level, of(yield->operands[i]));
      result_.values_[op.results[i]->id] = level;
    }
  }

  void visit_loop(const Op& loop) {
    const Block& body = *loop.regions[0];
    for (std::size_t i = 0; i < loop.operands.size(); ++i) {
      Uniform& level = result_.values_[body.arguments[i]->id];
      level = std::max(level, of(loop.operands[i]));
    }
    exited_ = std::max(exited_, loops_[loop.id].exited);
    frames_.push_back({&loop, Uniform::Cube});
    visit(body);
    frames_.pop_back();
  }

  void visit_jump(const Op& jump) {
    const Op& loop = *jump.target;
    auto target = frames_.end() - 1;
    Uniform parted = Uniform::Cube;
    for (; target->op != &loop; --target) parted = std::max(parted, parting(*target));
    parted = std::max(parted, target->parted);

    const bool breaks = jump.code == Opcode::Break;
    for (auto left = breaks ? target : target + 1; left != frames_.end(); ++left) {
      if (!edges_.repeats(*left->op).empty()) raise(loops_[left->op->id].jumped_out, parted);
    }
    Uniform& waiting = breaks ? target->broke : target->parted;
    waiting = std::max(waiting, parted);

    for (std::size_t i = 0; i < jump.operands.size(); ++i) {
      const Uniform given = of(jump.operands[i]);
      if (breaks) {
        Uniform& level = result_.values_[loop.results[i]->id];
        level = std::max({level, given, parted});
      } else {
        const bool agrees = jump.operands[i]->resolved() == edges_.repeats(loop).front()->operands[i]->resolved();
        raise(result_.values_[loop.regions[0]->arguments[i]->id], agrees ? given : std::max(given, parted));
      }
    }
  }

  Uniform of_unit_position(Axis axis) const {
    const Dim3& units = facts_.units;
    if (axis == Axis::Linear) return units.count() == 1 ? Uniform::Cube : Uniform::No;
    if (units[static_cast<unsigned>(axis)] == 1) return Uniform::Cube;
    const std::int64_t run = axis == Axis::X ? 1 : axis == Axis::Y ? units.x : units.x * units.y;
    return run % facts_.plane_size == 0 ? Uniform::Plane : Uniform::No;
  }

  /// Whether this is the unit's position divided by a multiple of the plane size.
  bool selects_planes(const Op& op) const {
    const Op* position = op.operands[0]->resolved()->from(Opcode::UnitPos);
    const Value* amount = op.operands[1]->resolved();
    if (!position || !amount->is_constant() || amount->bits == 0) return false;
    const auto axis = static_cast<Axis>(position->attributes[0]);
    const bool is_linear =
        axis == Axis::Linear ||
        (axis == Axis::X && (facts_.units.x == facts_.units.count() || facts_.units.x % facts_.plane_size == 0));
    return is_linear && (op.code == Opcode::Div ? amount->bits : 1U << (amount->bits % 32)) % facts_.plane_size == 0;
  }

  Uniform of_result(const Op& op) const {
    Uniform operands = Uniform::Cube;
    for (Value* operand : op.operands) operands = std::max(operands, of(operand));
    const Uniform per_unit = of_unit_position(Axis::Linear);
    switch (op.code) {
    case Opcode::UnitPos:
    case Opcode::AbsolutePos: return of_unit_position(static_cast<Axis>(op.attributes[0]));
    case Opcode::LanePos: return per_unit;
    case Opcode::Div:
    case Opcode::ShiftRight: return selects_planes(op) ? std::min(operands, Uniform::Plane) : operands;
    case Opcode::Load: {
      const Space space = op.memory()->type.space();
      return space == Space::Local || space == Space::Register ? per_unit : operands;
    }
    case Opcode::PlaneShuffle: return of(op.operands[1]) == Uniform::No ? Uniform::No : per_plane();
    case Opcode::PlanePos:
    case Opcode::PlaneAll:
    case Opcode::PlaneAny:
    case Opcode::PlaneBallot:
    case Opcode::PlaneBroadcast:
    case Opcode::PlaneSum:
    case Opcode::PlaneProd:
    case Opcode::PlaneMin:
    case Opcode::PlaneMax: return per_plane();
    case Opcode::Alloc: return Uniform::Cube;
    case Opcode::Call:
    case Opcode::InlinePtx: return per_unit;
    default: return op.effects() == Pure ? operands : per_unit;
    }
  }

  Uniformity& result_;
  const LaunchFacts& facts_;
  Edges edges_;
  std::vector<LoopState> loops_;
  std::vector<Frame> frames_;
  Uniform exited_ = Uniform::Cube;
  bool stale_ = false;
};

Uniformity::Uniformity(const Function& function)
    : values_(function.value_count()), control_(function.op_count()), live_control_(function.op_count()) {
  const Solver solver(*this, function);
}

}  // namespace cubist::passes
