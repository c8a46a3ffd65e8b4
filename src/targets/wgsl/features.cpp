#include "targets/wgsl/features.hpp"

#include "passes/narrow/parts.hpp"

namespace cubist::targets::wgsl {

using namespace ir;
using namespace source::types;

namespace {

constexpr Set integers = int32 | int64;
constexpr Set floats = f32 | f64;
constexpr Set numbers = integers | floats;
constexpr Set words = int32 | f32;

/// Float `min`, `max`, `neg` and `abs` are left out, since WGSL lets them do anything with a NaN or a zero's sign.
constexpr source::Spelling spellings[] = {
    {Opcode::Add, numbers, "$0 + $1"},
    {Opcode::Sub, numbers, "$0 - $1"},
    {Opcode::Mul, numbers, "$0 * $1"},
    {Opcode::Div, numbers, "$0 / $1"},
    {Opcode::Rem, integers, "$0 % $1"},
    {Opcode::Neg, i32 | i64, "-$0"},
    {Opcode::Abs, i32, "abs($0)"},
    {Opcode::Min, integers, "min($0, $1)"},
    {Opcode::Max, integers, "max($0, $1)"},
    {Opcode::Neg, floats, "-$0", FastMath},
    {Opcode::Abs, floats, "abs($0)", FastMath},
    {Opcode::Min, floats, "min($0, $1)", FastMath},
    {Opcode::Max, floats, "max($0, $1)", FastMath},

    {Opcode::And, integers | boolean, "$0 & $1"},
    {Opcode::Or, integers | boolean, "$0 | $1"},
    {Opcode::Xor, integers, "$0 ^ $1"},
    {Opcode::Xor, boolean, "$0 != $1"},
    {Opcode::Not, integers, "~$0"},
    {Opcode::Not, boolean, "!$0"},
    {Opcode::ShiftLeft, integers, "$0 << ", InDomain},
    {Opcode::ShiftRight, integers, "$0 >> ", InDomain},
    {Opcode::CountOnes, int32, "countOneBits($U($0))"},
    {Opcode::LeadingZeros, int32, "countLeadingZeros($U($0))"},
    {Opcode::TrailingZeros, int32, "countTrailingZeros($U($0))"},
    {Opcode::ReverseBits, int32, "reverseBits($0)"},

    {Opcode::Fma, floats, "fma($0, $1, $2)"},
    {Opcode::Sqrt, floats, "sqrt($0)"},
    {Opcode::Round, floats, "round($0)"},
    {Opcode::Floor, floats, "floor($0)"},
    {Opcode::Ceil, floats, "ceil($0)"},
    {Opcode::Trunc, floats, "trunc($0)"},
    {Opcode::Rsqrt, f32, "inverseSqrt($0)", Approximate},
    {Opcode::Exp2, f32, "exp2($0)", Approximate},
    {Opcode::Log2, f32, "log2($0)", Approximate},
    {Opcode::Sin, f32, "sin($0)", Approximate},
    {Opcode::Cos, f32, "cos($0)", Approximate},

    {Opcode::Equal, numbers | boolean, "$0 == $1"},
    {Opcode::NotEqual, integers | boolean, "$0 != $1"},
    // wgpu's `!=` is false for a NaN.
    {Opcode::NotEqual, floats, "!($0 == $1)"},
    {Opcode::Less, numbers, "$0 < $1"},
    {Opcode::LessEqual, numbers, "$0 <= $1"},
    {Opcode::Select, any, "select($2, $1, $0)"},
    {Opcode::Cast, numbers | boolean, "$R($0)", 0, numbers | boolean},
    {Opcode::Reinterpret, any, "bitcast<$R>($0)"},
    {Opcode::Splat, any, "$R($0)"},

    {Opcode::SyncCube, any, "workgroupBarrier()"},
    {Opcode::SyncPlane, any, "subgroupBarrier()"},
    // A plane is a subgroup, or an aligned part of one.
    {Opcode::PlaneBallot, any,
     "vec4((subgroupBallot($0)[plane_start / 32] >> (plane_start % 32)) & plane_lanes, 0, 0, 0)"},
    {Opcode::PlaneShuffle, words, "subgroupShuffle($0, plane_start + $1 % plane_size)"},
    {Opcode::PlaneShuffleXor, words, "subgroupShuffleXor($0, $1 % plane_size)"},
};

bool is_native_atomic(const Op& op) { return op.type_parameter() == DType::I32 || op.type_parameter() == DType::U32; }

/// `widen_narrow_values` takes those between a small integer and a word.
bool is_native_cast(const Op& op) {
  const Type from = op.operands[0]->type;
  const Type to = op.result()->type;
  const auto narrows = [](Type wide, Type small) {
    return wide.is_integer() && wide.scalar_bits() == 32 && passes::narrow::is_small_integer(small);
  };
  return narrows(from, to) || narrows(to, from) || find_spelling(op);
}

}  // namespace

const source::Spelling* find_spelling(const Op& op) { return source::find_spelling(spellings, op); }

bool is_native(const Op& op) {
  if (op.has(Access)) return (op.effects() & Orders) == 0 || is_native_atomic(op);
  switch (op.code) {
  case Opcode::Cast: return is_native_cast(op);
  case Opcode::Div:
  case Opcode::Rem: {
    // WGSL's rules for dividing integers are the IR's, but a constant 0 is an error. Drivers multiply for the other
    // constants, at 32 bits.
    const Value& divisor = *op.operands[1];
    const bool expands =
        divisor.type.is_integer() && divisor.is_constant() && (divisor.bits == 0 || divisor.type.scalar_bits() > 32);
    return !expands && find_spelling(op);
  }
  // A workgroup is always a row, since WebGPU does not say which units of any other shape form a subgroup.
  case Opcode::UnitPos: return static_cast<Axis>(op.attributes[0]) == Axis::Linear;
  case Opcode::CubePos:
  case Opcode::CubeCount: return static_cast<Axis>(op.attributes[0]) != Axis::Linear;
  case Opcode::AbsolutePos:
  case Opcode::LanePos:
  case Opcode::PlanePos:
  case Opcode::PlaneElect:
  case Opcode::Insert:
  case Opcode::Fence:
  case Opcode::Print:
  case Opcode::Assert:
  case Opcode::InlinePtx: return false;
  default: return !op.has(Each | Derived) || find_spelling(op);
  }
}

bool is_storable(Type element, Space space) {
  // A table's floats could not all be written as literals.
  const Set allowed = space == Space::Constant ? u32 : numbers;
  return (of(element.dtype()) & allowed) != 0 && element.width() <= 4;
}

}  // namespace cubist::targets::wgsl
