#include "targets/llvm/pure_ops.hpp"

#include "ir/evaluate.hpp"
#include "targets/llvm/arithmetic.hpp"

namespace cubist::targets::llvm {
namespace {

using ir::Opcode;

Reg unit_position(Frame& frame, ir::Axis axis, Shape shape) {
  const Gangs& gangs = frame.assembly.gangs;
  Writer& out = frame.out;
  const unsigned step = gangs.step(axis);
  const unsigned extent = gangs.extent(axis);
  if (extent == 1) return constant(i32, 0);
  const Reg gang = frame.gang();
  const auto row = [&] { return out.binary("udiv", gang, gangs.per_row()); };
  const auto column = [&] { return out.binary("mul", out.binary("urem", gang, gangs.per_row()), gangs.lanes); };
  const auto wrapped = [&](const Reg& position) {
    return step * extent == gangs.units.count() ? position : out.binary("urem", position, extent);
  };
  if (step % gangs.row == 0) return wrapped(out.binary("udiv", row(), step / gangs.row));
  if (step == 1 && extent == gangs.row && extent != gangs.units.count()) return column();

  Reg linear = out.binary("mul", gang, gangs.lanes);
  if (gangs.has_spare_lanes()) {
    const Reg start = out.binary("mul", row(), gangs.row);
    linear = out.binary("add", start, column());
  }
  if (!shape.is_scalar()) {
    const Reg copies = out.tile(linear, gangs.lanes);
    linear = out.binary("add", copies, constant_each(copies.type, [](unsigned lane) { return lane; }));
  }
  return wrapped(out.binary("udiv", linear, step));
}

/// A `concat` of single components of one or two like vectors, as one shuffle; or null.
Reg rearranged(Frame& frame, const ir::Op& op, Shape shape, unsigned lanes) {
  std::array<const ir::Value*, 2> vectors{};
  std::vector<unsigned> sources;
  for (const ir::Value* part : op.operands) {
    const ir::Op* extract = part->from(Opcode::Extract);
    if (!extract || part->type.is_vector() || extract->parent != op.parent) return {};
    const ir::Value* from = extract->operands[0];
    const unsigned which = !vectors[0] || vectors[0] == from ? 0 : 1;
    if (which == 1 && (from->type != vectors[0]->type || (vectors[1] && vectors[1] != from))) return {};
    vectors[which] = from;
    sources.push_back(which * lanes * from->type.width() + static_cast<unsigned>(extract->attributes[0]));
  }
  const Reg first = frame.get_as(shape, *vectors[0]);
  const Reg second = vectors[1] ? frame.get_as(shape, *vectors[1]) : first;
  const auto width = static_cast<unsigned>(sources.size());
  return frame.out.shuffle(first, second, lanes * width,
                           [&](unsigned i) { return sources[i % width] + i / width * vectors[0]->type.width(); });
}

Reg concatenate(Writer& out, std::span<const Reg> parts, unsigned lanes) {
  // For each component, where lane 0 has it among all the parts, and how far on the next lane does.
  std::vector<std::pair<unsigned, unsigned>> sources;
  unsigned start = 0;
  for (const Reg& part : parts) {
    const unsigned width = part.type.count / lanes;
    for (unsigned i = 0; i < width; ++i) sources.emplace_back(start + i, width);
    start += part.type.count;
  }
  const auto width = static_cast<unsigned>(sources.size());
  return out.shuffle(out.concat(parts), start,
                     [&](unsigned i) { return sources[i % width].first + i / width * sources[i % width].second; });
}

/// A comparison of a linear value with a uniform one holds in all lanes if it does in the first and the last.
Reg surely_ordered(Frame& frame, const ir::Op& op, bool expected) {
  const ir::Value& low = *op.operands[expected ? 0 : 1];
  const ir::Value& high = *op.operands[expected ? 1 : 0];
  const bool is_strict = (op.code == Opcode::Less) == expected;
  const Shape low_shape = frame.shapes.of(low);
  const Shape high_shape = frame.shapes.of(high);
  if (!low_shape.is_scalar() || !high_shape.is_scalar() || low_shape.is_uniform() == high_shape.is_uniform()) return {};
  const std::int64_t stride = low_shape.stride + high_shape.stride;
  if (low.type.scalar_bits() < 32 || stride <= 0 || stride >= 1 << 24) return {};

  Writer& out = frame.out;
  const Reg a = frame.get(low);
  const Reg b = frame.get(high);
  const std::string_view sign = low.type.is_signed() ? "s" : "u";
  const std::uint64_t span = static_cast<std::uint64_t>(stride) * (frame.lanes() - 1);
  if (high_shape.is_uniform()) {
    return out.compare(text_of(sign, "lt"), a, out.intrinsic(text_of(sign, "sub.sat"), {b, constant(b.type, span)}));
  }
  const Reg starts_above = out.compare(text_of(sign, is_strict ? "lt" : "le"), a, b);
  const std::uint64_t greatest = ir::low_mask(b.type.bits - (low.type.is_signed() ? 1 : 0));
  return out.binary("and", starts_above, out.compare(text_of(sign, "le"), b, greatest - span));
}

Reg surely(Frame& frame, const ir::Value& condition, bool expected, unsigned depth) {
  if (frame.shapes.of(condition).is_uniform()) {
    return expected ? frame.get(condition) : frame.out.invert(frame.get(condition));
  }
  if (!condition.op || depth == 0) return {};
  const ir::Op& op = *condition.op;
  if (op.code == Opcode::Not) return surely(frame, *op.operands[0], !expected, depth - 1);
  if (op.code == Opcode::Less || op.code == Opcode::LessEqual) return surely_ordered(frame, op, expected);
  if (op.code != (expected ? Opcode::And : Opcode::Or)) return {};
  const Reg first = surely(frame, *op.operands[0], expected, depth - 1);
  const Reg second = first ? surely(frame, *op.operands[1], expected, depth - 1) : Reg{};
  return second ? frame.out.binary("and", first, second) : Reg{};
}

}  // namespace

Reg cube_count(Frame& frame, std::int64_t axis) {
  Reg count;
  frame.out.at(Writer::prologue, [&] {
    count = frame.out.load(i64, frame.out.advance(frame.run, std::int64_t{offsetof(CubeRun, counts)} + 8 * axis));
  });
  return count;
}

Reg surely(Frame& frame, const ir::Value& condition, bool expected) { return surely(frame, condition, expected, 5); }

Reg compute_or_skip(Frame& frame, const ir::Op& op) {
  // A bounds check that has become a choice between vectors would spread its mask over all their components.
  const bool spreads_mask = op.code == Opcode::Select && op.result()->type.is_vector() &&
                            !op.operands[0]->type.is_vector() && !frame.shapes.of(*op.operands[0]).is_uniform();
  const Reg all = spreads_mask ? surely(frame, *op.operands[0], true) : Reg{};
  if (!all) return compute(frame, op);
  return frame.out.either(all, [&] { return frame.wide(*op.operands[1]); }, [&] { return compute(frame, op); });
}

Reg compute(Frame& frame, const ir::Op& op) {
  Writer& out = frame.out;
  const ir::Value& result = *op.result();
  const Shape shape = frame.shapes.of(result);
  const Type type = frame.type(result);
  const unsigned width = result.type.width();
  const unsigned lanes = type.count / width;

  std::vector<Reg> operands;
  operands.reserve(op.operands.size());
  for (const ir::Value* operand : op.operands) {
    const bool picks_for_all = op.code == Opcode::Select && operands.empty() && !operand->type.is_vector() &&
                               frame.shapes.of(*operand).is_uniform();
    operands.push_back(picks_for_all ? frame.get(*operand) : frame.get_as(shape, *operand));
  }
  switch (op.code) {
  case Opcode::UnitPos: return unit_position(frame, static_cast<ir::Axis>(op.attributes[0]), shape);
  case Opcode::CubePos: return out.resize(frame.cube_position.at(op.attributes[0]), type.bits);
  case Opcode::CubeCount: return out.resize(cube_count(frame, op.attributes[0]), type.bits);
  case Opcode::Reinterpret: return out.bitcast(operands[0], type);
  case Opcode::Splat: return out.stretch(operands[0], width);
  case Opcode::Concat: {
    const Reg shuffled = rearranged(frame, op, shape, lanes);
    return shuffled ? shuffled : concatenate(out, operands, lanes);
  }
  case Opcode::Select: {
    const unsigned choices = operands[0].type.count;
    return out.select(out.stretch(operands[0], choices == 1 ? 1 : type.count / choices), operands[1], operands[2]);
  }
  case Opcode::Extract: {
    const auto first = static_cast<unsigned>(op.attributes[0]);
    const unsigned whole = op.operands[0]->type.width();
    return out.shuffle(operands[0], type.count, [&](unsigned i) { return i / width * whole + first + i % width; });
  }
  case Opcode::Insert:
    return out.shuffle(operands[0], out.stretch(operands[1], width), type.count,
                       [&](unsigned i) { return i % width == op.attributes[0] ? i + type.count : i; });
  default: return arithmetic(out, frame.assembly.isa, op, operands);
  }
}

}  // namespace cubist::targets::llvm
