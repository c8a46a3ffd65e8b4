// The ops that act on each component, as LLVM instructions with the evaluator's results.
#pragma once

#include "targets/llvm/llvm.hpp"
#include "targets/llvm/writer.hpp"

namespace cubist::targets::llvm {

/// Whether `arithmetic` has this pure op, which has the Each trait.
bool has_arithmetic(const ir::Op& op, Isa isa);

/// The op, on operands with equally many elements. No operands make it trap, so inactive lanes may hold anything.
Reg arithmetic(Writer& out, Isa isa, const ir::Op& op, std::span<const Reg> operands);

/// `add`, `sub`, `mul`, `min`, `max`, `and`, `or` or `xor`.
Reg combine(Writer& out, ir::Opcode code, ir::Type type, const Reg& a, const Reg& b);

/// The bits of the value that `combine` ignores exactly.
std::uint64_t identity(ir::Opcode code, ir::Type type);

}  // namespace cubist::targets::llvm
