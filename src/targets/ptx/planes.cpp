// Positions, and the ops by which the lanes of a plane talk.
#include "targets/ptx/emitter.hpp"
#include "targets/ptx/features.hpp"

namespace cubist::targets::ptx {

using namespace ir;

namespace {

/// The hardware reads five bits of a distance, but one of 32 or more must leave each lane its own value.
Operand shuffle_distance(Writer& out, Operand distance) {
  if (!distance.is_register()) return immediate(distance.value < 32 ? distance.value : 0);
  const Operand inside = out.compute(Kind::Predicate, {"setp.lt.u32"}, {distance, immediate(32)});
  return out.compute(Kind::B32, {"selp.b32"}, {distance, immediate(0), inside});
}

void print_shuffle(Emitter& emitter, const Op& op, Operand mask) {
  Writer& out = emitter.out;
  const bool up = op.code == Opcode::PlaneShuffleUp;
  const bool down = op.code == Opcode::PlaneShuffleDown;
  const std::string_view mode = up ? "up" : down ? "down" : op.code == Opcode::PlaneShuffleXor ? "bfly" : "idx";
  Operand lane = op.code == Opcode::PlaneBroadcast ? immediate(static_cast<std::uint64_t>(op.attributes[0]))
                                                   : emitter.one(op.operands[1]);
  if (up || down) lane = shuffle_distance(out, lane);
  if (!lane.is_register()) lane.value %= 32;
  const auto shuffle = [&](Operand word) {
    return out.compute(Kind::B32, {"shfl.sync", mode, "b32"}, {word, lane, immediate(up ? 0 : 31), mask});
  };

  const Operand value = out.in_register(emitter.one(op.operands[0]));
  if (value.kind != Kind::B64)
    return emitter.bind(op.result(), out.resize(shuffle(out.resize(value, Kind::B32)), value.kind));
  const auto [low, high] = out.split(value);
  const std::array moved{shuffle(low), shuffle(high)};
  emitter.bind(op.result(), out.pair(moved[0], moved[1]));
}

}  // namespace

Operand ballot(Writer& out, Operand predicate, Operand mask) {
  return out.compute(Kind::B32, {"vote.sync.ballot.b32"}, {out.in_register(predicate), mask});
}

void print_position(Emitter& emitter, const Op& op) {
  Writer& out = emitter.out;
  const Operand position = out.fresh(Kind::B32);
  if (op.code == Opcode::LanePos) {
    out.line("mov.u32 {}, %laneid", position);
  } else {
    if (!is_native(op, emitter.symbols.architecture)) unexpected(op);
    const std::string_view source = op.code == Opcode::UnitPos   ? "tid"
                                    : op.code == Opcode::CubePos ? "ctaid"
                                                                 : "nctaid";
    out.line("mov.u32 {}, %{}.{}", position, source, "xyz"[op.attributes[0]]);
  }
  emitter.bind(op.result(), out.resize(position, register_kind(op.result()->type)));
}

void print_plane_op(Emitter& emitter, const Op& op, Operand mask) {
  Writer& out = emitter.out;
  if (op.code == Opcode::SyncPlane) return out.line("bar.warp.sync {}", mask);
  if (op.has(Packable)) return print_shuffle(emitter, op, mask);
  if (op.operands.empty()) unexpected(op);
  const Operand value = out.in_register(emitter.one(op.operands[0]));
  if (op.code == Opcode::PlaneBallot) {
    return emitter.bind(op.result(), std::array{ballot(out, value, mask), immediate(0), immediate(0), immediate(0)});
  }
  if (op.code == Opcode::PlaneAll || op.code == Opcode::PlaneAny) {
    const std::string_view mode = op.code == Opcode::PlaneAll ? "all" : "any";
    return emitter.bind(op.result(), out.compute(Kind::Predicate, {"vote.sync", mode, "pred"}, {value, mask}));
  }
  const Instruction* reduction = find_instruction(op, emitter.symbols.architecture);
  if (!reduction) unexpected(op);
  emitter.bind(op.result(), out.compute(Kind::B32, {reduction->name, type_name(op.result()->type)}, {value, mask}));
}

}  // namespace cubist::targets::ptx
