#include "targets/llvm/arithmetic.hpp"

#include <cmath>

#include "ir/evaluate.hpp"
#include "passes/math/math.hpp"

namespace cubist::targets::llvm {
namespace {

using ir::Opcode;

/// Whether LLVM computes in this type; it holds the others only as bits.
bool is_computable(ir::Type type) { return type.is(ir::Bits) || type_of(type).is_float(); }

std::uint64_t sign_bit(unsigned bits) { return std::uint64_t{1} << (bits - 1); }

Reg floating(Type type, double value) {
  return constant(type, ir::encode_float(type.bits == 32 ? DType::F32 : DType::F64, value));
}

Reg bits_of(Writer& out, const Reg& a) { return out.bitcast(a, Type::integer(a.type.bits, a.type.count)); }

/// What x86's own instruction gives: `b` for a tie or a NaN.
Reg pick(Writer& out, bool is_min, const Reg& a, const Reg& b) {
  return out.select(out.compare(is_min ? "olt" : "ogt", a, b), a, b);
}

bool is_minimum(Opcode code) { return code == Opcode::Min || code == Opcode::MinNan; }
bool keeps_nan(Opcode code) { return code == Opcode::MinNan || code == Opcode::MaxNan; }

/// The bits of both orders' picks together are a NaN's if either operand is one, and -0's for a tie of zeros. A maximum
/// negates its operands and result, which cancels out along a chain of them.
Reg extreme_or_nan(Writer& out, bool is_min, const Reg& a, const Reg& b) {
  const auto signed_as_wanted = [&](const Reg& bits) {
    return out.bitcast(is_min ? bits : out.binary("xor", bits, sign_bit(a.type.bits)), a.type);
  };
  const Reg first = signed_as_wanted(bits_of(out, a));
  const Reg second = signed_as_wanted(bits_of(out, b));
  const Reg one_way = bits_of(out, pick(out, true, first, second));
  return signed_as_wanted(out.binary("or", one_way, bits_of(out, pick(out, true, second, first))));
}

Reg float_extreme(Writer& out, Opcode code, const Reg& a, const Reg& b) {
  if (keeps_nan(code)) return extreme_or_nan(out, is_minimum(code), a, b);
  const Reg picked = pick(out, is_minimum(code), a, b);
  const Reg unequal = out.select(out.compare("uno", b, b), a, picked);
  const Reg a_bits = bits_of(out, a);
  const Reg tie = out.bitcast(out.binary(is_minimum(code) ? "or" : "and", a_bits, bits_of(out, b)), a.type);
  return out.select(out.compare("oeq", a, b), tie, unequal);
}

/// A constant operand, or fast math, leaves nothing to do about NaNs and zeros.
Reg float_extreme(Writer& out, const ir::Op& op, std::span<const Reg> operands) {
  const bool is_min = is_minimum(op.code);
  constexpr unsigned relaxed = ir::NoNan | ir::NoSignedZero;
  if ((op.flags & relaxed) == relaxed) return pick(out, is_min, operands[0], operands[1]);
  for (const unsigned side : {0U, 1U}) {
    const ir::Value& bound = *op.operands[side];
    if (!bound.is_constant()) continue;
    const double value = ir::decode_float(bound.type.dtype(), bound.bits);
    const unsigned on_tie = keeps_nan(op.code) ? 1 - side : side;
    const bool wins_ties = std::signbit(value) == is_min;
    if (std::isnan(value) || (value == 0 && wins_ties != (on_tie == side))) continue;
    return pick(out, is_min, operands[1 - on_tie], operands[on_tie]);
  }
  return float_extreme(out, op.code, operands[0], operands[1]);
}

Reg divide(Writer& out, const ir::Op& op, const Reg& a, const Reg& b) {
  const bool is_signed = op.result()->type.is_signed();
  const std::string instruction = text_of(is_signed ? "s" : "u", op.code == Opcode::Div ? "div" : "rem");
  const unsigned bits = a.type.bits;
  const ir::Value& divisor = *op.operands[1];
  if (divisor.is_constant() && divisor.bits != 0 && divisor.bits != ir::low_mask(bits)) {
    return out.binary(instruction, a, b);
  }
  // Dividing by 1 gives just what the special cases ask for.
  Reg special = out.compare("eq", b, 0);
  if (is_signed) {
    const Reg least = out.compare("eq", a, sign_bit(bits));
    special = out.binary("or", special, out.binary("and", least, out.compare("eq", b, ir::low_mask(bits))));
  }
  const Reg safe = out.select(special, constant(b.type, 1), b);
  if (a.type.count == 1 || bits == 64) return out.binary(instruction, a, safe);

  // x86 has no vector integer division. A float quotient with this many spare bits truncates to the exact one.
  const Type real = Type::floating(bits == 32 ? 64 : 32, a.type.count);
  const std::string_view to_real = is_signed ? "sitofp" : "uitofp";
  const Reg dividend = out.cast(to_real, a, real);
  const Reg ratio = out.binary("fdiv", dividend, out.cast(to_real, safe, real));
  const Reg quotient = out.cast(is_signed ? "fptosi" : "fptoui", ratio, a.type);
  return op.code == Opcode::Div ? quotient : out.binary("sub", a, out.binary("mul", quotient, safe));
}

Reg multiply_high(Writer& out, bool is_signed, const Reg& a, const Reg& b) {
  const unsigned bits = a.type.bits;
  const Reg wide = out.resize(a, 2 * bits, is_signed);
  const Reg product = out.binary("mul", wide, out.resize(b, 2 * bits, is_signed));
  return out.resize(out.binary("lshr", product, bits), bits);
}

Reg float_to_integer(Writer& out, const Reg& a, Type to, bool is_signed) {
  const unsigned magnitude_bits = to.bits - (is_signed ? 1 : 0);
  const double limit = std::ldexp(1.0, static_cast<int>(magnitude_bits));
  const Reg raised = pick(out, false, a, floating(a.type, is_signed ? -limit : 0));
  const Type converted = Type::integer(std::max(to.bits, 32U), to.count);
  Reg result = out.cast(is_signed || to.bits < 32 ? "fptosi" : "fptoui", raised, converted);
  const Reg too_large = out.compare("oge", a, floating(a.type, limit));
  result = out.select(too_large, constant(converted, ir::low_mask(magnitude_bits)), result);
  if (is_signed) result = out.select(out.compare("uno", a, a), constant(converted, 0), result);
  return out.resize(result, to.bits);
}

Reg convert(Writer& out, ir::Type from, ir::Type to, const Reg& a) {
  const Type type = type_of(to).with_count(a.type.count);
  const Type half = Type::floating(16, a.type.count);
  if (from.dtype() == to.dtype()) return a;
  if (from.dtype() == DType::F16) return out.cast("fpext", out.bitcast(a, half), type);
  if (to.dtype() == DType::F16) return out.bitcast(out.cast("fptrunc", a, half), type);
  if (to.is_bool()) return out.compare(a.type.is_float() ? "une" : "ne", a, 0);
  if (!a.type.is_float()) {
    if (!type.is_float()) return out.resize(a, type.bits, from.is_signed());
    return out.cast(from.is_signed() ? "sitofp" : "uitofp", a, type);
  }
  if (type.is_float()) return out.cast(type.bits > a.type.bits ? "fpext" : "fptrunc", a, type);
  return float_to_integer(out, a, type, to.is_signed());
}

/// The hardware's estimate, which takes one register at a time, refined to about 23 bits.
Reg approximate_rsqrt(Writer& out, Isa isa, const Reg& x) {
  const bool has_14_bits = isa == Isa::Avx512 && x.type.count > 8;
  const Type part = x.type.with_count(has_14_bits ? 16 : 8);
  std::vector<Reg> estimates;
  for (unsigned first = 0; first < x.type.count; first += part.count) {
    const Reg piece = out.shuffle(x, part.count, [&](unsigned i) { return std::min(first + i, x.type.count - 1); });
    estimates.push_back(has_14_bits ? out.call(part, "llvm.x86.avx512.rsqrt14.ps.512",
                                               {piece, piece, constant(Type::integer(16), 0xffff)})
                                    : out.call(part, "llvm.x86.avx.rsqrt.ps.256", {piece}));
  }
  const Reg y = out.shuffle(out.concat(estimates), x.type.count, [](unsigned i) { return i; });
  const Reg root = out.binary("fmul", x, y);
  const Reg error = out.intrinsic("fma", {out.instruction(x.type, "fneg ", root), y, floating(x.type, 1)});
  // 1 / sqrt(1 - e) is 1 + e / 2 + 3 e^2 / 8 + ...
  const Reg half = floating(x.type, 0.5);
  const Reg factor = has_14_bits ? half : out.intrinsic("fma", {error, floating(x.type, 0.375), half});
  return out.intrinsic("fma", {out.binary("fmul", y, factor), error, y});
}

std::string_view predicate(Opcode code, ir::Type type) {
  const bool is_float = type.is_float();
  switch (code) {
  case Opcode::Equal: return is_float ? "oeq" : "eq";
  case Opcode::NotEqual: return is_float ? "une" : "ne";
  case Opcode::Less: return is_float ? "olt" : type.is_signed() ? "slt" : "ult";
  default: return is_float ? "ole" : type.is_signed() ? "sle" : "ule";
  }
}

bool has_cast(ir::Type from, ir::Type to, Isa isa) {
  if (from == to || (is_computable(from) && is_computable(to))) return true;
  const auto is_pair = [](ir::Type half, ir::Type single) {
    return half.dtype() == DType::F16 && type_of(single).scalar() == Type::floating(32);
  };
  return isa >= Isa::Avx2 && (is_pair(from, to) || is_pair(to, from));
}

}  // namespace

bool has_arithmetic(const ir::Op& op, Isa isa) {
  switch (op.code) {
  case Opcode::Select: return true;
  case Opcode::Cast: return has_cast(op.operands[0]->type, op.result()->type, isa);
  case Opcode::Rsqrt: return isa >= Isa::Avx2 && passes::is_hardware_approximation(op);
  case Opcode::Dp4a: return false;
  default: return !op.has(ir::Derived) && is_computable(op.operands[0]->type);
  }
}

Reg combine(Writer& out, Opcode code, ir::Type type, const Reg& a, const Reg& b) {
  const std::string_view name = ir::info(code).name;
  if (code != Opcode::Min && code != Opcode::Max) return out.binary(text_of(type.is_float() ? "f" : "", name), a, b);
  if (type.is_float()) return float_extreme(out, code, a, b);
  return out.intrinsic(text_of(type.is_signed() ? "s" : "u", name), {a, b});
}

std::uint64_t identity(Opcode code, ir::Type type) {
  if (type.is_float()) {
    return ir::encode_float(type.dtype(), code == Opcode::Add ? -0.0 : code == Opcode::Mul ? 1.0 : std::nan(""));
  }
  const unsigned bits = type.scalar_bits();
  switch (code) {
  case Opcode::Mul: return 1;
  case Opcode::And: return ir::low_mask(bits);
  case Opcode::Min: return ir::low_mask(type.is_signed() ? bits - 1 : bits);
  case Opcode::Max: return type.is_signed() ? sign_bit(bits) : 0;
  default: return 0;
  }
}

Reg arithmetic(Writer& out, Isa isa, const ir::Op& op, std::span<const Reg> operands) {
  const ir::Type type = op.operands.back()->type;
  const Reg& a = operands.front();
  const Reg& b = operands.back();
  const std::string_view sign = type.is_signed() ? "s" : "u";
  const auto shift = [&](std::string_view name) { return out.binary(name, a, out.binary("and", b, a.type.bits - 1)); };
  switch (op.code) {
  case Opcode::MinNan:
  case Opcode::MaxNan:
  case Opcode::Min:
  case Opcode::Max: return type.is_float() ? float_extreme(out, op, operands) : combine(out, op.code, type, a, b);
  case Opcode::Add:
  case Opcode::Sub:
  case Opcode::Mul:
  case Opcode::And:
  case Opcode::Or:
  case Opcode::Xor: return combine(out, op.code, type, a, b);
  case Opcode::Div:
  case Opcode::Rem: return type.is_float() ? out.binary("fdiv", a, b) : divide(out, op, a, b);
  case Opcode::Neg:
    return type.is_float() ? out.instruction(a.type, "fneg ", a) : out.binary("sub", constant(a.type, 0), a);
  case Opcode::Abs:
    if (type.is_float()) return out.intrinsic("fabs", {a});
    return type.is_signed() ? out.intrinsic("abs", {a, constant(i1, 0)}) : a;
  case Opcode::MulHi: return multiply_high(out, type.is_signed(), a, b);
  case Opcode::SaturatingAdd: return out.intrinsic(text_of(sign, "add.sat"), operands);
  case Opcode::SaturatingSub: return out.intrinsic(text_of(sign, "sub.sat"), operands);
  case Opcode::Not: return out.invert(a);
  case Opcode::ShiftLeft: return shift("shl");
  case Opcode::ShiftRight: return shift(type.is_signed() ? "ashr" : "lshr");
  case Opcode::CountOnes: return out.resize(out.intrinsic("ctpop", {a}), 32);
  case Opcode::LeadingZeros: return out.resize(out.intrinsic("ctlz", {a, constant(i1, 0)}), 32);
  case Opcode::TrailingZeros: return out.resize(out.intrinsic("cttz", {a, constant(i1, 0)}), 32);
  case Opcode::ReverseBits: return out.intrinsic("bitreverse", operands);
  case Opcode::Rsqrt: return approximate_rsqrt(out, isa, a);
  case Opcode::Round: return out.intrinsic("rint", operands);
  case Opcode::Fma:
  case Opcode::Floor:
  case Opcode::Ceil:
  case Opcode::Trunc:
  case Opcode::CopySign:
  case Opcode::Sqrt: return out.intrinsic(op.info().name, operands);
  case Opcode::Equal:
  case Opcode::NotEqual:
  case Opcode::Less:
  case Opcode::LessEqual: return out.compare(predicate(op.code, type), a, b);
  case Opcode::Cast: return convert(out, type, op.result()->type, a);
  default: throw InternalError(text_of("the llvm target has no instruction for ", op.info().name));
  }
}

}  // namespace cubist::targets::llvm
