#include "passes/vectors/pieces.hpp"

#include <algorithm>
#include <bit>

#include "ir/evaluate.hpp"
#include "passes/analysis/memory.hpp"

namespace cubist::passes {

using namespace ir;

namespace {

Value* slice_concat(Builder& builder, const Op& concat, Piece piece) {
  std::vector<Value*> parts;
  unsigned start = 0;
  const unsigned end = piece.first + piece.width;
  for (Value* part : concat.operands) {
    if (start >= end) break;
    const unsigned from = std::max(start, piece.first);
    const unsigned to = std::min(start + part->type.width(), end);
    if (from < to) parts.push_back(slice(builder, part, {from - start, to - from}));
    start += part->type.width();
  }
  return builder.concat(parts);
}

/// The share of a value in a piece of an op on `width` components. A value of packed pairs has half as many.
Piece share(Type type, Piece piece, unsigned width) {
  const unsigned packing = width / type.width();
  return {piece.first / packing, piece.width / packing};
}

}  // namespace

std::vector<Piece> cut(unsigned width, unsigned limit) {
  std::vector<Piece> pieces;
  for (unsigned first = 0; first < width; first += pieces.back().width) {
    pieces.push_back({first, std::min(limit, std::bit_floor(width - first))});
  }
  return pieces;
}

Value* slice(Builder& builder, Value* value, Piece piece) {
  if (piece.width == value->type.width()) return value;
  if (value->is_constant()) return builder.constant(value->type.with_width(piece.width), value->bits);
  if (const Op* splat = value->from(Opcode::Splat)) return builder.splat(splat->operands[0], piece.width);
  if (const Op* concat = value->from(Opcode::Concat)) return slice_concat(builder, *concat, piece);
  return builder.extract(value, piece.first, piece.width);
}

unsigned op_width(const Op& op) {
  unsigned width = 1;
  for (const auto* values : {&op.operands, &op.results}) {
    for (const Value* value : *values) {
      if (value->type.is_vector()) width = std::max(width, value->type.width());
    }
  }
  return width;
}

std::vector<Op*> split_op(Function& function, Op& op, unsigned limit) {
  Builder builder(function, op);
  const unsigned width = op_width(op);
  std::vector<Op*> copies;
  std::vector<Value*> operands;
  std::vector<Value*> results;
  for (const Piece piece : cut(width, limit)) {
    operands.assign(op.operands.begin(), op.operands.end());
    for (Value*& operand : operands) {
      if (operand->type.is_vector()) operand = slice(builder, operand, share(operand->type, piece, width));
    }
    Op& copy = builder.create(op.code, operands, {}, op.attributes);
    copy.flags = op.flags;
    if (op.has(Access))
      copy.attributes[0] += static_cast<std::int64_t>(piece.first * accessed_type(op).scalar().size());
    if (!op.results.empty()) {
      const Type type = op.result()->type;
      results.push_back(function.add_result(copy, type.with_width(share(type, piece, width).width)));
    }
    copies.push_back(&copy);
  }
  if (results.empty()) {
    op.erase();
  } else {
    op.replace_with(builder.concat(results));
  }
  return copies;
}

Type unsigned_vector(std::uint64_t scalar_size, std::uint64_t bytes) {
  constexpr DType by_size[] = {DType::U8, DType::U16, DType::U32, DType::U64};
  return Type::vector(by_size[std::countr_zero(scalar_size)], static_cast<unsigned>(bytes / scalar_size));
}

IndexParts take_apart(Value* index) {
  const unsigned bits = index->type.scalar_bits();
  std::uint64_t constant = 0;
  // `simplify` gathers constants, so a chain is short. The bound keeps the time linear if it has not run.
  for (unsigned steps = 0; steps < 8; ++steps) {
    if (index->is_constant()) return {nullptr, sign_extend(constant + index->bits, bits)};
    const Op* op = index->op;
    if (!op || (op->code != Opcode::Add && op->code != Opcode::Sub)) break;
    if (op->operands[1]->is_constant()) {
      constant += op->code == Opcode::Add ? op->operands[1]->bits : -op->operands[1]->bits;
      index = op->operands[0];
    } else if (op->code == Opcode::Add && op->operands[0]->is_constant()) {
      constant += op->operands[0]->bits;
      index = op->operands[1];
    } else {
      break;
    }
  }
  return {index, sign_extend(constant, bits)};
}

}  // namespace cubist::passes
