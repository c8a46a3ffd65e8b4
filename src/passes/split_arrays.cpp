#include <cstring>
#include <map>

#include "ir/walk.hpp"
#include "passes/passes.hpp"

namespace cubist::passes {
namespace {

using namespace ir;

/// The pieces in which an array is accessed, by their first byte.
struct Pieces {
  std::map<std::int64_t, Type> types;
  std::map<std::int64_t, Value*> variables;
  bool can_split = true;

  void add(std::int64_t start, Type type, std::uint64_t array_size) {
    const auto end = [](const auto& piece) { return piece.first + static_cast<std::int64_t>(piece.second.size()); };
    const auto piece = types.emplace(start, type).first;
    can_split &= piece->second == type && start >= 0 && end(*piece) <= static_cast<std::int64_t>(array_size);
    can_split &= piece == types.begin() || end(*std::prev(piece)) <= start;
    can_split &= std::next(piece) == types.end() || end(*piece) <= std::next(piece)->first;
  }
};

bool is_at_constant(const Op& op) {
  return (op.code == Opcode::Load || op.code == Opcode::Store) && op.index()->is_constant() &&
         op.index()->bits <= op.memory()->type.inner().length();
}

std::int64_t first_byte(const Op& access) {
  return static_cast<std::int64_t>(access.index()->bits * access.memory()->type.element().size()) + access.offset();
}

std::unordered_map<const Value*, Pieces> find_pieces(const Function& function) {
  std::unordered_map<const Value*, Pieces> arrays;
  walk(function, [&](Op& op) {
    if (op.code == Opcode::Alloc && op.result()->type.space() == Space::Local) arrays[op.result()];
    for (const Value* operand : op.operands) {
      const auto array = operand->from(Opcode::Alloc) ? arrays.find(operand) : arrays.end();
      if (array == arrays.end()) continue;
      array->second.can_split &= is_at_constant(op);
      if (array->second.can_split) array->second.add(first_byte(op), op.type_parameter(), operand->type.inner().size());
    }
  });
  std::erase_if(arrays, [](const auto& array) { return !array.second.can_split; });
  return arrays;
}

/// A load at a constant place in a constant table.
Value* read_table(Builder& b, const Op& load) {
  const Op* table = load.memory()->from(Opcode::Alloc);
  const Type type = load.result()->type;
  const std::int64_t start = first_byte(load);
  if (!table || start < 0 || start + type.size() > table->text.size()) return nullptr;
  std::vector<Value*> components(type.width());
  for (std::size_t i = 0; i < components.size(); ++i) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, table->text.data() + start + i * type.scalar().size(), type.scalar().size());
    components[i] = b.constant(type.scalar(), bits);
  }
  return b.concat(components);
}

Value* or_zero(Builder& b, Value* guard, Value* value) {
  return b.emit(Opcode::Select, {guard, value, b.constant(value->type, 0)});
}

}  // namespace

bool split_arrays(Function& function) {
  std::unordered_map<const Value*, Pieces> arrays = find_pieces(function);
  const bool changed = rewrite(function, [&](Builder& b, Op& op) -> Value* {
    if (op.code == Opcode::Alloc && arrays.contains(op.result())) {
      Pieces& pieces = arrays[op.result()];
      for (const auto& [start, type] : pieces.types)
        pieces.variables[start] = b.emit(Opcode::Variable, {b.constant(type, 0)});
    }
    if (!is_at_constant(op)) return nullptr;
    const auto array = arrays.find(op.memory());
    if (array == arrays.end()) {
      Value* known = op.code == Opcode::Load ? read_table(b, op) : nullptr;
      return known ? or_zero(b, op.guard(), known) : nullptr;
    }
    Value* variable = array->second.variables[first_byte(op)];
    Value* old = b.emit(Opcode::Get, {variable});
    if (op.code == Opcode::Load) return or_zero(b, op.guard(), old);
    b.emit(Opcode::Set, {variable, b.emit(Opcode::Select, {op.guard(), op.operands[3], old})});
    return variable;
  });
  if (!arrays.empty()) promote_variables(function);
  return changed;
}

}  // namespace cubist::passes
