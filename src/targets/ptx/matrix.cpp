// Tensor cores: mma, ldmatrix, stmatrix and wgmma.
#include "targets/ptx/matrix.hpp"

#include "ir/walk.hpp"
#include "passes/vectors/pieces.hpp"
#include "support/fail.hpp"
#include "targets/ptx/emitter.hpp"
#include "targets/ptx/features.hpp"

namespace cubist::targets::ptx {

using namespace ir;

namespace {

/// Whether only the `f8f6f4` kinds of mma take the type.
bool is_below_a_byte(Type type) { return type.is(Minifloat) && type.dtype() != DType::TF32 && !is_fp8(type); }

bool has_mma(const Op& op, Architecture architecture) {
  const Type a = op.operands[0]->type;
  const bool is_sm_12x = architecture.specific && architecture.number / 10 == 12;
  if (op.code == Opcode::MmaScaled) return is_sm_12x;
  if (a.dtype() == DType::F32 || a.dtype() == DType::E2M1x2) return false;
  if (is_below_a_byte(a) || is_below_a_byte(op.operands[1]->type)) return is_sm_12x;
  return architecture.number >= (a.dtype() == DType::F64 ? 90U : is_fp8(a) ? 89U : 80U);
}

std::string_view element_name(Type type) {
  if (type.is_integer()) return type_name(type);
  return type.dtype() == DType::E2M1x2 ? "e2m1" : name(type.dtype());
}

/// The length of the products' sums.
unsigned depth(Type type) { return FragmentLayout(MatrixRole::A, type.dtype()).columns() * type.packing_factor(); }

std::string factor(Emitter& emitter, const Value* value) {
  if (value->type.dtype() != DType::E2M1) return emitter.braced(value);
  // The hardware wants a lone e2m1 in the middle of its byte.
  std::vector<Operand> moved;
  for (const Operand word : emitter.of(value)) {
    const Operand clean = emitter.out.compute(Kind::B32, {"and.b32"}, {word, immediate(0x0f0f0f0f)});
    moved.push_back(emitter.out.compute(Kind::B32, {"shl.b32"}, {clean, immediate(2)}));
  }
  return group(moved);
}

void print_mma(Emitter& emitter, const Op& op) {
  Writer& out = emitter.out;
  const Type a = op.operands[0]->type;
  const Type b = op.operands[1]->type;
  const std::string_view sum = element_name(op.result()->type);
  std::string kind = is_below_a_byte(a) || is_below_a_byte(b) ? "kind::f8f6f4" : "";
  std::string_view scale_type;
  std::string operands;
  for (unsigned i = 0; i < 3; ++i) operands += ", " + factor(emitter, op.operands[i]);
  if (op.code == Opcode::MmaScaled) {
    const unsigned blocks = op.operands[3]->type.width();
    kind = fmt::format("kind::{}.block_scale.scale_vec::{}X", blocks == 1 ? "mxf8f6f4" : "mxf4nvf4", blocks);
    scale_type = blocks == 4 ? "ue4m3" : "ue8m0";
    for (unsigned i = 3; i < 5; ++i) {
      Operand scales = out.in_register(out.resize(emitter.one(op.operands[i]), Kind::B32));
      if (blocks == 4) scales = out.compute(Kind::B32, {"and.b32"}, {scales, immediate(0x7f7f7f7f)});
      operands += fmt::format(", {}, {{0, 0}}", scales);
    }
  }
  if (is_fp8(a)) emitter.symbols.least_version = "8.4";
  out.line("mma.sync.aligned.m16n8k{}.row.col.{} {}{}", depth(a),
           join({kind, sum, element_name(a), element_name(b), sum, scale_type}), group(emitter.define(op.result())),
           operands);
}

void print_blocks(Emitter& emitter, const Op& op) {
  const bool loads = op.code == Opcode::LoadMatrix;
  const std::string address = place_of(emitter, op, 0);
  if (loads) emitter.define(op.result());
  const Value* data = loads ? op.result() : op.operands[2];
  const std::string form = fmt::format("matrix.sync.aligned.m8n8.x{}{}.shared.b16", register_count(data->type),
                                       op.attributes[0] ? ".trans" : "");
  const std::string registers = emitter.braced(data);
  loads ? emitter.out.line("ld{} {}, {}", form, registers, address)
        : emitter.out.line("st{} {}, {}", form, address, registers);
}

/// The constant part of the index is added last, so that the steps along k share the rest.
Operand descriptor(Emitter& emitter, const Op& op, std::size_t operand, std::int64_t swizzle, std::int64_t panel) {
  Writer& out = emitter.out;
  const auto size = static_cast<std::int64_t>(op.operands[operand]->type.scalar().size());
  passes::IndexParts index = passes::take_apart(op.operands[operand + 1]);
  if (index.constant < 0 || index.constant * size % 16 != 0) index = {op.operands[operand + 1], 0};
  Operand address = emitter.one(op.operands[operand]);
  if (index.base) {
    const Operand rest = out.resize(emitter.one(index.base), Kind::B32);
    address = out.compute(Kind::B32, {"mad.lo.u32"}, {rest, immediate(size), address});
  }
  const Operand sixteenths = out.compute(Kind::B32, {"shr.u32"}, {address, immediate(4)});
  const Operand start = out.compute(Kind::B32, {"and.b32"}, {sixteenths, immediate(0x3fff)});
  const auto leading = static_cast<std::uint64_t>(std::max<std::int64_t>(panel / 16, 1));
  const Operand low =
      out.compute(Kind::B32, {"add.u32"}, {start, immediate((leading << 16) + index.constant * size / 16)});
  const std::uint64_t mode = swizzle == 128 ? 1 : swizzle == 64 ? 2 : 3;
  return out.pair(low, immediate(mode << 30 | 8 * swizzle / 16));
}

void print_warpgroup_mma(Emitter& emitter, const Op& op) {
  const Type a = op.operands[4]->type.scalar();
  const Type b = op.operands[2]->type.scalar();
  const bool a_is_shared = op.operands.size() == 6;
  const Registers sums = emitter.held(op.operands[0]);
  const std::string left = a_is_shared
                               ? fmt::format("{}", descriptor(emitter, op, 4, op.attributes[0], op.attributes[1]))
                               : emitter.braced(op.operands[4]);
  const Operand right = descriptor(emitter, op, 2, op.attributes[2], op.attributes[3]);
  std::string options = a.is_integer() ? "" : ", 1, 1";
  if (is_half(a) && a_is_shared) options += op.attributes[1] ? ", 1" : ", 0";
  if (is_half(a)) options += op.attributes[3] ? ", 1" : ", 0";
  emitter.out.line("wgmma.mma_async.sync.aligned.m64n{}k{}.{}.{}.{} {}, {}, {}, {}{}", 2 * sums.size(), depth(a),
                   element_name(op.operands[0]->type.scalar()), element_name(a), element_name(b), group(sums), left,
                   right, emitter.one(op.operands[1]), options);
}

}  // namespace

bool has_instruction(const Op& op, Architecture architecture) {
  const bool has_warpgroups = architecture.number == 90 && architecture.specific;
  switch (op.code) {
  case Opcode::Mma:
  case Opcode::MmaScaled: return has_mma(op, architecture);
  case Opcode::LoadMatrix: return architecture.number >= 75;
  case Opcode::WarpgroupFence:
  case Opcode::WarpgroupMma:
  case Opcode::SetRegisters: return has_warpgroups;
  case Opcode::AsyncCommit:
  case Opcode::AsyncWait:
    if (static_cast<AsyncWork>(op.attributes[0]) == AsyncWork::Products) return has_warpgroups;
    return architecture.number >= (static_cast<AsyncWork>(op.attributes[0]) == AsyncWork::Copies ? 80U : 90U);
  case Opcode::BarrierArrive: return architecture.number >= (op.operands[2]->is_constant(0) ? 80U : 90U);
  case Opcode::BarrierInit:
  case Opcode::BarrierWait:
  case Opcode::BarrierTrack:
  case Opcode::SyncUnits:
  case Opcode::CopyAsync: return architecture.number >= 80;
  default: return architecture.number >= 90;
  }
}

bool gains_from_specific(const Module& module, unsigned architecture) {
  bool gains = false;
  for (const Function* function : module.functions) {
    walk(*function, [&](const Op& op) {
      gains |= has_instruction(op, {architecture, true}) && !has_instruction(op, {architecture, false});
    });
  }
  return gains;
}

void print_matrix_op(Emitter& emitter, const Op& op) {
  if (op.code == Opcode::WarpgroupMma) return print_warpgroup_mma(emitter, op);
  op.code == Opcode::Mma || op.code == Opcode::MmaScaled ? print_mma(emitter, op) : print_blocks(emitter, op);
}

void print_held_access(Emitter& emitter, const Op& op) {
  const Registers held = emitter.held(op.memory());
  const Type type = op.type_parameter();
  const std::uint64_t first = op.index()->bits + static_cast<std::uint64_t>(op.offset()) / 4;
  if (!op.index()->is_constant() || type.scalar() != op.memory()->type.element() || first >= held.size() ||
      type.width() > held.size() - first) {
    fail_at(op.location, "a warpgroup's accumulator is accessed only in its own type, at constant indices inside it");
  }
  const bool loads = op.code == Opcode::Load;
  const Registers data = loads ? emitter.define(op.result()) : emitter.of(op.operands[3]);
  for (std::size_t i = 0; i < data.size(); ++i) {
    if (loads && !op.guard()->is_constant(1)) emitter.out.move(data[i], immediate(0));
    emitter.out.when(emitter.one(op.guard()));
    loads ? emitter.out.move(data[i], held[first + i]) : emitter.out.move(held[first + i], data[i]);
  }
}

}  // namespace cubist::targets::ptx
