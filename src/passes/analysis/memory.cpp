#include "passes/analysis/memory.hpp"

#include <algorithm>
#include <numeric>

#include "ir/walk.hpp"

namespace cubist::passes {

using namespace ir;

Value* root_of(Value* pointer) {
  pointer = pointer->resolved();
  while (const Op* view = pointer->from(Opcode::View)) pointer = view->memory()->resolved();
  return pointer;
}

bool may_alias(const Function& function, Value* a, Value* b) {
  if (a->type.space() != b->type.space() || a->type.space() == Space::Constant) return false;
  a = root_of(a);
  b = root_of(b);
  if (a == b) return true;
  return !a->op && !b->op && (!function.is_kernel() || function.module().facts.overlap);
}

std::vector<bool> find_read_only(const Function& function) {
  std::vector<bool> read_only(function.value_count());
  for (const Value* parameter : function.parameters()) {
    read_only[parameter->id] =
        parameter->type.is_pointer() && (function.is_kernel() || parameter->type.space() == Space::Constant);
  }
  bool anything_written = false;
  walk(function, [&](Op& op) {
    if (op.code == Opcode::Alloc) read_only[op.result()->id] = op.result()->type.space() == Space::Constant;
    // What is read atomically is expected to change, if only by another kernel.
    if (!(op.effects() & (Writes | Orders | Asynchronous))) return;
    anything_written |= op.code == Opcode::InlinePtx;
    for (Value* operand : op.operands) {
      if (op.code == Opcode::TensorStore && operand == op.operands[0]) operand = operand->op->operands[0];
      if (!operand->type.is_pointer() || operand->type.space() != Space::Global) continue;
      read_only[root_of(operand)->id] = false;
      anything_written |= function.module().facts.overlap;
    }
  });
  if (anything_written && function.is_kernel()) {
    for (const Value* parameter : function.parameters()) read_only[parameter->id] = false;
  }
  return read_only;
}

Type accessed_type(const Op& access) { return access.type_parameter(); }

unsigned alloc_alignment(const Op& alloc) {
  return std::max({static_cast<unsigned>(alloc.attributes[0]), alloc.result()->type.element().alignment(), 16U});
}

unsigned known_alignment(const Function& function, const Op& access, const Ranges& ranges) {
  // The lowest bit of any term bounds the alignment of their sum.
  std::uint64_t terms = static_cast<std::uint64_t>(access.offset());
  if (!access.index()->is_constant(0)) {
    const std::uint64_t size = access.memory()->type.element().size();
    terms |= ranges.of(*access.index()).divisor() * (size & (0 - size));
  }
  Value* pointer = access.memory()->resolved();
  for (; pointer->from(Opcode::View); pointer = pointer->op->memory()->resolved()) terms |= pointer->op->offset();
  if (pointer->op) {
    terms |= alloc_alignment(*pointer->op);
  } else {
    terms |= function.is_kernel() && function.module().facts.aligned ? 16 : 1;
  }
  return std::max(static_cast<unsigned>(terms & (0 - terms)), accessed_type(access).scalar().alignment());
}

SharedLayout lay_out_shared(const Module& module) {
  SharedLayout layout;
  for (const Function* function : module.functions) {
    walk(*function, [&](Op& op) {
      if (op.code != Opcode::Alloc || op.result()->type.space() != Space::Shared) return;
      const unsigned alignment = alloc_alignment(op);
      const std::uint64_t offset = (layout.bytes + alignment - 1) / alignment * alignment;
      layout.offsets[&op] = offset;
      layout.bytes = offset + op.result()->type.inner().size();
      layout.alignment = std::max(layout.alignment, alignment);
    });
  }
  return layout;
}

}  // namespace cubist::passes
