#include "targets/llvm/planes.hpp"

#include "ir/evaluate.hpp"
#include "targets/llvm/arithmetic.hpp"
#include "targets/llvm/lanes.hpp"

namespace cubist::targets::llvm {
namespace {

using ir::Opcode;

std::optional<Opcode> combining_op(Opcode code) {
  switch (code) {
  case Opcode::PlaneAll: return Opcode::And;
  case Opcode::PlaneAny: return Opcode::Or;
  case Opcode::PlaneMin: return Opcode::Min;
  case Opcode::PlaneMax: return Opcode::Max;
  case Opcode::PlaneSum:
  case Opcode::PlaneInclusiveSum:
  case Opcode::PlaneExclusiveSum: return Opcode::Add;
  case Opcode::PlaneProd:
  case Opcode::PlaneInclusiveProd:
  case Opcode::PlaneExclusiveProd: return Opcode::Mul;
  default: return {};
  }
}

/// Gives each of `lanes` lanes the `width` components of lane `source(lane)`.
Reg move_lanes(Writer& out, const Reg& value, unsigned width, unsigned lanes, FunctionRef<unsigned(unsigned)> source) {
  return out.shuffle(value, lanes * width, [&](unsigned i) { return source(i / width) * width + i % width; });
}

/// The operand, with a value that changes nothing in each inactive lane. That is the same as skipping those lanes.
Reg active_operand(Frame& frame, const ir::Op& op, Opcode code) {
  const ir::Type type = op.result()->type;
  Reg value = frame.wide(*op.operands[0]);
  if (frame.mask.is_full) return value;
  const Reg active = frame.out.stretch(frame.bools(frame.mask), type.width());
  return frame.out.select(active, value, constant(value.type, identity(code, type)));
}

Reg reduce(Frame& frame, const ir::Op& op, Opcode code) {
  Writer& out = frame.out;
  const ir::Type type = op.result()->type;
  Reg value = active_operand(frame, op, code);
  if (type == DType::Bool) return code == Opcode::And ? out.all(value) : out.any(value);
  // Only float sums and products depend on the order, and halves are quicker to take than neighbours.
  const bool by_neighbours = type.is_float() && (code == Opcode::Add || code == Opcode::Mul);
  for (unsigned lanes = frame.lanes() / 2; lanes > 0; lanes /= 2) {
    const auto part = [&](unsigned side) {
      return move_lanes(out, value, type.width(), lanes,
                        [&](unsigned lane) { return by_neighbours ? 2 * lane + side : lane + side * lanes; });
    };
    const Reg lower = part(0);
    value = combine(out, code, type, lower, part(1));
  }
  return value;
}

Reg inclusive_scan(Frame& frame, const ir::Op& op, Opcode code) {
  Writer& out = frame.out;
  const ir::Type type = op.result()->type;
  const unsigned width = type.width();
  Reg value = active_operand(frame, op, code);
  const unsigned count = value.type.count;
  for (unsigned distance = 1; distance < frame.lanes(); distance *= 2) {
    const Reg totals = move_lanes(out, value, width, frame.lanes(),
                                  [&](unsigned lane) { return (lane & ~(2 * distance - 1)) + distance - 1; });
    value = out.shuffle(value, combine(out, code, type, totals, value), count,
                        [&](unsigned i) { return (i / width & distance) != 0 ? i + count : i; });
  }
  return value;
}

Reg elect(Frame& frame) {
  Writer& out = frame.out;
  const Reg active = frame.bools(frame.mask);
  const Reg bits = out.pack(active);
  return out.bitcast(out.binary("and", bits, out.binary("sub", constant(bits.type, 0), bits)), active.type);
}

Reg exclusive_scan(Frame& frame, const ir::Op& op, Opcode code) {
  Writer& out = frame.out;
  const ir::Type type = op.result()->type;
  const Reg before = move_lanes(out, inclusive_scan(frame, op, code), type.width(), frame.lanes(),
                                [](unsigned lane) { return lane == 0 ? 0 : lane - 1; });
  const Reg first = constant(before.type, code == Opcode::Add ? 0 : identity(code, type));
  return out.select(out.stretch(elect(frame), type.width()), first, before);
}

Reg ballot(Frame& frame, const ir::Op& op) {
  Writer& out = frame.out;
  const Reg votes = frame.bools(frame.where([&] { return frame.wide(*op.operands[0]); }));
  return out.bitcast(out.resize(out.pack(votes), 128), i32.with_count(4));
}

unsigned source_lane(Opcode code, unsigned lane, std::uint64_t operand, unsigned lanes) {
  switch (code) {
  case Opcode::PlaneShuffleXor: return (lane ^ operand) % lanes;
  case Opcode::PlaneShuffleUp: return operand <= lane ? lane - operand : lane;
  case Opcode::PlaneShuffleDown: return lane + operand < lanes ? lane + operand : lane;
  default: return operand % lanes;
  }
}

Reg source_lanes(Frame& frame, const ir::Op& op) {
  Writer& out = frame.out;
  const unsigned last = frame.lanes() - 1;
  const Reg operand = frame.wide(*op.operands[1]);
  const Reg own = constant_each(operand.type, [](unsigned lane) { return lane; });
  if (op.code == Opcode::PlaneShuffle) return out.binary("and", operand, last);
  if (op.code == Opcode::PlaneShuffleXor) return out.binary("and", out.binary("xor", own, operand), last);
  const bool is_up = op.code == Opcode::PlaneShuffleUp;
  const Reg inside = out.compare("ule", operand, is_up ? own : out.binary("xor", own, last));
  return out.select(inside, out.binary(is_up ? "sub" : "add", own, operand), own);
}

Reg shuffle(Frame& frame, const ir::Op& op) {
  Writer& out = frame.out;
  const ir::Value& result = *op.result();
  const unsigned lanes = frame.shapes.of(result).is_scalar() ? 1 : frame.lanes();
  const Reg value = frame.wide(*op.operands[0]);
  if (op.code == Opcode::PlaneBroadcast || op.operands[1]->is_constant()) {
    const auto operand =
        op.code == Opcode::PlaneBroadcast ? static_cast<std::uint64_t>(op.attributes[0]) : op.operands[1]->bits;
    return move_lanes(out, value, result.type.width(), lanes,
                      [&](unsigned lane) { return source_lane(op.code, lane, operand, frame.lanes()); });
  }
  const Reg stored = to_stored(out, value);
  const LaneArray from(frame, stored, 0);
  const Reg sources = source_lanes(frame, op);
  if (lanes == 1) return from_stored(out, from.get(out.shuffle(sources, 1, [](unsigned) { return 0U; })), value.type);
  const LaneArray source(frame, sources, 1);
  const LaneArray to(frame, stored, 2);
  for_each_lane(out, frame.bools(frame.mask), [&](const Reg& lane) { to.set(lane, from.get(source.get(lane))); });
  return from_stored(out, to.whole(), value.type);
}

}  // namespace

bool has_plane_op(const ir::Op& op) {
  const ir::Type type = op.result()->type;
  return !combining_op(op.code) || !type.is_float() || type_of(type).is_float();
}

Reg plane_op(Frame& frame, const ir::Op& op) {
  const std::optional<Opcode> code = combining_op(op.code);
  if (!code) {
    return op.code == Opcode::PlaneElect    ? elect(frame)
           : op.code == Opcode::PlaneBallot ? ballot(frame, op)
                                            : shuffle(frame, op);
  }
  switch (op.code) {
  case Opcode::PlaneInclusiveSum:
  case Opcode::PlaneInclusiveProd: return inclusive_scan(frame, op, *code);
  case Opcode::PlaneExclusiveSum:
  case Opcode::PlaneExclusiveProd: return exclusive_scan(frame, op, *code);
  default: return reduce(frame, op, *code);
  }
}

}  // namespace cubist::targets::llvm
