#include "targets/ptx/features.hpp"

#include <algorithm>

#include "passes/vectors/vectors.hpp"

namespace cubist::targets::ptx {

using namespace ir;

namespace {

constexpr std::uint32_t bit(DType type) { return 1U << static_cast<unsigned>(type); }

constexpr std::uint32_t i32 = bit(DType::I32);
constexpr std::uint32_t int32 = i32 | bit(DType::U32);
constexpr std::uint32_t int32_up = int32 | bit(DType::I64) | bit(DType::U64);
constexpr std::uint32_t int16_up = int32_up | bit(DType::I16) | bit(DType::U16);
// An 8-bit value lies in a 16-bit register, so only ops whose low bits ignore the high ones take it.
constexpr std::uint32_t int8_up = int16_up | bit(DType::I8) | bit(DType::U8);
constexpr std::uint32_t signed16_up = bit(DType::I16) | i32 | bit(DType::I64);
constexpr std::uint32_t boolean = bit(DType::Bool);
constexpr std::uint32_t f16 = bit(DType::F16);
constexpr std::uint32_t bf16 = bit(DType::BF16);
constexpr std::uint32_t f32 = bit(DType::F32) | bit(DType::Flex32);
constexpr std::uint32_t f32_up = f32 | bit(DType::F64);
constexpr std::uint32_t ieee = f16 | f32_up;

using enum Instruction::Suffix;

/// The first row that fits an op is used. A rounding mode is always written, which stops ptxas from fusing.
constexpr Instruction instructions[] = {
    {Opcode::Add, int8_up, "add"},
    {Opcode::Add, ieee, "add.rn"},
    {Opcode::Add, bf16, "add.rn", Typed, 90},
    {Opcode::Sub, int8_up, "sub"},
    {Opcode::Sub, ieee, "sub.rn"},
    {Opcode::Sub, bf16, "sub.rn", Typed, 90},
    {Opcode::Mul, int8_up, "mul.lo"},
    {Opcode::Mul, ieee, "mul.rn"},
    {Opcode::Mul, bf16, "mul.rn", Typed, 90},
    {Opcode::Fma, ieee, "fma.rn"},
    {Opcode::Fma, bf16, "fma.rn", Typed, 80},
    {Opcode::Div, int32_up, "div", Typed, 70, InDomain},
    {Opcode::Div, f32, "div.approx.ftz", Typed, 70, Approximate},
    {Opcode::Div, f32_up, "div.rn"},
    {Opcode::Rem, int32_up, "rem", Typed, 70, InDomain},
    {Opcode::Neg, int8_up, "neg", AsSigned},
    {Opcode::Neg, ieee, "neg"},
    {Opcode::Neg, bf16, "neg", Typed, 80},
    {Opcode::Abs, signed16_up | ieee, "abs"},
    {Opcode::Abs, bf16, "abs", Typed, 80},
    {Opcode::Abs, bit(DType::U8) | (int16_up & ~signed16_up), "mov", AsBits},
    {Opcode::Min, int16_up | f32_up, "min"},
    {Opcode::Min, f16 | bf16, "min", Typed, 80},
    {Opcode::Max, int16_up | f32_up, "max"},
    {Opcode::Max, f16 | bf16, "max", Typed, 80},
    {Opcode::MinNan, f16 | bf16 | f32, "min.NaN", Typed, 80},
    {Opcode::MaxNan, f16 | bf16 | f32, "max.NaN", Typed, 80},

    {Opcode::Equal, int16_up | ieee, "setp.eq"},
    {Opcode::Equal, bf16, "setp.eq", Typed, 90},
    {Opcode::NotEqual, boolean, "xor"},
    {Opcode::NotEqual, int16_up, "setp.ne"},
    {Opcode::NotEqual, ieee, "setp.neu"},
    {Opcode::NotEqual, bf16, "setp.neu", Typed, 90},
    {Opcode::Less, int16_up | ieee, "setp.lt"},
    {Opcode::Less, bf16, "setp.lt", Typed, 90},
    {Opcode::LessEqual, int16_up | ieee, "setp.le"},
    {Opcode::LessEqual, bf16, "setp.le", Typed, 90},

    {Opcode::And, int8_up | boolean, "and", AsBits},
    {Opcode::Or, int8_up | boolean, "or", AsBits},
    {Opcode::Xor, int8_up | boolean, "xor", AsBits},
    {Opcode::Not, int8_up | boolean, "not", AsBits},
    {Opcode::ShiftLeft, int16_up, "shl", AsBits},
    {Opcode::ShiftRight, int16_up, "shr"},
    {Opcode::MulHi, int16_up, "mul.hi"},
    {Opcode::SaturatingAdd, i32, "add.sat"},
    {Opcode::SaturatingSub, i32, "sub.sat"},
    {Opcode::CountOnes, int32_up, "popc", AsBits},
    {Opcode::LeadingZeros, int32_up, "clz", AsBits},
    {Opcode::ReverseBits, int32_up, "brev", AsBits},
    {Opcode::Dp4a, i32, "dp4a.s32"},

    {Opcode::Round, f32, "cvt.rni.f32"},
    {Opcode::Round, f32_up, "cvt.rni.f64"},
    {Opcode::Floor, f32, "cvt.rmi.f32"},
    {Opcode::Floor, f32_up, "cvt.rmi.f64"},
    {Opcode::Ceil, f32, "cvt.rpi.f32"},
    {Opcode::Ceil, f32_up, "cvt.rpi.f64"},
    {Opcode::Trunc, f32, "cvt.rzi.f32"},
    {Opcode::Trunc, f32_up, "cvt.rzi.f64"},
    {Opcode::CopySign, f32_up, "copysign"},
    {Opcode::Sqrt, f32, "sqrt.approx.ftz", Typed, 70, Approximate},
    {Opcode::Sqrt, f32_up, "sqrt.rn"},

    {Opcode::Rsqrt, f32, "rsqrt.approx.ftz", Typed, 70, Approximate},
    {Opcode::Exp2, f32, "ex2.approx.ftz", Typed, 70, Approximate},
    {Opcode::Log2, f32, "lg2.approx.ftz", Typed, 70, Approximate},
    {Opcode::Sin, f32, "sin.approx.ftz", Typed, 70, Approximate},
    {Opcode::Cos, f32, "cos.approx.ftz", Typed, 70, Approximate},
    {Opcode::Tanh, f32, "tanh.approx", Typed, 75, Approximate},

    {Opcode::PlaneSum, int32, "redux.sync.add", Typed, 80},
    {Opcode::PlaneMin, int32, "redux.sync.min", Typed, 80},
    {Opcode::PlaneMax, int32, "redux.sync.max", Typed, 80},
};

/// Whether the hardware rounds this conversion once, as the evaluator does.
bool is_native_cast(Type from, Type to, unsigned number) {
  const auto is_plain = [](Type type) { return type.is(Bits) || (ieee & bit(type.dtype())) != 0; };
  if (from.dtype() == to.dtype() || (is_plain(from) && is_plain(to))) return true;
  if (from.dtype() == DType::BF16) return is_f32(to);
  if (to.dtype() == DType::BF16) return from.is_bool() || (is_f32(from) && number >= 80);
  const Type other = is_fp8(from) ? to : from;
  return (is_fp8(from) || is_fp8(to)) && (is_f32(other) || other.dtype() == DType::F16) && number >= 89;
}

unsigned cast_width(Type from, Type to, unsigned number) {
  if (is_fp8(from) != is_fp8(to)) return 2;
  return is_f32(from) && is_half(to) && number >= 80 ? 2 : 1;
}

bool is_native_update(const Op& op, unsigned number) {
  const Type type = op.type_parameter();
  if (op.code == Opcode::AtomicCompareExchange) return type.scalar_bits() >= 16;
  if (op.code != Opcode::AtomicAdd || !type.is_float()) {
    return type.scalar_bits() >= 32 && (type.is_integer() || op.code == Opcode::AtomicExchange);
  }
  // In global memory the hardware flushes subnormals. The expansion gives InDomain to a sum where that cannot matter.
  if (is_f32(type)) return op.memory()->type.space() != Space::Global || (op.flags & InDomain) != 0;
  return type.dtype() != DType::BF16 || number >= 90;
}

unsigned atomic_add_width(const Op& op, unsigned number) {
  const Type type = op.type_parameter().scalar();
  if (number >= 90 && op.memory()->type.space() == Space::Global && (is_f32(type) || is_half(type))) {
    return static_cast<unsigned>(passes::max_access_bytes / type.size());
  }
  return is_half(type) ? 2 : 1;
}

}  // namespace

const Instruction* find_instruction(const Op& op, Architecture architecture) {
  if (op.operands.empty()) return nullptr;
  const std::uint32_t type = bit(op.operands[0]->type.dtype());
  for (const Instruction& row : instructions) {
    if (row.code == op.code && (row.types & type) != 0 && architecture.number >= row.since &&
        (op.flags & row.flags) == row.flags) {
      return &row;
    }
  }
  return nullptr;
}

bool is_native(const Op& op, Architecture architecture) {
  if (op.info().effects == Updates) return is_native_update(op, architecture.number);
  switch (op.code) {
  case Opcode::Cast: return is_native_cast(op.operands[0]->type, op.result()->type, architecture.number);
  case Opcode::Equal: return op.operands[0]->type.is_bool() || find_instruction(op, architecture);
  case Opcode::Div:
  case Opcode::Rem:
    // The expansion multiplies instead of dividing by a constant.
    return find_instruction(op, architecture) && !(op.result()->type.is_integer() && op.operands[1]->is_constant());
  case Opcode::UnitPos:
  case Opcode::CubePos:
  case Opcode::CubeCount: return static_cast<Axis>(op.attributes[0]) != Axis::Linear;
  case Opcode::AbsolutePos:
  case Opcode::PlanePos: return false;
  case Opcode::Select:
  case Opcode::PlaneAll:
  case Opcode::PlaneAny:
  case Opcode::PlaneBroadcast:
  case Opcode::PlaneShuffle:
  case Opcode::PlaneShuffleXor:
  case Opcode::PlaneShuffleUp:
  case Opcode::PlaneShuffleDown: return true;
  case Opcode::PlaneElect:
  case Opcode::Print:
  case Opcode::Assert: return false;
  default: return !op.has(Each | Derived) || find_instruction(op, architecture);
  }
}

unsigned pack_width(const Op& op, Architecture architecture) {
  const Type type = op.type_parameter();
  if (op.code == Opcode::Cast) return cast_width(type, op.result()->type, architecture.number);
  if (op.has(Access)) return op.code == Opcode::AtomicAdd ? atomic_add_width(op, architecture.number) : 1;
  // A shuffle moves a word, whatever is in it.
  if ((op.info().effects & Convergent) != 0) {
    return type.is_bool() ? 1 : std::max(4 / static_cast<unsigned>(type.scalar().size()), 1U);
  }
  return is_half(type) ? 2 : 1;
}

}  // namespace cubist::targets::ptx
