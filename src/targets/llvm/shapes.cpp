#include "targets/llvm/shapes.hpp"

#include <algorithm>
#include <bit>

#include "ir/evaluate.hpp"
#include "ir/walk.hpp"

namespace cubist::targets::llvm {
namespace {

using ir::Opcode;

std::uint8_t zeros_of(std::uint64_t number) { return static_cast<std::uint8_t>(std::countr_zero(number)); }

bool is_scalar_integer(ir::Type type) { return type.is_integer() && !type.is_vector(); }

Shape join(Shape a, Shape b) {
  if (a.form == Shape::Unset) return b;
  if (b.form == Shape::Unset) return a;
  const Shape::Form form = std::max(a.form, b.form);
  if (form > Shape::Linear || a.stride != b.stride) return {std::max(form, Shape::Regular)};
  return {form, std::min(a.zeros, b.zeros), a.stride};
}

/// The shape of a value that groups of this size take from different places.
Shape mix(Shape shape, Spread spread) {
  if (spread == Spread::Lane) return {std::max(shape.form, Shape::Regular)};
  if (spread == Spread::Gang) shape.form = std::max(shape.form, Shape::Gang);
  return shape;
}

const ir::Op* owner_of(const ir::Op& op) { return op.parent->owner; }

bool is_per_unit(const ir::Value& pointer) {
  return pointer.type.space() == ir::Space::Local || pointer.type.space() == ir::Space::Register;
}

}  // namespace

bool ends_units(const ir::Op& op) {
  return op.code == Opcode::Exit || op.code == Opcode::Return ||
         (op.code == Opcode::Call && (op.effects() & ir::Exits) != 0);
}

Shapes::Shapes(const ir::Function& function, std::span<const Shape> parameters, const Gangs& gangs)
    : gangs_(gangs), shapes_(function.value_count()), flows_(function.op_count()), unsettled_(function.op_count()) {
  walk(function, [&](const ir::Op& op) { survey(op); });
  for (std::size_t i = 0; i < parameters.size(); ++i) raise(*function.parameters()[i], parameters[i]);
  visit(function.body());
}

Shape Shapes::of(const ir::Value& value) const {
  return value.is_constant() ? Shape{Shape::Cube, zeros_of(value.bits)} : shapes_[value.id];
}

void Shapes::survey(const ir::Op& op) {
  if (op.code == Opcode::Yield) ++flows_[owner_of(op)->id].yields;
  if (op.code == Opcode::Continue) {
    ++flows_[op.target->id].continues;
    flows_[op.target->id].last_continue = &op;
  }
  const bool is_jump = op.code == Opcode::Break || op.code == Opcode::Continue;
  const bool is_barrier = op.code == Opcode::SyncCube;
  const bool ends = ends_units(op);
  if (!is_jump && !is_barrier && !ends) return;
  for (const ir::Op* outer = owner_of(op); outer != (is_jump ? op.target : nullptr); outer = owner_of(*outer)) {
    Flow& flow = flows_[outer->id];
    flow.jumps_out |= is_jump;
    flow.has_barrier |= is_barrier;
    flow.ends_units |= ends;
  }
}

bool Shapes::is_staggered(const ir::Op& jump) const {
  for (const ir::Op* outer = owner_of(jump); outer != jump.target; outer = owner_of(*outer)) {
    if (flows_[outer->id].continues > 0) return true;
  }
  return flows_[jump.target->id].continues > 1;
}

bool Shapes::raise(const ir::Value& value, Shape shape) {
  shape = join(shapes_[value.id], shape);
  if (shape.form == Shape::Regular && !value.type.is(ir::Bits)) shape.form = Shape::Varying;
  if (gangs_.lanes == 1 && !shape.is_uniform()) shape = {Shape::Gang};
  return std::exchange(shapes_[value.id], shape) != shape;
}

void Shapes::visit(const ir::Block& block) {
  for (const ir::Op& op : block) {
    if (op.code == Opcode::Loop) {
      visit_loop(op);
    } else if (op.has(ir::HasRegions)) {
      flows_[op.id].split = of(*op.operands[0]).spread();
      for (const ir::Block* region : op.regions) visit(*region);
    } else if (op.has(ir::Terminator)) {
      visit_jump(op);
    } else {
      if (ends_units(op)) leave(op, nullptr, gangs_.lanes == 1 ? Spread::Gang : Spread::Lane);
      for (const ir::Value* result : op.results) raise(*result, result_of(op));
    }
  }
}

void Shapes::visit_loop(const ir::Op& loop) {
  receive(loop.regions[0]->arguments, loop, Spread::Cube);
  do {
    unsettled_[loop.id] = false;
    visit(*loop.regions[0]);
  } while (unsettled_[loop.id]);
}

void Shapes::visit_jump(const ir::Op& jump) {
  if (ends_units(jump)) {
    leave(jump, nullptr, Spread::Cube);
  } else if (jump.code == Opcode::Yield) {
    const Flow& flow = flows_[owner_of(jump)->id];
    receive(owner_of(jump)->results, jump, flow.yields > 1 ? flow.split : Spread::Cube);
  } else if (jump.code != Opcode::Unreachable) {
    const ir::Op& loop = *jump.target;
    Flow& flow = flows_[loop.id];
    if (const Spread spread = leave(jump, &loop, Spread::Cube); spread > flow.split) {
      flow.split = spread;
      unsettled_[loop.id] = true;
    }
    jump.code == Opcode::Break ? receive(loop.results, jump, flow.split) : visit_continue(jump);
  }
}

// A counter stays uniform however units reach the next trip, if they all take it from one op of the body itself.
void Shapes::visit_continue(const ir::Op& jump) {
  const ir::Block& body = *jump.target->regions[0];
  const Flow& flow = flows_[jump.target->id];
  const Spread mixing = is_staggered(jump) ? flow.split : Spread::Cube;
  for (std::size_t i = 0; i < jump.operands.size(); ++i) {
    const ir::Value* next = jump.operands[i];
    const bool is_common = next->home() == &body && next == flow.last_continue->operands[i];
    if (raise(*body.arguments[i], mix(of(*next), is_common ? Spread::Cube : mixing)))
      unsettled_[jump.target->id] = true;
  }
}

Spread Shapes::leave(const ir::Op& from, const ir::Op* target, Spread spread) {
  for (const ir::Op* outer = owner_of(from); outer != target; outer = owner_of(*outer)) {
    Flow& flow = flows_[outer->id];
    spread = std::max(spread, flow.split);
    flow.leak = std::max(flow.leak, spread);
  }
  return spread;
}

void Shapes::receive(const ir::List<ir::Value*>& variables, const ir::Op& jump, Spread mixing) {
  for (std::size_t i = 0; i < variables.size(); ++i) raise(*variables[i], mix(of(*jump.operands[i]), mixing));
}

Shape Shapes::result_of(const ir::Op& op) const {
  Shape::Form form = Shape::Cube;
  for (const ir::Value* operand : op.operands) form = std::max(form, of(*operand).form);
  const bool is_uniform = form <= Shape::Gang;
  switch (op.code) {
  case Opcode::UnitPos: return position(static_cast<ir::Axis>(op.attributes[0]));
  case Opcode::Alloc: return {Shape::Cube};
  case Opcode::Load: return {is_uniform && !is_per_unit(*op.memory()) ? form : Shape::Varying};
  case Opcode::PlaneAll:
  case Opcode::PlaneAny:
  case Opcode::PlaneBallot:
  case Opcode::PlaneBroadcast:
  case Opcode::PlaneSum:
  case Opcode::PlaneProd:
  case Opcode::PlaneMin:
  case Opcode::PlaneMax: return {Shape::Gang};
  case Opcode::PlaneShuffle: return {of(*op.operands[1]).is_uniform() ? Shape::Gang : Shape::Varying};
  default: break;
  }
  if (op.code == Opcode::Call || op.info().effects != ir::Pure) return {Shape::Varying};
  if (form <= Shape::Linear) {
    if (std::optional<Shape> shape = follow_integer(op)) {
      shape->stride = ir::sign_extend(static_cast<std::uint64_t>(shape->stride), op.result()->type.scalar_bits());
      shape->form = shape->stride != 0 ? Shape::Linear : std::min(form, Shape::Gang);
      return *shape;
    }
  }
  return {is_uniform ? form : std::max(form, Shape::Regular)};
}

Shape Shapes::position(ir::Axis axis) const {
  const unsigned step = gangs_.step(axis);
  const unsigned extent = gangs_.extent(axis);
  if (extent == 1) return {Shape::Cube, zeros_of(0)};
  if (step % gangs_.row == 0) return {Shape::Gang};
  if (step != 1 || extent % gangs_.row != 0) return {Shape::Regular};
  return {Shape::Linear, zeros_of(gangs_.lanes | (extent == gangs_.row ? 0 : gangs_.row)), 1};
}

unsigned Shapes::block_bits(const ir::Value& value) const {
  const Shape shape = of(value);
  if (shape.stride < 0 || shape.stride >= 1 << 24) return 64;
  const auto bits =
      static_cast<unsigned>(std::bit_width(static_cast<std::uint64_t>(shape.stride) * (gangs_.lanes - 1)));
  return bits <= shape.zeros && bits < value.type.scalar_bits() ? bits : 64;
}

// Each rule holds for the op as it is, applied to lane 0's operands.
std::optional<Shape> Shapes::follow_integer(const ir::Op& op) const {
  if (op.operands.empty() || !is_scalar_integer(op.operands.back()->type)) return {};
  const ir::Type type = op.result()->type;
  if (!type.is(ir::Bits) || type.is_vector()) return {};

  const bool swapped = op.has(ir::Commutative) && op.operands[0]->is_constant();
  const ir::Value& left = *op.operands[swapped ? 1 : 0];
  const ir::Value& right = *op.operands[swapped ? 0 : op.operands.size() - 1];
  const Shape a = of(left);
  const Shape b = of(right);
  const auto stride = static_cast<std::uint64_t>(a.stride);
  const unsigned block = block_bits(left);
  const unsigned count = right.bits % right.type.scalar_bits();
  const auto shape = [](unsigned zeros, std::uint64_t step) {
    return Shape{Shape::Linear, static_cast<std::uint8_t>(std::min(zeros, 64U)), static_cast<std::int64_t>(step)};
  };
  const std::uint8_t common_zeros = std::min(a.zeros, b.zeros);
  const bool divides_blocks = right.is_constant() && right.bits != 0 && !type.is_signed() && block <= b.zeros;
  const auto when = [](bool holds, Shape result) { return holds ? std::optional(result) : std::nullopt; };

  switch (op.code) {
  case Opcode::Add: return shape(common_zeros, stride + static_cast<std::uint64_t>(b.stride));
  case Opcode::Sub: return shape(common_zeros, stride - static_cast<std::uint64_t>(b.stride));
  case Opcode::Neg: return shape(a.zeros, -stride);
  case Opcode::Not: return shape(0, -stride);
  case Opcode::Mul:
    return when(right.is_constant() || (a.is_uniform() && b.is_uniform()),
                shape(a.zeros + b.zeros, stride * right.bits));
  case Opcode::ShiftLeft: return when(right.is_constant(), shape(a.zeros + count, stride << count));
  case Opcode::ShiftRight: return when(right.is_constant() && block <= count, shape(0, 0));
  case Opcode::Div: return when(divides_blocks, shape(0, 0));
  case Opcode::Rem: return when(divides_blocks, shape(common_zeros, stride));
  case Opcode::And:
    if (block == 64 || !b.is_uniform()) return {};
    if (block <= b.zeros) return shape(std::max(a.zeros, b.zeros), 0);
    return when(right.is_constant() && (~right.bits & ir::low_mask(block)) == 0, shape(a.zeros, stride));
  case Opcode::Or:
  case Opcode::Xor: return when(block < 64 && b.is_uniform() && block <= b.zeros, shape(common_zeros, stride));
  case Opcode::Less: return when(block < 64 && b.is_uniform() && block <= b.zeros, shape(0, 0));
  case Opcode::LessEqual:
    return when(a.is_uniform() && block_bits(right) < 64 && block_bits(right) <= a.zeros, shape(0, 0));
  case Opcode::Reinterpret:
  case Opcode::Cast:
    return when(!type.is_bool() && (type.size() <= left.type.size() || block < 64), shape(a.zeros, stride));
  case Opcode::Select: {
    const Shape both = join(of(*op.operands[1]), b);
    return when(a.is_uniform() && both.is_scalar(), both);
  }
  default: return {};
  }
}

}  // namespace cubist::targets::llvm
