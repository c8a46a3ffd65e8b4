#include "ir/module.hpp"

#include <cstring>

#include "ir/evaluate.hpp"

namespace cubist::ir {
namespace {

template <class T, class... Args>
T* make(Module& module, Args... args) {
  return std::pmr::polymorphic_allocator<>(module.arena()).new_object<T>(args...);
}

unsigned effects_in(const Block& block) {
  unsigned effects = 0;
  for (const Op& op : block) {
    effects |= op.effects();
    for (const Block* region : op.regions) effects |= effects_in(*region);
  }
  return effects;
}

}  // namespace

Type Op::type_parameter() const {
  const std::string_view letters = info().operands;
  for (std::size_t i = 0; i < letters.size() && i < operands.size(); ++i) {
    if (letters[i] == 'T' || letters[i] == 'n') return operands[i]->type;
  }
  return info().result == '?' && !results.empty() && result()->type.is_value() ? result()->type : Type();
}

unsigned Op::effects() const {
  if (code == Opcode::Call) return callee->effects();
  if (code == Opcode::InlinePtx) return static_cast<unsigned>(attributes[0]);
  return info().effects;
}

void Op::erase() {
  (previous ? previous->next : parent->first) = next;
  (next ? next->previous : parent->last) = previous;
  parent = nullptr;
  previous = next = nullptr;
}

void Op::replace_with(std::span<Value* const> values) {
  for (std::size_t i = 0; i < results.size(); ++i) results[i]->replacement = values[i];
  erase();
}

bool Op::is_inside(const Op& outer) const {
  for (const Op* op = parent->owner; op; op = op->parent->owner) {
    if (op == &outer) return true;
  }
  return false;
}

void Block::insert(Op* position, Op& op) {
  op.parent = this;
  op.next = position;
  op.previous = position ? position->previous : last;
  (op.previous ? op.previous->next : first) = &op;
  (position ? position->previous : last) = &op;
}

Function::Function(Module& module, std::string_view function_name)
    : name(module.keep(function_name)),
      module_(&module),
      body_(make<Block>(module, nullptr, module.arena())),
      constants_(module.arena()) {}

bool Function::is_kernel() const { return &module_->kernel() == this; }

Value* Function::new_value(Type type) {
  auto* value = make<Value>(*module_);
  value->type = type;
  value->id = value_count_++;
  return value;
}

Value* Function::constant(Type type, std::uint64_t bits) {
  bits &= low_mask(part_type(type).scalar_bits());
  Value*& value = constants_[{type, bits}];
  if (!value) {
    value = new_value(type);
    value->bits = bits;
  }
  return value;
}

Op& Function::new_op(Opcode code) {
  Op& op = *make<Op>(*module_, code, module_->arena());
  op.id = op_count_++;
  return op;
}

Block& Function::add_region(Op& op) { return *op.regions.emplace_back(make<Block>(*module_, &op, module_->arena())); }

Value* Function::add_result(Op& op, Type type) {
  Value* value = op.results.emplace_back(new_value(type));
  value->op = &op;
  return value;
}

Value* Function::add_argument(Block& block, Type type) {
  Value* value = block.arguments.emplace_back(new_value(type));
  value->block = &block;
  if (!block.owner && type.is(Unsigned)) value->bits = low_mask(type.scalar_bits());
  return value;
}

unsigned Function::effects() const {
  // A function's own jumps and storage are not seen from outside.
  if (!effects_) effects_ = effects_in(*body_) & ~unsigned{Jumps | Allocates};
  return *effects_;
}

Function& Module::add_function(std::string_view name) {
  return *functions.emplace_back(&storage_.emplace_back(*this, name));
}

std::string_view Module::keep(std::string_view text) {
  auto* copy = static_cast<char*>(arena_.allocate(text.size() + 1, 1));
  copy[text.copy(copy, text.size())] = '\0';
  return {copy, text.size()};
}

Type part_type(Type type) {
  if (!type.is(Complex)) return type;
  return type.with(type.dtype() == DType::C32 ? DType::F32 : DType::F64);
}

Type implied_result(const Op& op, const LaunchFacts& facts) {
  const char letter = op.info().result;
  switch (letter) {
  case 'b': return DType::Bool;
  case 'u': return DType::U32;
  case 'i': return facts.index_type();
  case '4': return Type::vector(DType::U32, 4);
  case '-':
  case '?':
  case '*': return {};
  default: break;
  }
  const Type type = op.type_parameter();
  if (!type) return {};
  switch (letter) {
  case 'S': return type.scalar();
  case 'P': return part_type(type);
  case 'B': return type.with(DType::Bool);
  case 'U': return type.with(DType::U32);
  default: return type;
  }
}

std::uint8_t applicable_flags(const Op& op) {
  if (op.operands.empty() || op.results.size() != 1 || op.info().effects != Pure || !op.has(Each | Derived)) return 0;
  if (op.operands.back()->type.is(Float | Complex) || op.operands.front()->type.is(Float | Complex)) {
    const bool truncates = op.code == Opcode::Cast && op.result()->type.is_integer();
    return FastMath | Contract | (op.code == Opcode::Div || op.code == Opcode::Sqrt || truncates ? InDomain : 0);
  }
  const bool has_domain =
      op.code == Opcode::Div || op.code == Opcode::Rem || op.code == Opcode::ShiftLeft || op.code == Opcode::ShiftRight;
  return has_domain ? InDomain : 0;
}

}  // namespace cubist::ir
