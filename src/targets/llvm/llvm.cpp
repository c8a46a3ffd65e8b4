#include "targets/llvm/llvm.hpp"

#include <algorithm>
#include <bit>

#include "ir/expr.hpp"
#include "ir/walk.hpp"
#include "passes/analysis/memory.hpp"
#include "passes/expand/expand.hpp"
#include "passes/expand/matrix.hpp"
#include "passes/passes.hpp"
#include "support/fail.hpp"
#include "targets/llvm/arithmetic.hpp"
#include "targets/llvm/functions.hpp"
#include "targets/llvm/planes.hpp"
#include "targets/llvm/recut.hpp"
#include "targets/llvm/unit_loops.hpp"

namespace cubist::targets::llvm {
namespace {

using ir::Opcode;

constexpr std::array<std::string_view, 3> isa_names{"sse2", "avx2", "avx512"};

/// A call spills every vector register, which costs more than this many ops.
constexpr unsigned most_inlined_ops = 24;

bool is_per_unit(ir::Type type) {
  return type.is_pointer() && (type.space() == ir::Space::Local || type.space() == ir::Space::Register);
}

/// Whether the op needs what only the kernel has: its place in the grid, its scratch space, or its loops over gangs.
bool needs_kernel(const ir::Op& op) {
  switch (op.code) {
  case Opcode::UnitPos:
  case Opcode::CubePos:
  case Opcode::CubeCount:
  case Opcode::AbsolutePos:
  case Opcode::LanePos:
  case Opcode::PlanePos:
  case Opcode::SyncCube: return true;
  case Opcode::Alloc: return op.result()->type.space() != ir::Space::Constant;
  default: return false;
  }
}

bool should_inline(const ir::Op& call) {
  bool must = std::ranges::any_of(call.operands, [](ir::Value* value) { return is_per_unit(value->type); });
  unsigned size = 0;
  walk(*call.callee, [&](const ir::Op& op) {
    must = must || needs_kernel(op);
    size += op.code == Opcode::Call ? most_inlined_ops : 1;
  });
  return must || size <= most_inlined_ops;
}

/// From the linear position, which the shapes follow even where a gang holds several rows.
bool lower_plane_positions(ir::Function& function) {
  return rewrite(function, [](ir::Builder& builder, ir::Op& op) -> ir::Value* {
    if (op.code != Opcode::LanePos && op.code != Opcode::PlanePos) return nullptr;
    const ir::Expr unit(builder, builder.emit(Opcode::UnitPos, {}, {static_cast<std::int64_t>(ir::Axis::Linear)}));
    const unsigned size = builder.module().facts.plane_size;
    return op.code == Opcode::LanePos ? unit & (size - 1) : unit >> std::countr_zero(size);
  });
}

bool is_native(const ir::Op& op, Isa isa) {
  switch (op.code) {
  case Opcode::InlinePtx:
  case Opcode::AbsolutePos: return false;
  case Opcode::CubePos:
  case Opcode::CubeCount: return static_cast<ir::Axis>(op.attributes[0]) != ir::Axis::Linear;
  case Opcode::AtomicAdd:
  case Opcode::AtomicMin:
  case Opcode::AtomicMax: return op.result()->type.is_integer() || type_of(op.result()->type).is_float();
  default: break;
  }
  if ((op.info().effects & ir::Convergent) != 0 && !op.results.empty()) return has_plane_op(op);
  return op.has(ir::Each) ? has_arithmetic(op, isa) : !op.has(ir::Derived);
}

}  // namespace

std::string_view name(Isa isa) { return isa_names.at(static_cast<unsigned>(isa)); }

Isa parse_isa(std::string_view name) {
  const auto* found = std::ranges::find(isa_names, name);
  if (found == isa_names.end()) fail("unknown instruction set \"{}\"; choose sse2, avx2 or avx512", name);
  return static_cast<Isa>(found - isa_names.begin());
}

unsigned register_bytes(Isa isa) { return 16U << static_cast<unsigned>(isa); }

Code translate(ir::Module& module, Isa isa, bool source_lines) {
  const unsigned plane = module.facts.plane_size;
  if (!std::has_single_bit(plane) || plane > 64) fail("the CPU cannot run planes of {} units; use 32", plane);
  passes::expand_matrix_ops(module, "the CPU");
  passes::inline_calls(module, should_inline);
  passes::optimize(module);
  passes::run(module, "even_out_unit_loops", even_out_unit_loops);
  const Dim3 units = module.facts.units;
  const std::optional<std::int64_t> launched_width = recut_cubes(module);
  passes::expand_ops(module, "the CPU", [&](const ir::Op& op) { return is_native(op, isa); });
  passes::inline_calls(module, should_inline);
  passes::run(module, "lower_plane_positions", lower_plane_positions);
  passes::clean_up(module);

  Assembly assembly{isa, module.facts, choose_gangs(module, isa), source_lines, launched_width};
  Code code{.extension = "ll", .entry = symbol_for(module.kernel().name), .units = units};
  code.text = write_module(assembly, module, code.entry);
  code.scratch_bytes = assembly.scratch_bytes;
  return code;
}

}  // namespace cubist::targets::llvm
