#include "ir/builder.hpp"

#include <algorithm>
#include <bit>

#include "ir/evaluate.hpp"

namespace cubist::ir {

Builder Builder::at_end(Block& block) const {
  Builder builder = *this;
  builder.block_ = &block;
  builder.position_ = nullptr;
  return builder;
}

Op& Builder::create(Opcode code, Items<Value*> operands, Items<Type> results, Items<std::int64_t> attributes) {
  Op& op = function_->new_op(code);
  op.location = location;
  op.operands.assign(operands.begin(), operands.end());
  for (const Type type : results) function_->add_result(op, type);
  if (!op.info().attributes.empty()) {
    op.attributes.resize(std::max<std::size_t>(attributes.size(), attribute_count(op.info())));
    std::copy(attributes.begin(), attributes.end(), op.attributes.begin());
  }
  if (flags) op.flags = flags & applicable_flags(op);
  block_->insert(position_, op);
  return op;
}

Value* Builder::emit(Opcode code, Items<Value*> operands, Items<std::int64_t> attributes) {
  Op& op = create(code, operands, {}, attributes);
  const Type type = implied_result(op, module().facts);
  if (!type) return nullptr;
  function_->add_result(op, type);
  if (flags) op.flags = flags & applicable_flags(op);
  return op.result();
}

Value* Builder::emit_as(Type result, Opcode code, Items<Value*> operands, Items<std::int64_t> attributes) {
  return create(code, operands, {result}, attributes).result();
}

Value* Builder::integer(Type type, std::int64_t value) const {
  return constant(type, convert(DType::I64, part_type(type).dtype(), static_cast<std::uint64_t>(value)));
}

Value* Builder::floating(Type type, double value) const {
  return constant(type, convert(DType::F64, part_type(type).dtype(), std::bit_cast<std::uint64_t>(value)));
}

Value* Builder::cast(Value* value, DType to) {
  return value->type.dtype() == to ? value : emit_as(value->type.with(to), Opcode::Cast, {value});
}

Value* Builder::reinterpret(Value* value, Type to) {
  return value->type == to ? value : emit_as(to, Opcode::Reinterpret, {value});
}

Value* Builder::splat(Value* value, unsigned width) {
  if (value->type.width() == width) return value;
  const Type type = value->type.with_width(width);
  return value->is_constant() ? constant(type, value->bits) : emit_as(type, Opcode::Splat, {value});
}

Value* Builder::extract(Value* value, unsigned first, unsigned width) {
  if (value->type.width() == width) return value;
  const Type type = value->type.with_width(width);
  return value->is_constant() ? constant(type, value->bits) : emit_as(type, Opcode::Extract, {value}, {first});
}

Value* Builder::concat(Items<Value*> parts) {
  if (parts.size() == 1) return parts[0];
  unsigned width = 0;
  for (const Value* part : parts) width += part->type.width();
  return emit_as(parts[0]->type.with_width(width), Opcode::Concat, parts);
}

Op& Builder::create_if(Value* condition, Items<Type> results) {
  Op& op = create(Opcode::If, {condition}, results);
  function_->add_region(op);
  function_->add_region(op);
  return op;
}

Op& Builder::create_switch(Value* tag, Items<std::int64_t> cases, Items<Type> results) {
  Op& op = create(Opcode::Switch, {tag}, results, cases);
  for (std::size_t i = 0; i <= cases.size(); ++i) function_->add_region(op);
  return op;
}

Op& Builder::create_loop(Items<Value*> initial, Items<Type> results) {
  Op& op = create(Opcode::Loop, initial, results);
  Block& body = function_->add_region(op);
  for (const Value* value : initial) function_->add_argument(body, value->type);
  return op;
}

Op& Builder::jump(Opcode code, Op& loop, Items<Value*> operands) {
  Op& op = create(code, operands);
  op.target = &loop;
  return op;
}

Op& Builder::call(Function& callee, Items<Value*> arguments) {
  Op& op = create(Opcode::Call, arguments, callee.result_types);
  op.callee = &callee;
  return op;
}

}  // namespace cubist::ir
