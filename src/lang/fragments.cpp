// The matrix ops, on vectors that the kernel owns.
#include <cubist/lang/matrix.hpp>

#include <cubist/lang/functions.hpp>
#include <cubist/lang/units.hpp>

#include "ir/matrix.hpp"
#include "lang/memory.hpp"
#include "support/fail.hpp"

namespace cubist {
namespace {

using lang::Emitter;
using lang::Node;
using lang::Opcode;

unsigned shares(Location where) { return ir::shares_of(plane_size(where)); }

/// What `of_lane` gives for each lane that this one stands for, one after the other.
Node* for_each_share(const Emitter& at, FunctionRef<AnyVec(const U32&)> of_lane) {
  const U32 lane = lane_pos(at.where()) % ir::fragment_lanes;
  std::vector<lang::Handle> parts;
  parts.reserve(shares(at.where()));
  for (unsigned share = 0; share < shares(at.where()); ++share) {
    parts.push_back(of_lane(lane + share * plane_size(at.where())).handle());
  }
  return at.read(lang::concat(parts.data(), parts.size(), at.where()));
}

lang::Spot rows_of(const Emitter& at, const lang::Array& memory, const BlockRows& rows, unsigned blocks) {
  const lang::Spot start = lang::spot_in(at, memory, at.constant(DType::U32, 0));
  const U32 first(at.variable(at.cast(start.index, DType::U32)));
  return {start.memory,
          for_each_share(at, [&](const U32& lane) -> AnyVec { return first + rows(lane % (8 * blocks)); })};
}

}  // namespace

unsigned Fragment::rows() const { return ir::FragmentLayout(role, type).rows(); }
unsigned Fragment::columns() const { return ir::FragmentLayout(role, type).columns(); }
unsigned Fragment::width(Location where) const { return ir::FragmentLayout(role, type).size() * shares(where); }

MatrixCell Fragment::cell(unsigned i, Location where) const {
  if (i >= width(where)) fail_at(where, "a fragment of width {} has no component {}", width(where), i);
  const ir::FragmentLayout layout(role, type);
  const ir::Cell first = layout.cell(i / layout.size() * plane_size(where), i % layout.size());
  const U32 lane = lane_pos(where) % ir::fragment_lanes;
  const U32 quad = lane / 4;
  const U32 along = lane % 4 * layout.run;
  const bool is_b = role == MatrixRole::B;
  return {(is_b ? along : quad) + first.row, (is_b ? quad : along) + first.column};
}

AnyVec mma(const AnyVec& a, const AnyVec& b, const AnyVec& c, Location where) {
  const Emitter at(where);
  const std::array operands{at.read(a.handle()), at.read(b.handle()), at.read(c.handle())};
  return AnyVec(at.variable(at.op(Opcode::Mma, operands[2]->type, operands)));
}

AnyVec mma_scaled(const AnyVec& a, const AnyVec& b, const AnyVec& c, const Scales& of_row, const Scales& of_column,
                  Location where) {
  const Emitter at(where);
  const auto row = [&](const U32& lane) {
    const U32 quad = lane / 4;
    return of_row(quad + lane % 2 * 8);
  };
  const std::array operands{at.read(a.handle()), at.read(b.handle()), at.read(c.handle()), for_each_share(at, row),
                            for_each_share(at, [&](const U32& lane) { return of_column(lane / 4); })};
  return AnyVec(at.variable(at.op(Opcode::MmaScaled, operands[2]->type, operands)));
}

AnyVec load_matrix(const Slice<const Any>& memory, unsigned blocks, const BlockRows& rows, bool transposed,
                   Location where) {
  if (blocks != 1 && blocks != 2 && blocks != 4) fail_at(where, "load_matrix reads 1, 2 or 4 blocks, not {}", blocks);
  const Emitter at(where);
  const lang::Spot spot = rows_of(at, memory.array(), rows, blocks);
  const unsigned width = blocks * ir::FragmentLayout(MatrixRole::A, memory.type()).run * shares(where);
  return AnyVec(at.variable(
      at.op(Opcode::LoadMatrix, ir::Type::vector(memory.type(), width), {spot.memory, spot.index}, {transposed})));
}

void store_matrix(const Slice<Any>& memory, const AnyVec& values, const BlockRows& rows, bool transposed,
                  Location where) {
  const Emitter at(where);
  const unsigned blocks = values.width() / (ir::FragmentLayout(MatrixRole::A, values.type()).run * shares(where));
  const lang::Spot spot = rows_of(at, memory.array(), rows, std::max(blocks, 1U));
  at.op(Opcode::StoreMatrix, {}, {spot.memory, spot.index, at.read(values.handle())}, {transposed});
}

}  // namespace cubist
