#include "targets/ptx/lower.hpp"

#include "ir/expr.hpp"
#include "ir/walk.hpp"
#include "passes/analysis/memory.hpp"
#include "passes/vectors/pieces.hpp"
#include "targets/ptx/features.hpp"

namespace cubist::targets::ptx {

using namespace ir;

namespace {

bool has_atomic_instruction(const Op& op, Architecture architecture) {
  const Type type = op.type_parameter();
  if (op.code == Opcode::AtomicCompareExchange) return true;
  if (op.code == Opcode::AtomicAdd && type.is_float()) return type.dtype() != DType::BF16 || architecture.number >= 90;
  return type.scalar_bits() >= 32 && (type.is_integer() || op.code == Opcode::AtomicExchange);
}

Value* updated(Builder& builder, Opcode atomic, Value* old, Value* operand) {
  switch (atomic) {
  case Opcode::AtomicAdd: return builder.emit(Opcode::Add, {old, operand});
  case Opcode::AtomicMin: return builder.emit(Opcode::Min, {old, operand});
  case Opcode::AtomicMax: return builder.emit(Opcode::Max, {old, operand});
  case Opcode::AtomicAnd: return builder.emit(Opcode::And, {old, operand});
  case Opcode::AtomicOr: return builder.emit(Opcode::Or, {old, operand});
  case Opcode::AtomicXor: return builder.emit(Opcode::Xor, {old, operand});
  default: return operand;
  }
}

/// Leaves `loop` with `result` if the two have the same bits.
void break_if_same(Builder& builder, Op& loop, Value* result, Value* other) {
  const Type bits = result->type.as_unsigned();
  Value* first = builder.reinterpret(result, bits);
  Op& branch = builder.create_if(builder.emit(Opcode::Equal, {first, builder.reinterpret(other, bits)}));
  builder.at_end(*branch.regions[0]).jump(Opcode::Break, loop, {result});
  builder.at_end(*branch.regions[1]).create(Opcode::Yield);
}

/// One component of the update. Where the guard is false both accesses give 0, which ends the loop.
Value* update_in_loop(Builder& builder, const Op& op, unsigned component) {
  const Type type = op.type_parameter().scalar();
  const std::int64_t offset = op.offset() + static_cast<std::int64_t>(component * type.size());
  const std::int64_t order = op.attributes[1];
  const std::int64_t scope = op.attributes[2];
  constexpr auto relaxed = static_cast<std::int64_t>(Order::Relaxed);
  Value* operand = passes::slice(builder, op.operands[3], {component, 1});
  Value* first =
      builder.emit_as(type, Opcode::AtomicLoad, {op.memory(), op.index(), op.guard()}, {offset, relaxed, scope});

  Op& loop = builder.create_loop({first}, {type});
  loop.attributes[0] = static_cast<std::int64_t>(Unroll::Never);
  Builder body = builder.at_end(*loop.regions[0]);
  Value* old = loop.regions[0]->arguments[0];
  Value* wanted = updated(body, op.code, old, operand);
  // Most contended minima and maxima change nothing, and need no write unless it orders other accesses.
  if (order == relaxed) break_if_same(body, loop, old, wanted);
  Value* seen = body.emit(Opcode::AtomicCompareExchange, {op.memory(), op.index(), op.guard(), old, wanted},
                          {offset, order, scope});
  break_if_same(body, loop, old, seen);
  body.jump(Opcode::Continue, loop, {seen});
  return loop.result();
}

Value* update_in_loops(Builder& builder, const Op& op) {
  std::vector<Value*> components;
  for (unsigned i = 0; i < op.type_parameter().width(); ++i) components.push_back(update_in_loop(builder, op, i));
  return builder.concat(components);
}

/// The hardware's f32 sum in global memory reads and writes subnormals as 0. From 2^-100 on an addend absorbs any
/// subnormal, and cancels only to 0 or to a normal number, so only smaller ones need the loop.
Value* add_keeping_subnormals(Builder& builder, const Op& op) {
  Value* tiny = nullptr;
  for (unsigned i = 0; i < op.type_parameter().width(); ++i) {
    Value* small = abs(Expr(builder, passes::slice(builder, op.operands[3], {i, 1}))) < 0x1p-100;
    tiny = tiny ? builder.emit(Opcode::Or, {tiny, small}) : small;
  }
  Op& branch = builder.create_if(tiny, {op.result()->type});
  Builder slow = builder.at_end(*branch.regions[0]);
  slow.create(Opcode::Yield, {update_in_loops(slow, op)});
  Builder fast = builder.at_end(*branch.regions[1]);
  fast.create(Opcode::Yield, {fast.emit(op.code, op.operands, op.attributes)});
  return branch.result();
}

bool flushes_subnormals(const Op& op) {
  return op.code == Opcode::AtomicAdd && is_f32(op.type_parameter()) && op.memory()->type.space() == Space::Global &&
         (op.flags & Approximate) == 0;
}

}  // namespace

void lower_atomics(Function& function, Architecture architecture) {
  rewrite(function, [&](Builder& builder, Op& op) -> Value* {
    if (!op.has(Access) || op.info().effects != Updates) return nullptr;
    builder.flags = 0;
    if (!has_atomic_instruction(op, architecture)) return update_in_loops(builder, op);
    return flushes_subnormals(op) ? add_keeping_subnormals(builder, op) : nullptr;
  });
}

void lower_bools_in_memory(Function& function) {
  rewrite(function, [](Builder& builder, Op& op) -> Value* {
    if (!op.has(Access) || !passes::accessed_type(op).is_bool()) return nullptr;
    if (op.code == Opcode::Store) {
      op.operands[3] = builder.cast(op.operands[3], DType::U8);
      return nullptr;
    }
    return builder.cast(builder.emit_as(op.result()->type.with(DType::U8), op.code, op.operands, op.attributes),
                        DType::Bool);
  });
}

void lower_fp8_casts(Function& function) {
  rewrite(function, [](Builder& builder, Op& op) -> Value* {
    if (op.code != Opcode::Cast || !is_fp8(op.operands[0]->type) || !is_f32(op.result()->type)) return nullptr;
    return builder.cast(builder.cast(op.operands[0], DType::F16), op.result()->type.dtype());
  });
}

}  // namespace cubist::targets::ptx
