// The evaluator gives the expected results of the basic ops. Derived ops, which the library defines by expanding them,
// are held to the C++ standard library in long double.
#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>

#include "conformance/probes.hpp"
#include "conformance/samples.hpp"
#include "ir/evaluate.hpp"

namespace cubist::test {
namespace {

using namespace ir;
using Wide = long double;
using WideComplex = std::complex<Wide>;

using MathReference = Wide (*)(Wide, Wide);

MathReference math_reference(Opcode code) {
#define CUBIST_REFERENCE(op, formula) \
  case Opcode::op: return [](Wide x, [[maybe_unused]] Wide y) -> Wide { return formula; };
  switch (code) {
    CUBIST_REFERENCE(Degrees, x * 180 / std::numbers::pi_v<Wide>)
    CUBIST_REFERENCE(Radians, x * std::numbers::pi_v<Wide> / 180)
    CUBIST_REFERENCE(Rsqrt, 1 / std::sqrt(x))
    CUBIST_REFERENCE(Fmod, std::fmod(x, y))
    CUBIST_REFERENCE(Exp, std::exp(x))
    CUBIST_REFERENCE(Exp2, std::exp2(x))
    CUBIST_REFERENCE(Expm1, std::expm1(x))
    CUBIST_REFERENCE(Log, std::log(x))
    CUBIST_REFERENCE(Log2, std::log2(x))
    CUBIST_REFERENCE(Log1p, std::log1p(x))
    CUBIST_REFERENCE(Pow, std::pow(x, y))
    CUBIST_REFERENCE(Powi, std::pow(x, y))
    CUBIST_REFERENCE(Sin, std::sin(x))
    CUBIST_REFERENCE(Cos, std::cos(x))
    CUBIST_REFERENCE(Tan, std::tan(x))
    CUBIST_REFERENCE(Asin, std::asin(x))
    CUBIST_REFERENCE(Acos, std::acos(x))
    CUBIST_REFERENCE(Atan, std::atan(x))
    CUBIST_REFERENCE(Atan2, std::atan2(x, y))
    CUBIST_REFERENCE(Sinh, std::sinh(x))
    CUBIST_REFERENCE(Cosh, std::cosh(x))
    CUBIST_REFERENCE(Tanh, std::tanh(x))
    CUBIST_REFERENCE(Asinh, std::asinh(x))
    CUBIST_REFERENCE(Acosh, std::acosh(x))
    CUBIST_REFERENCE(Atanh, std::atanh(x))
    CUBIST_REFERENCE(Hypot, std::hypot(x, y))
    CUBIST_REFERENCE(Rhypot, 1 / std::hypot(x, y))
    CUBIST_REFERENCE(Erf, std::erf(x))
  default: return nullptr;
  }
#undef CUBIST_REFERENCE
}

Tolerance math_tolerance(Opcode code, Type type) {
  if (code == Opcode::Fmod) return {};
  return {type.scalar().size() / 2};
}

std::uint64_t floored_modulo(DType type, std::uint64_t a, std::uint64_t b) {
  if (Type(type).is_float()) {
    const std::uint64_t whole = evaluate(Opcode::Floor, type, type, {combine(Opcode::Div, type, a, b)});
    return combine(Opcode::Sub, type, a, combine(Opcode::Mul, type, b, whole));
  }
  if (b == 0) return 0;
  if (!Type(type).is_signed()) return a % b;
  const unsigned bits = Type(type).scalar_bits();
  __extension__ const __int128 divisor = sign_extend(b, bits);
  return static_cast<std::uint64_t>((sign_extend(a, bits) % divisor + divisor) % divisor) & low_mask(bits);
}

using ExactReference = std::uint64_t (*)(DType, const ScalarOperands&);

ExactReference exact_reference(Opcode code) {
  using Result = std::uint64_t;
  using In = const ScalarOperands&;
  switch (code) {
  case Opcode::Clamp:
    return [](DType type, In x) {
      const bool keeps_nan = Type(type).is_float();
      const Result below = combine(keeps_nan ? Opcode::MinNan : Opcode::Min, type, x[0], x[2]);
      return combine(keeps_nan ? Opcode::MaxNan : Opcode::Max, type, below, x[1]);
    };
  case Opcode::ClampNumber:
    return [](DType type, In x) { return combine(Opcode::Max, type, combine(Opcode::Min, type, x[0], x[2]), x[1]); };
  case Opcode::ModFloor: return [](DType type, In x) { return floored_modulo(type, x[0], x[1]); };
  case Opcode::FindFirstSet: return [](DType, In x) -> Result { return x[0] == 0 ? 0 : std::countr_zero(x[0]) + 1; };
  case Opcode::Recip: return [](DType type, In x) { return encode_float(type, 1 / decode_float(type, x[0])); };
  case Opcode::IsNan: return [](DType type, In x) -> Result { return std::isnan(decode_float(type, x[0])); };
  case Opcode::IsInf: return [](DType type, In x) -> Result { return std::isinf(decode_float(type, x[0])); };
  default: return nullptr;
  }
}

std::uint64_t expected_real(Opcode code, DType type, DType result, const ScalarOperands& x) {
  if (!info(code).has(Derived)) return evaluate(code, type, result, x);
  if (const ExactReference exact = exact_reference(code)) return exact(type, x);
  const Wide second = code == Opcode::Powi ? static_cast<Wide>(sign_extend(x[1], 32)) : decode_float(type, x[1]);
  return encode_float(type, static_cast<double>(math_reference(code)(decode_float(type, x[0]), second)));
}

/// Real and bool results are in the real part.
WideComplex expected_complex(Opcode code, WideComplex z, WideComplex w) {
  switch (code) {
  case Opcode::Add: return z + w;
  case Opcode::Sub: return z - w;
  case Opcode::Mul: return z * w;
  case Opcode::Div: return z / w;
  case Opcode::Neg: return -z;
  case Opcode::Sqrt: return std::sqrt(z);
  case Opcode::Exp: return std::exp(z);
  case Opcode::Log: return std::log(z);
  case Opcode::Pow: return std::pow(z, w);
  case Opcode::Sin: return std::sin(z);
  case Opcode::Cos: return std::cos(z);
  case Opcode::Tanh: return std::tanh(z);
  case Opcode::Real: return z.real();
  case Opcode::Imag: return z.imag();
  case Opcode::Modulus: return std::abs(z);
  case Opcode::Conj: return std::conj(z);
  case Opcode::Equal: return z == w ? 1 : 0;
  case Opcode::NotEqual: return z != w ? 1 : 0;
  default: throw Error("no complex reference for " + std::string(info(code).name));
  }
}

Tolerance complex_tolerance(Opcode code, Type type, Type result) {
  if (code == Opcode::Modulus) return math_tolerance(code, result);
  if (!result.is(Complex) || code == Opcode::Neg || code == Opcode::Conj) return {};
  // The error of w * log(z), which is up to 15 here, becomes the relative error of the power.
  const double epsilon = type.dtype() == DType::C32 ? 0x1p-23 : 0x1p-52;
  return {.relative = (code == Opcode::Pow ? 32 : 6) * epsilon};
}

Words expected_complex_words(Opcode code, Type type, Type result, const std::vector<Column>& operands) {
  const auto at = [part = word_type(type.dtype())](const Words& words, std::size_t i) {
    return WideComplex(decode_float(part, words[i]), decode_float(part, words[i + 1]));
  };
  const auto word = [&](Wide x) {
    return convert(DType::F64, word_type(result.dtype()), encode_float(DType::F64, static_cast<double>(x)));
  };
  Words expected;
  for (std::size_t i = 0; i < operands[0].words.size(); i += 2) {
    const WideComplex z = expected_complex(code, at(operands.front().words, i), at(operands.back().words, i));
    expected.push_back(word(z.real()));
    if (result.is(Complex)) expected.push_back(word(z.imag()));
  }
  return expected;
}

Column operand_for(Batch& batch, Opcode code, Type type, unsigned position) {
  if (code != Opcode::Powi || position == 0) return sampled(batch, type, position);
  const std::size_t count = std::size_t{batch.units()} * type.width();
  return batch.input(type.with(DType::I32), small_whole_numbers(DType::I32, position, count, 40));
}

void probe_components(Batch& batch, Opcode code, Type type) {
  std::vector<Column> operands;
  std::vector<Value*> values(info(code).operands.size());
  for (unsigned i = 0; i < values.size(); ++i) {
    values[i] = operands.emplace_back(operand_for(batch, code, type, i)).value;
  }
  Value* result = batch.builder().emit(code, values);
  if (type.is(Complex)) {
    batch.expect(result, expected_complex_words(code, type, result->type, operands), operands,
                 complex_tolerance(code, type, result->type));
    return;
  }
  Words expected(operands[0].words.size());
  for (std::size_t i = 0; i < expected.size(); ++i) {
    ScalarOperands x{};
    for (std::size_t k = 0; k < operands.size(); ++k) x[k] = operands[k].words[i];
    expected[i] = expected_real(code, type.dtype(), result->type.dtype(), x);
  }
  batch.expect(result, std::move(expected), operands, math_reference(code) ? math_tolerance(code, type) : Tolerance{});
}

/// With a condition for each component, and with one for them all.
void probe_select(Batch& batch, Opcode code, Type type) {
  const Column a = sampled(batch, type, 0);
  const Column b = sampled(batch, type, 1);
  for (const unsigned width : {type.width(), 1U}) {
    const Column condition = sampled(batch, Type::vector(DType::Bool, width), 2);
    Words expected(a.words.size());
    for (std::size_t i = 0; i < expected.size(); ++i) {
      expected[i] = (condition.words[i / (word_count(type) / width)] != 0 ? a : b).words[i];
    }
    batch.expect(batch.builder().emit(code, {condition.value, a.value, b.value}), expected, {condition, a, b});
  }
}

void probe_make_complex(Batch& batch, Opcode code, Type type) {
  const Column real = sampled(batch, type, 0);
  const Column imag = sampled(batch, type, 1);
  Words expected;
  for (std::size_t i = 0; i < real.words.size(); ++i) expected.insert(expected.end(), {real.words[i], imag.words[i]});
  const Type complex = type.with(type.dtype() == DType::F32 ? DType::C32 : DType::C64);
  batch.expect(batch.builder().emit_as(complex, code, {real.value, imag.value}), expected, {real, imag});
}

/// Regroups words of `from` bits as words of `to` bits, the first being the lowest.
Words regroup(const Words& words, unsigned from, unsigned to) {
  Words result(words.size() * from / to);
  const unsigned step = std::min(from, to);
  for (std::size_t bit = 0; bit < words.size() * from; bit += step) {
    result[bit / to] |= (words[bit / from] >> (bit % from) & low_mask(step)) << (bit % to);
  }
  return result;
}

Words expected_cast(DType from, DType to, const Words& words) {
  if (from == DType::E2M1x2) return expected_cast(DType::E2M1, to, regroup(words, 8, 4));
  if (to == DType::E2M1x2) return regroup(expected_cast(from, DType::E2M1, words), 4, 8);
  const bool from_complex = Type(from).is(Complex);
  const auto part = [&](std::uint64_t bits) { return convert(word_type(from), word_type(to), bits); };
  Words expected;
  for (std::size_t i = 0; i < words.size(); i += from_complex ? 2 : 1) {
    const std::uint64_t imag = from_complex ? part(words[i + 1]) : 0;
    expected.push_back(part(words[i]) | (to == DType::Bool ? imag : 0));
    if (Type(to).is(Complex)) expected.push_back(imag);
  }
  return expected;
}

void probe_cast(Batch& batch, Opcode code, Type type) {
  const Column x = sampled(batch, type, 0);
  const unsigned values = type.width() * type.packing_factor();
  for (const DType to : types_of(Any)) {
    const unsigned packing = Type(to).packing_factor();
    if (to == type.dtype() || values % packing != 0) continue;
    batch.label = "cast " + type.text() + " to " + name(to);
    Value* result = batch.builder().emit_as(Type::vector(to, values / packing), code, {x.value});
    batch.expect(result, expected_cast(type.dtype(), to, x.words), {x});
  }
}

/// To each size of unsigned integer that fits, and back from those.
void probe_reinterpret(Batch& batch, Opcode code, Type type) {
  const Column x = sampled(batch, type, 0);
  const auto word_bits = static_cast<unsigned>(Type(word_type(type.dtype())).size_bits());
  for (const Type word : types_of(Unsigned)) {
    if (type.size() % word.size() != 0 || word.dtype() == type.dtype()) continue;
    const Type words = word.with_width(static_cast<unsigned>(type.size() / word.size()));
    const Column y = batch.input(words, regroup(x.words, word_bits, word.scalar_bits()));
    batch.label = "reinterpret between " + type.text() + " and " + words.text();
    batch.expect(batch.builder().emit_as(words, code, {x.value}), y.words, {x});
    batch.expect(batch.builder().emit_as(type, code, {y.value}), x.words, {y});
  }
}

}  // namespace

Probe component_probe(Opcode code) {
  const OpInfo& row = info(code);
  if (!row.has(Each) || row.effects != Pure || code == Opcode::Cast) return nullptr;
  if (code == Opcode::Select) return probe_select;
  if (code == Opcode::MakeComplex) return probe_make_complex;
  const bool has_reference = !row.has(Derived) || row.types == Complex || math_reference(code) || exact_reference(code);
  return has_reference ? probe_components : nullptr;
}

Probe conversion_probe(Opcode code) {
  if (code == Opcode::Cast) return probe_cast;
  return code == Opcode::Reinterpret ? probe_reinterpret : nullptr;
}

}  // namespace cubist::test
