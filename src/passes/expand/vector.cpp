#include <vector>

#include "ir/expr.hpp"
#include "passes/expand/expand.hpp"

namespace cubist::passes {
namespace {

using namespace ir;

/// At an odd width the last component sits a round out.
Value* sum_components(Builder& b, Value* vector) {
  while (vector->type.is_vector()) {
    const unsigned width = vector->type.width();
    const unsigned half = width / 2;
    Value* sums = b.emit(Opcode::Add, {b.extract(vector, 0, half), b.extract(vector, half, half)});
    vector = width % 2 == 0 ? sums : b.concat({sums, b.extract(vector, width - 1)});
  }
  return vector;
}

Value* magnitude(Builder& b, Value* vector) {
  if (!vector->type.is_vector()) return b.emit(Opcode::Abs, {vector});
  return b.emit(Opcode::Sqrt, {b.emit(Opcode::Dot, {vector, vector})});
}

Value* extract_dynamic(Builder& b, Value* vector, Expr index) {
  Value* found = b.constant(vector->type.scalar(), 0);
  for (unsigned i = 0; i < vector->type.width(); ++i) {
    found = b.emit(Opcode::Select, {index == i, b.extract(vector, i), found});
  }
  return found;
}

Value* insert_dynamic(Builder& b, Value* vector, Value* value, Expr index) {
  std::vector<Value*> parts(vector->type.width());
  for (unsigned i = 0; i < parts.size(); ++i)
    parts[i] = b.emit(Opcode::Select, {index == i, value, b.extract(vector, i)});
  return b.concat(parts);
}

Value* insert(Builder& b, Value* vector, Value* value, unsigned position) {
  const unsigned after = vector->type.width() - position - 1;
  std::vector<Value*> parts;
  if (position > 0) parts.push_back(b.extract(vector, 0, position));
  parts.push_back(value);
  if (after > 0) parts.push_back(b.extract(vector, position + 1, after));
  return b.concat(parts);
}

}  // namespace

Value* expand_vector_op(Builder& b, const Op& op) {
  if (op.operands.empty()) return nullptr;
  Value* x = op.operands[0];
  switch (op.code) {
  case Opcode::Splat: return b.concat(std::vector<Value*>(op.result()->type.width(), x));
  case Opcode::Insert: return insert(b, x, op.operands[1], static_cast<unsigned>(op.attributes[0]));
  case Opcode::ExtractDynamic: return extract_dynamic(b, x, {b, op.operands[1]});
  case Opcode::InsertDynamic: return insert_dynamic(b, x, op.operands[1], {b, op.operands[2]});
  case Opcode::VectorSum: return sum_components(b, x);
  case Opcode::Dot: return sum_components(b, b.emit(Opcode::Mul, {x, op.operands[1]}));
  case Opcode::Magnitude: return magnitude(b, x);
  case Opcode::Normalize: return b.emit(Opcode::Div, {x, b.splat(magnitude(b, x), x->type.width())});
  default: return nullptr;
  }
}

}  // namespace cubist::passes
