#include "backends/arithmetic.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <random>

#include <cubist/detail/float_codec.hpp>

#include "ir/evaluate.hpp"
#include "support/float_environment.hpp"

namespace cubist::backends {
namespace {

using namespace ir;
using passes::FloatUnit;

constexpr unsigned units = 64;
constexpr unsigned cases = 8 * units;

struct Trial {
  enum Second : std::uint8_t { Drawn, Zero, Same };

  Opcode code;
  bool FloatUnit::* finding;
  Second second = Drawn;
};
constexpr std::array trials{
    Trial{Opcode::Add, &FloatUnit::subnormals},
    Trial{Opcode::Mul, &FloatUnit::subnormals},
    Trial{Opcode::Cast, &FloatUnit::subnormals},  // Of a product in f32. The way back is part of every f16 trial.
    Trial{Opcode::Less, &FloatUnit::subnormals},
    Trial{Opcode::Fma, &FloatUnit::fma},
    Trial{Opcode::Div, &FloatUnit::division},
    Trial{Opcode::Sqrt, &FloatUnit::sqrt},
    Trial{Opcode::Add, &FloatUnit::identities, Trial::Zero},
    Trial{Opcode::Mul, &FloatUnit::identities, Trial::Zero},
    Trial{Opcode::Sub, &FloatUnit::identities, Trial::Same},
};

/// Of values or of their bits.
template <class T>
std::array<T, 3> operands_for(const Trial& trial, const std::array<T, 3>& drawn, T zero) {
  return {drawn[0], trial.second == Trial::Drawn ? drawn[1] : trial.second == Trial::Zero ? zero : drawn[0], drawn[2]};
}

/// A row of the buffer. Each scalar has a word to itself.
struct Case {
  ScalarOperands operands;
  std::array<std::uint64_t, trials.size()> results;
};

/// Operands with any bits, with the least exponents, and with quotients and roots that lie very near to a tie.
ScalarOperands draw(DType type, unsigned number, std::mt19937_64& random) {
  const detail::FloatFormat format = detail::float_format(type);
  const auto fraction_bits = static_cast<unsigned>(format.mantissa_bits);
  const std::uint64_t one = encode_float(type, 1);
  ScalarOperands x{};
  for (std::uint64_t& bits : x) bits = random() & low_mask(Type(type).scalar_bits());
  if (number < 2) return {encode_float(type, number == 0 ? -0.0 : HUGE_VAL), x[1], x[2]};
  const std::uint64_t step = number / 4;
  switch (number % 4) {
  case 0: return x;
  case 1:
    return {x[0] & low_mask(fraction_bits + 1), x[1] & low_mask(fraction_bits + (step % 2 == 0 ? 1 : 4)), x[2] & 255};
  case 2:
    return {one | (x[0] & low_mask(fraction_bits)), one | (x[1] & low_mask(fraction_bits)),
            one ^ ~format.magnitude_mask()};
  default: return {one + step % 16 - 8, one - 1 - step / 16 * 2, x[2]};
  }
}

void add_trials(Builder& b, Value* buffer, DType type, std::int64_t first_case) {
  const Expr row = Expr(b, b.emit(Opcode::AbsolutePos)) + first_case;
  // An f16 travels as an f32, which needs no feature of the device.
  const DType stored = type == DType::F16 ? DType::F32 : type;
  std::array<Value*, 3> x{};
  std::int64_t offset = 0;
  for (Value*& operand : x) {
    operand = b.cast(b.emit_as(stored, Opcode::Load, {buffer, row.value(), b.boolean(true)}, {offset}), type);
    offset += 8;
  }
  for (const Trial& trial : trials) {
    const auto taken = operands_for(trial, x, b.constant(type, 0));
    Value* result = trial.code == Opcode::Cast
                        ? b.cast(b.emit(Opcode::Mul, {b.cast(x[0], stored), b.cast(x[1], stored)}), type)
                        : b.emit(trial.code, std::span(taken).first(info(trial.code).operands.size()));
    b.emit(Opcode::Store, {buffer, row.value(), b.boolean(true), b.cast(result, stored)}, {offset});
    offset += 8;
  }
}

void run_trials(Driver& driver, std::span<const DType> types, std::vector<Case>& rows) {
  Module module;
  module.facts = {.units = units, .plane_size = driver.properties().plane_size, .aligned = true};
  Function& kernel = module.add_function("measure_arithmetic");
  Builder builder(kernel);
  Value* buffer = kernel.add_argument(kernel.body(),
                                      Type::pointer(Type::runtime_array(Type::bytes(sizeof(Case), 8)), Space::Global));
  for (std::size_t i = 0; i < types.size(); ++i) add_trials(builder, buffer, types[i], i * cases);
  builder.create(Opcode::Return);

  run_probe(driver, module, cases / units, std::as_writable_bytes(std::span(rows)));
}

FloatUnit judge(DType type, std::span<const Case> rows) {
  const DType stored = type == DType::F16 ? DType::F32 : type;
  const double least_normal = std::ldexp(1.0, 1 - detail::float_format(type).bias());
  const auto is_tiny = [&](std::uint64_t bits) {
    const double magnitude = std::abs(decode_float(type, bits));
    return magnitude != 0 && magnitude <= least_normal;
  };
  FloatUnit unit;
  for (std::size_t t = 0; t < trials.size(); ++t) {
    const Opcode code = trials[t].code == Opcode::Cast ? Opcode::Mul : trials[t].code;
    for (const Case& row : rows) {
      ScalarOperands x = operands_for(trials[t], row.operands, std::uint64_t{0});
      for (std::uint64_t& bits : x) bits = convert(stored, type, bits);
      const DType result = code == Opcode::Less ? DType::Bool : type;
      const std::uint64_t exact = convert(result, type, evaluate(code, type, result, x));
      const bool has_tiny = is_tiny(exact) || std::ranges::any_of(x, is_tiny);
      // Hardware that flushes subnormals is judged on the rest.
      if (!unit.subnormals && has_tiny) continue;
      const std::uint64_t found = row.results[t] & low_mask(Type(stored).scalar_bits());
      const bool both_nan = std::isnan(decode_float(type, exact)) && std::isnan(decode_float(stored, found));
      if (found == convert(type, stored, exact) || both_nan) continue;
      // Software cannot do better at a tolerable cost where `fma` is exact but for that.
      (code == Opcode::Fma && has_tiny ? unit.subnormals : unit.*trials[t].finding) = false;
    }
  }
  return unit;
}

}  // namespace

void run_probe(Driver& driver, Module& module, unsigned cubes, std::span<std::byte> data) {
  const auto program = driver.load(driver.translate(module));
  const auto stream = driver.create_stream();
  const Address memory = driver.allocate(data.size());
  stream->write(memory, data.data(), data.size());
  stream->launch(*program, cubes, {&memory, 1});
  stream->read(data.data(), memory, data.size());
  driver.release(memory);
}

passes::Arithmetic measure_arithmetic(Driver& driver, DTypeSet types) {
  const DefaultFloatEnvironment environment;
  std::vector<DType> tried;
  std::vector<Case> rows;
  std::mt19937_64 random;  // NOLINT(bugprone-random-generator-seed): a device must always be judged alike
  for (const DType type : {DType::F16, DType::F32, DType::F64}) {
    if (!types.contains(type)) continue;
    tried.push_back(type);
    for (unsigned i = 0; i < cases; ++i) {
      ScalarOperands operands = draw(type, i, random);
      for (std::uint64_t& bits : operands) {
        bits &= low_mask(Type(type).scalar_bits());
        if (type == DType::F16) bits = convert(type, DType::F32, bits);
      }
      rows.push_back({operands, {}});
    }
  }
  run_trials(driver, tried, rows);

  const auto result_for = [&](DType type) {
    const auto position = static_cast<std::size_t>(std::ranges::find(tried, type) - tried.begin());
    if (position == tried.size()) return FloatUnit{false, false, false, false, true};
    return judge(type, std::span(rows).subspan(position * cases, cases));
  };
  return {result_for(DType::F16), result_for(DType::F32), result_for(DType::F64)};
}

std::string describe(const passes::Arithmetic& arithmetic) {
  std::string text;
  for (const DType type : {DType::F16, DType::F32, DType::F64}) {
    const auto [subnormals, fma, division, sqrt, identities] = arithmetic.of(type);
    text += fmt::format("{}{}{}{}{}{}{}", text.empty() ? "" : ", ", name(type), subnormals ? " subnormals" : "",
                        fma ? " fma" : "", division ? " division" : "", sqrt ? " sqrt" : "",
                        identities ? " identities" : "");
  }
  return text;
}

}  // namespace cubist::backends
