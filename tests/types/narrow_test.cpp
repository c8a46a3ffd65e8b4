// The software fallbacks, run on the `check` device as a target with only 32- and 64-bit types would get them.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <complex>
#include <numeric>

#include <cubist/numbers.hpp>

#include "backends/check/check.hpp"
#include "conformance/probes.hpp"
#include "conformance/samples.hpp"
#include "ir/evaluate.hpp"
#include "ir/expr.hpp"
#include "ir/walk.hpp"
#include "passes/narrow/narrow.hpp"
#include "passes/narrow/parts.hpp"
#include "support/run_ir.hpp"

namespace cubist::test {
namespace {

using namespace ir;

bool is_narrow(Type type) { return passes::narrow::is_narrow_float(type) || passes::narrow::is_small_integer(type); }
bool is_word(Type type) { return type.is_integer() && type.scalar_bits() == 32; }

/// What the least capable target must have.
bool is_minimal(const Op& op) {
  const Type type = op.type_parameter();
  if (op.code == Opcode::Cast) {
    const Type to = op.result()->type;
    return (!is_narrow(type) && !is_narrow(to)) ||
           (type.is_integer() && to.is_integer() && (is_word(type) || is_word(to)));
  }
  if (op.has(Access) && (op.effects() & Orders) != 0) {
    const bool is_primitive = op.code == Opcode::AtomicLoad || op.code == Opcode::AtomicCompareExchange;
    return is_primitive && (type == DType::U32 || type == DType::U64);
  }
  return !op.has(Each) || !is_narrow(type);
}

void run_in_software(Batch& batch, backends::Driver& checker = lenient_checker()) {
  batch.finish();
  passes::expand_ops(batch.module(), "the test", is_minimal);
  batch.run(checker);
}

void run_family_in_software(Family family, unsigned classes, bool (*wanted)(Type)) {
  for (const DType scalar : types_of(classes)) {
    for (const unsigned width : {1, 4}) {
      Batch batch(384 / width);
      if (wanted(scalar) && add_probes(batch, family, Type::vector(scalar, width))) run_in_software(batch);
    }
  }
}

bool any_type(Type /*type*/) { return true; }

TEST(Narrow, ComponentwiseOps) { run_family_in_software(component_probe, Data, is_narrow); }
TEST(Narrow, Conversions) { run_family_in_software(conversion_probe, Any, any_type); }
TEST(Narrow, PlaneOps) { run_family_in_software(plane_probe, Data, is_narrow); }
TEST(Narrow, Atomics) { run_family_in_software(atomic_probe, Number, any_type); }

/// A sweep runs on vectors of this width, in as many cubes as it needs.
constexpr unsigned sweep_width = 8;

void sweep(Opcode code, DType from, DType to, std::vector<Words> operands) {
  constexpr std::size_t units = 32;
  const std::size_t cubes = (operands[0].size() - 1) / (units * sweep_width) + 1;
  Batch batch(units, static_cast<unsigned>(cubes));
  batch.label = std::string(info(code).name) + " from " + name(from) + " to " + name(to);
  std::vector<Column> columns;
  std::vector<Value*> values;
  for (Words& words : operands) {
    words.resize(cubes * units * sweep_width);
    values.push_back(columns.emplace_back(batch.input(Type::vector(from, sweep_width), words)).value);
  }
  Words expected(operands[0].size());
  for (std::size_t i = 0; i < expected.size(); ++i) {
    ScalarOperands x{};
    for (std::size_t k = 0; k < operands.size(); ++k) x[k] = operands[k][i];
    expected[i] = evaluate(code, from, to, x);
  }
  batch.expect(batch.builder().emit_as(Type::vector(to, sweep_width), code, values), expected, columns);
  run_in_software(batch);
}

std::vector<DType> formats_of_up_to_16_bits() {
  return {DType::F16, DType::BF16, DType::E4M3, DType::E5M2, DType::UE8M0, DType::E3M2, DType::E2M3, DType::E2M1};
}

TEST(Narrow, DecodesEveryCode) {
  for (const DType type : formats_of_up_to_16_bits()) {
    Words codes(std::size_t{1} << Type(type).size_bits());
    std::iota(codes.begin(), codes.end(), 0);
    sweep(Opcode::Cast, type, DType::F32, {codes});
  }
}

/// The values at which rounding to `type` changes, with the nearest numbers of `source` on each side.
Words around_boundaries(DType type, DType source) {
  const detail::FloatFormat format = detail::float_format(type);
  Words words;
  for (std::uint64_t code = 0; code < format.max_code; code += format.max_code / 1000 | 1) {
    const double low = decode_float(type, code << format.padding_bits);
    const double high = decode_float(type, (code + 1) << format.padding_bits);
    const double boundary = type == DType::UE8M0 ? high : (low + high) / 2;
    const std::uint64_t bits =
        convert(DType::F64, source, encode_float(DType::F64, code % 3 == 0 ? -boundary : boundary));
    for (const std::uint64_t word : {bits - 1, bits, bits + 1})
      words.push_back(word & low_mask(Type(source).scalar_bits()));
  }
  return words;
}

TEST(Narrow, RoundsOnceFromEveryWideType) {
  std::vector<DType> types = formats_of_up_to_16_bits();
  types.push_back(DType::TF32);
  for (const DType type : types) {
    for (const DType source : {DType::F32, DType::F64, DType::I32, DType::U32, DType::I64, DType::U64}) {
      sweep(Opcode::Cast, source, type, {around_boundaries(type, source)});
    }
  }
}

TEST(Narrow, FusedMultiplyAddRoundsOnce) {
  for (const DType type : {DType::F16, DType::BF16}) {
    // Three times an odd mantissa is often a tie, which a tiny addend must break.
    const std::uint64_t mantissas = std::uint64_t{1} << detail::float_format(type).mantissa_bits;
    std::vector<Words> operands{samples(type, 0, 8192), samples(type, 1, 8192), samples(type, 2, 8192)};
    for (std::uint64_t i = 0; i < 4 * mantissas; ++i) {
      operands[0].push_back(encode_float(type, 4096) + i / 4);
      operands[1].push_back(encode_float(type, i % 4 < 2 ? 3 : -3));
      operands[2].push_back(i % 2 == 0 ? 1 : 0x8001);
    }
    sweep(Opcode::Fma, type, type, operands);
  }
}

TEST(Narrow, ByteAtomicsFindTheirWordFromAnyAddress) {
  // The first byte's word starts before its array, which this option allows.
  const auto checker = backends::check::open({.lenient = true, .ptx_memory = true});
  for (const std::int64_t start : {1, 2, 3}) {
    Batch batch(8);
    Builder& builder = batch.builder();
    Words after(12, 0xff);
    std::fill_n(after.begin() + start, 8, 1);
    Value* bytes = batch.memory(DType::U8, Words(12, 0xff), after);
    Value* shifted = builder.emit_as(bytes->type, Opcode::View, {bytes}, {start});
    builder.emit(Opcode::AtomicAdd, {shifted, batch.position(), builder.boolean(true), builder.constant(DType::U8, 2)});
    run_in_software(batch, *checker);
  }
}

TEST(Narrow, LeavesOtherOpsAlone) {
  Batch batch(32);
  for (const Family family : {component_probe, value_probe, plane_probe}) add_probes(batch, family, DType::I32);
  const std::uint32_t ops = batch.module().kernel().op_count();
  EXPECT_FALSE(rewrite(batch.module().kernel(), passes::expand_narrow_op));
  EXPECT_EQ(batch.module().kernel().op_count(), ops);
}

using WideComplex = std::complex<long double>;

struct ComplexCase {
  Opcode code;
  std::complex<double> z;
  std::complex<double> w;
  std::complex<double> expected;
};

void run_complex_cases(DType type, const std::vector<ComplexCase>& cases, Tolerance tolerance) {
  const auto words = [&](std::complex<double> z) {
    return Words{encode_float(word_type(type), z.real()), encode_float(word_type(type), z.imag())};
  };
  Batch batch(1);
  for (std::size_t i = 0; i < cases.size(); ++i) {
    const ComplexCase& row = cases[i];
    batch.label = std::string(info(row.code).name) + " on " + name(type) + ", case " + std::to_string(i);
    std::vector<Value*> operands{batch.input(type, words(row.z)).value, batch.input(type, words(row.w)).value};
    operands.resize(info(row.code).operands.size());
    batch.expect(batch.builder().emit(row.code, operands), words(row.expected), {}, tolerance);
  }
  batch.run(lenient_checker());
}

TEST(ComplexOps, HaveTheSpecialValuesOfC) {
  constexpr double inf = INFINITY;
  constexpr double nan = NAN;
  const double pi = std::acos(-1);
  const std::vector<ComplexCase> cases{
      {Opcode::Div, {1, -2}, {0, 0}, {inf, -inf}}, {Opcode::Div, {1, 2}, {inf, inf}, {0, 0}},
      {Opcode::Div, {0, 0}, {0, 0}, {nan, nan}},   {Opcode::Div, {1, 1}, {nan, 1}, {nan, nan}},
      {Opcode::Div, {6, 3}, {3, 0}, {2, 1}},       {Opcode::Sqrt, {-4, 0}, {}, {0, 2}},
      {Opcode::Sqrt, {-4, -0.0}, {}, {0, -2}},     {Opcode::Sqrt, {-0.0, -0.0}, {}, {0, -0.0}},
      {Opcode::Sqrt, {nan, inf}, {}, {inf, inf}},  {Opcode::Sqrt, {-inf, 1}, {}, {0, inf}},
      {Opcode::Sqrt, {inf, -1}, {}, {inf, -0.0}},  {Opcode::Sqrt, {inf, nan}, {}, {inf, nan}},
      {Opcode::Sqrt, {nan, 0}, {}, {nan, nan}},    {Opcode::Exp, {0, -0.0}, {}, {1, -0.0}},
      {Opcode::Exp, {inf, 0}, {}, {inf, 0}},       {Opcode::Exp, {-inf, inf}, {}, {0, 0}},
      {Opcode::Exp, {nan, 0}, {}, {nan, 0}},       {Opcode::Exp, {inf, 2}, {}, {-inf, inf}},
      {Opcode::Log, {0, 0}, {}, {-inf, 0}},        {Opcode::Log, {-0.0, -0.0}, {}, {-inf, -pi}},
      {Opcode::Log, {-1, 0}, {}, {0, pi}},         {Opcode::Log, {nan, inf}, {}, {inf, nan}},
      {Opcode::Log, {1, nan}, {}, {nan, nan}},     {Opcode::Sin, {0, inf}, {}, {0, inf}},
      {Opcode::Sin, {-0.0, 0}, {}, {-0.0, 0}},     {Opcode::Cos, {0, inf}, {}, {inf, -0.0}},
      {Opcode::Cos, {0, 0}, {}, {1, -0.0}},        {Opcode::Tanh, {-inf, 1}, {}, {-1, 0}},
      {Opcode::Tanh, {1000, 0}, {}, {1, 0}},       {Opcode::Tanh, {nan, 0}, {}, {nan, 0}},
      {Opcode::Pow, {0, 0}, {0, 0}, {1, 0}},       {Opcode::Pow, {0, 0}, {2, 0}, {0, 0}},
  };
  for (const DType type : {DType::C32, DType::C64}) run_complex_cases(type, cases, {});
}

TEST(ComplexOps, AreAccurateAtTheEndsOfTheRange) {
  for (const DType type : {DType::C32, DType::C64}) {
    const bool is_single = type == DType::C32;
    const double huge = is_single ? 0x1.8p127 : 0x1.8p1023;
    const double tiny = is_single ? 0x1p-147 : 0x1p-1072;
    const double overflowing = is_single ? 89 : 710;
    std::vector<ComplexCase> cases;
    const auto add = [&](Opcode code, std::complex<double> z, std::complex<double> w,
                         WideComplex (*reference)(WideComplex, WideComplex)) {
      cases.push_back({code, z, w, std::complex<double>(reference(z, w))});
    };
    for (const double x : {huge, tiny}) {
      add(Opcode::Div, {x, x / 2}, {x / 4, -x}, [](WideComplex z, WideComplex w) { return z / w; });
      add(Opcode::Div, {x, x}, {x, x / 2}, [](WideComplex z, WideComplex w) { return z / w; });
      add(Opcode::Sqrt, {-x, x}, {}, [](WideComplex z, WideComplex) { return std::sqrt(z); });
      add(Opcode::Log, {x, x}, {}, [](WideComplex z, WideComplex) { return std::log(z); });
    }
    add(Opcode::Log, {1, 0x1p-12}, {}, [](WideComplex z, WideComplex) { return std::log(z); });
    add(Opcode::Exp, {overflowing, 0.75}, {}, [](WideComplex z, WideComplex) { return std::exp(z); });
    add(Opcode::Sin, {0.75, overflowing + 0.625}, {}, [](WideComplex z, WideComplex) { return std::sin(z); });
    add(Opcode::Tanh, {30, 1}, {}, [](WideComplex z, WideComplex) { return std::tanh(z); });
    run_complex_cases(type, cases, {.ulps = 8});
  }
}

TEST(ComplexOps, DivideUnderFastMath) {
  Batch batch(64);
  batch.builder().flags = FastMath;
  component_probe(Opcode::Div)(batch, Opcode::Div, DType::C32);
  batch.run(lenient_checker());
}

TEST(ComplexOps, AKernelTakesOneInASlot) {
  const Queue queue{Device::open("check")};
  const auto out = queue.zeros<std::complex<float>>(1);
  run_ir(queue, R"(cubist 1
    launch units(1, 1, 1) plane(32)
    kernel "square"(%z: c32, %out: ptr<global, [c32]>) {
      %square = mul %z, %z
      store %out, u32(0), true, %square
      return
    })",
         1, {std::bit_cast<std::uint64_t>(c32(1, 2)), slot(out)});
  EXPECT_EQ(queue.read(out)[0], std::complex<float>(-3, 4));
}

TEST(ComplexOps, ConstantsAreReal) {
  Batch batch(1);
  Builder& builder = batch.builder();
  const Words z{encode_float(DType::F32, 1), encode_float(DType::F32, 2)};
  const Expr sum = Expr(builder, batch.input(DType::C32, z).value) + 3.0;
  batch.expect(sum, {encode_float(DType::F32, 4), z[1]});
  batch.expect(sum.like(1.0), {z[0], 0});
  batch.run(lenient_checker());
}

}  // namespace
}  // namespace cubist::test
