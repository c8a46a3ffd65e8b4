#include "targets/spirv/features.hpp"

#include <spirv/unified1/GLSL.std.450.h>

namespace cubist::targets::spirv {

using namespace ir;
using enum spv::Op;

namespace {

constexpr std::uint32_t bit(DType type) { return 1U << static_cast<unsigned>(type); }

constexpr std::uint32_t boolean = bit(DType::Bool);
constexpr std::uint32_t i32 = bit(DType::I32);
constexpr std::uint32_t u32 = bit(DType::U32);
constexpr std::uint32_t signed_words = i32 | bit(DType::I64);
constexpr std::uint32_t unsigned_words = u32 | bit(DType::U64);
constexpr std::uint32_t words = signed_words | unsigned_words;
// A small integer lies zero-extended in a word, so only ops that keep it so take it.
constexpr std::uint32_t unsigneds = unsigned_words | bit(DType::U8) | bit(DType::U16);
constexpr std::uint32_t integers = words | unsigneds | bit(DType::I8) | bit(DType::I16);
constexpr std::uint32_t f32 = bit(DType::F32) | bit(DType::Flex32);
constexpr std::uint32_t f32_up = f32 | bit(DType::F64);
constexpr std::uint32_t floats = f32_up | bit(DType::F16);

constexpr auto total = word(spv::GroupOperation::Reduce);
constexpr auto inclusive = word(spv::GroupOperation::InclusiveScan);
constexpr auto exclusive = word(spv::GroupOperation::ExclusiveScan);

constexpr Instruction instructions[] = {
    {Opcode::Add, words, OpIAdd},
    {Opcode::Add, floats, OpFAdd},
    {Opcode::Sub, words, OpISub},
    {Opcode::Sub, floats, OpFSub},
    {Opcode::Mul, words, OpIMul},
    {Opcode::Mul, floats, OpFMul},
    {Opcode::Fma, floats, OpExtInst, GLSLstd450Fma},
    {Opcode::Div, signed_words, OpSDiv, 0, InDomain},
    {Opcode::Div, unsigned_words, OpUDiv, 0, InDomain},
    {Opcode::Div, f32_up, OpFDiv},
    {Opcode::Rem, unsigned_words, OpUMod, 0, InDomain},
    {Opcode::Neg, words, OpSNegate},
    {Opcode::Neg, floats, OpFNegate},
    {Opcode::Abs, floats, OpExtInst, GLSLstd450FAbs},
    {Opcode::Min, signed_words, OpExtInst, GLSLstd450SMin},
    {Opcode::Min, unsigneds, OpExtInst, GLSLstd450UMin},
    {Opcode::Min, floats, OpExtInst, GLSLstd450NMin, NoSignedZero},
    {Opcode::Max, signed_words, OpExtInst, GLSLstd450SMax},
    {Opcode::Max, unsigneds, OpExtInst, GLSLstd450UMax},
    {Opcode::Max, floats, OpExtInst, GLSLstd450NMax, NoSignedZero},

    {Opcode::Equal, boolean, OpLogicalEqual},
    {Opcode::Equal, integers, OpIEqual},
    {Opcode::Equal, floats, OpFOrdEqual},
    {Opcode::NotEqual, boolean, OpLogicalNotEqual},
    {Opcode::NotEqual, integers, OpINotEqual},
    {Opcode::NotEqual, floats, OpFUnordNotEqual},
    {Opcode::Less, signed_words, OpSLessThan},
    {Opcode::Less, unsigneds, OpULessThan},
    {Opcode::Less, floats, OpFOrdLessThan},
    {Opcode::LessEqual, signed_words, OpSLessThanEqual},
    {Opcode::LessEqual, unsigneds, OpULessThanEqual},
    {Opcode::LessEqual, floats, OpFOrdLessThanEqual},
    {Opcode::Select, ~0U, OpSelect},

    {Opcode::And, boolean, OpLogicalAnd},
    {Opcode::And, integers, OpBitwiseAnd},
    {Opcode::Or, boolean, OpLogicalOr},
    {Opcode::Or, integers, OpBitwiseOr},
    {Opcode::Xor, boolean, OpLogicalNotEqual},
    {Opcode::Xor, integers, OpBitwiseXor},
    {Opcode::Not, boolean, OpLogicalNot},
    {Opcode::Not, words, OpNot},
    {Opcode::ShiftLeft, words, OpShiftLeftLogical, 0, InDomain},
    {Opcode::ShiftRight, signed_words, OpShiftRightArithmetic, 0, InDomain},
    {Opcode::ShiftRight, unsigneds, OpShiftRightLogical, 0, InDomain},
    {Opcode::CountOnes, i32 | u32, OpBitCount},
    {Opcode::LeadingZeros, i32 | u32, OpExtInst, GLSLstd450FindUMsb},
    {Opcode::ReverseBits, i32 | u32, OpBitReverse},
    {Opcode::Dp4a, i32, OpSDot},

    {Opcode::Round, f32_up, OpExtInst, GLSLstd450RoundEven},
    {Opcode::Floor, f32_up, OpExtInst, GLSLstd450Floor},
    {Opcode::Ceil, f32_up, OpExtInst, GLSLstd450Ceil},
    {Opcode::Trunc, f32_up, OpExtInst, GLSLstd450Trunc},
    {Opcode::Sqrt, f32_up, OpExtInst, GLSLstd450Sqrt},
    // Vulkan's bounds on its sine, cosine and tanh are looser than those of `fast_math`.
    {Opcode::Rsqrt, f32, OpExtInst, GLSLstd450InverseSqrt, Approximate},
    {Opcode::Exp2, f32, OpExtInst, GLSLstd450Exp2, Approximate},
    {Opcode::Log2, f32, OpExtInst, GLSLstd450Log2, Approximate},

    {Opcode::PlaneAll, boolean, OpGroupNonUniformAll},
    {Opcode::PlaneAny, boolean, OpGroupNonUniformAny},
    {Opcode::PlaneShuffle, i32 | u32 | f32, OpGroupNonUniformShuffle},
    {Opcode::PlaneShuffleXor, i32 | u32 | f32, OpGroupNonUniformShuffleXor},
    // Floats are left out, since a driver adds them in any order.
    {Opcode::PlaneSum, i32 | u32, OpGroupNonUniformIAdd, total},
    {Opcode::PlaneMin, i32, OpGroupNonUniformSMin, total},
    {Opcode::PlaneMin, u32, OpGroupNonUniformUMin, total},
    {Opcode::PlaneMax, i32, OpGroupNonUniformSMax, total},
    {Opcode::PlaneMax, u32, OpGroupNonUniformUMax, total},
    {Opcode::PlaneInclusiveSum, i32 | u32, OpGroupNonUniformIAdd, inclusive},
    {Opcode::PlaneExclusiveSum, i32 | u32, OpGroupNonUniformIAdd, exclusive},

    {Opcode::AtomicLoad, words, OpAtomicLoad},
    {Opcode::AtomicStore, words, OpAtomicStore},
    {Opcode::AtomicExchange, words, OpAtomicExchange},
    {Opcode::AtomicCompareExchange, words, OpAtomicCompareExchange},
    {Opcode::AtomicAdd, words, OpAtomicIAdd},
    {Opcode::AtomicAdd, bit(DType::F32) | bit(DType::F64), OpAtomicFAddEXT},
    {Opcode::AtomicMin, signed_words, OpAtomicSMin},
    {Opcode::AtomicMin, unsigned_words, OpAtomicUMin},
    {Opcode::AtomicMax, signed_words, OpAtomicSMax},
    {Opcode::AtomicMax, unsigned_words, OpAtomicUMax},
    {Opcode::AtomicAnd, words, OpAtomicAnd},
    {Opcode::AtomicOr, words, OpAtomicOr},
    {Opcode::AtomicXor, words, OpAtomicXor},
};

bool is_native_cast(Type from, Type to, const Capabilities& capabilities) {
  const auto is_in = [](Type type, std::uint32_t set) { return (bit(type.dtype()) & set) != 0; };
  if (from.dtype() == to.dtype() || (from.is(Bits) && to.is(Bits))) return true;
  if (from.dtype() == DType::F16 || to.dtype() == DType::F16) {
    return capabilities.computes_f16() && (is_in(from, f32) || is_in(to, f32));
  }
  return is_in(from, boolean | words | f32_up) && is_in(to, boolean | words | f32_up);
}

bool is_native_atomic(const Op& op, const Capabilities& capabilities) {
  const Type type = op.type_parameter();
  if (type.is_vector() || !find_instruction(op, capabilities)) return false;
  if (!type.is_float()) return true;
  // An atomic sum may flush subnormals where other sums keep them.
  const bool may_flush = type == DType::F64 || (op.flags & InDomain) != 0 || !capabilities.arithmetic.f32.subnormals;
  return capabilities.atomic_add.contains(type.dtype()) && may_flush;
}

}  // namespace

const Instruction* find_instruction(const Op& op, const Capabilities& capabilities) {
  const DType type = op.type_parameter().dtype();
  if (type == DType::F16 && !capabilities.computes_f16() && op.code != Opcode::Select) return nullptr;
  for (const Instruction& row : instructions) {
    if (row.code == op.code && (row.types & bit(type)) != 0 && (op.flags & row.flags) == row.flags) return &row;
  }
  return nullptr;
}

bool is_native(const Op& op, const Capabilities& capabilities) {
  if (!passes::is_exact(op, capabilities.arithmetic)) return false;
  if (op.has(Access) && (op.info().effects & Orders) != 0) return is_native_atomic(op, capabilities);
  const auto is_linear = [&] { return static_cast<Axis>(op.attributes[0]) == Axis::Linear; };
  switch (op.code) {
  case Opcode::Cast: return is_native_cast(op.operands[0]->type, op.result()->type, capabilities);
  case Opcode::Div:
  case Opcode::Rem:
    // The expansion multiplies instead of dividing by a constant.
    return find_instruction(op, capabilities) && !(op.result()->type.is_integer() && op.operands[1]->is_constant());
  case Opcode::UnitPos: return is_linear();
  case Opcode::CubePos:
  case Opcode::CubeCount: return !is_linear();
  case Opcode::InlinePtx:
  case Opcode::AbsolutePos:
  case Opcode::LanePos:
  case Opcode::PlanePos:
  case Opcode::Print:
  case Opcode::Assert: return false;
  default: return !op.has(Each | Derived) || find_instruction(op, capabilities);
  }
}

}  // namespace cubist::targets::spirv
