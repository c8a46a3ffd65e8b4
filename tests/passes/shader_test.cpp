// The passes for shaders make plain IR, so any device can hold them to the evaluator and to `check`.
#include <fmt/core.h>

#include <cmath>
#include <random>

#include <cubist/detail/float_codec.hpp>

#include "backends/arithmetic.hpp"
#include "backends/check/check.hpp"
#include "ir/text.hpp"
#include "passes/passes.hpp"
#include "passes/shader/shader.hpp"
#include "runtime/device_state.hpp"
#include "support/devices.hpp"
#include "support/run_ir.hpp"
#include "support/subnormals.hpp"

namespace cubist::test {
namespace {

using namespace ir;
using Row = std::array<std::uint64_t, 4>;

/// Few set or few clear bits make ties, and exponents near the ends or near each other's reach the special paths.
std::vector<Row> hard_operands(DType type, Opcode code, std::size_t count) {
  const auto fraction_bits = static_cast<unsigned>(detail::float_format(type).mantissa_bits);
  const std::uint64_t exponents = 2 * detail::float_format(type).bias() + 2;
  std::mt19937_64 random(count);
  const auto draw = [&] {
    std::uint64_t fraction = random();
    for (std::uint64_t halvings = random() % 8; halvings > 0; --halvings) fraction &= random();
    if (random() % 2 == 0) fraction = ~fraction;
    const std::array<std::uint64_t, 4> near{random(), 0, exponents / 2, exponents / 4};
    const std::uint64_t spread = random() % 2 == 0 ? 4 : 64;
    const std::uint64_t exponent = (near[random() % 4] + random() % spread - spread / 2) % exponents;
    return (fraction & low_mask(fraction_bits)) | (exponent + random() % 2 * exponents) << fraction_bits;
  };
  std::vector<Row> rows(count);
  for (Row& row : rows) {
    for (std::uint64_t& bits : row) bits = draw();
    const auto about = [&](std::uint64_t bits) {
      return (bits + random() % 3 - 1) & low_mask(Type(type).scalar_bits());
    };
    const std::uint64_t product = evaluate(Opcode::Mul, type, type, {row[0], row[code == Opcode::Sqrt ? 0 : 1]});
    if (random() % 4 != 0) continue;
    code == Opcode::Fma ? row[2] = about(evaluate(Opcode::Neg, type, type, {product})) : row[0] = about(product);
  }
  return rows;
}

/// Runs the op, expanded as for hardware that gets nothing right, and counts the results that are not the evaluator's.
void expect_exact(backends::Driver& driver, Opcode code, DType type, std::size_t count,
                  std::string_view second = "%y") {
  const std::string operands =
      code == Opcode::Sqrt ? "%x" : fmt::format("%x, {}{}", second, code == Opcode::Fma ? ", %z" : "");
  const auto module = parse(fmt::format(R"(cubist 1
    launch units(64, 1, 1) plane({3}) aligned
    kernel "k"(%rows: ptr<global, [u64x4]>) {{
      %i = absolute_pos
      %x = load %rows, %i, true : {0}
      %y = load %rows, %i, true {{offset = 8}} : {0}
      %z = load %rows, %i, true {{offset = 16}} : {0}
      %r = {1} {2}
      store %rows, %i, true, %r {{offset = 24}}
      return
    }})",
                                        name(type), info(code).name, operands, driver.properties().plane_size));
  const Value* divisor = module->kernel().body().last->previous->previous->operands.back();
  const std::optional<std::uint64_t> constant = divisor->is_constant() ? std::optional(divisor->bits) : std::nullopt;
  const passes::FloatUnit unit{.fma = code != Opcode::Fma, .division = false, .sqrt = false};
  passes::expand_ops(*module, "test", [&](const Op& op) { return passes::is_exact(op, {unit, unit, unit}); });

  std::vector<Row> rows = hard_operands(type, code, count);
  const auto program = driver.load(driver.assemble(driver.translate(*module)));
  const auto stream = driver.create_stream();
  const backends::Address memory = driver.allocate(count * sizeof(Row));
  stream->write(memory, rows.data(), count * sizeof(Row));
  stream->launch(*program, count / 64, {&memory, 1});
  stream->read(rows.data(), memory, count * sizeof(Row));
  driver.release(memory);
  for (const Row& row : rows) {
    const ScalarOperands x{row[0], constant.value_or(row[1]), row[2]};
    const std::uint64_t exact = evaluate(code, type, type, x);
    const auto is_tiny = [&](std::uint64_t bits) { return may_flush(driver.properties(), type, bits); };
    const bool is_excused =
        is_tiny(exact) || std::ranges::any_of(std::span(x).first(info(code).operands.size()), is_tiny);
    if (is_excused || (std::isnan(decode_float(type, exact)) && std::isnan(decode_float(type, row[3])))) continue;
    ASSERT_EQ(row[3], exact) << fmt::format("{} of {} {:#x}, {:#x}, {:#x}", info(code).name, name(type), x[0], x[1],
                                            x[2]);
  }
}

void expect_all_exact(backends::Driver& driver, std::size_t count) {
  for (const DType type : {DType::F32, DType::F64}) {
    for (const Opcode code : {Opcode::Div, Opcode::Sqrt, Opcode::Fma}) expect_exact(driver, code, type, count);
    expect_exact(driver, Opcode::Div, type, count, fmt::format("{}(-1.4142135)", name(type)));
  }
}

DEVICE_SUITE(ExactArithmetic);

TEST_P(ExactArithmetic, RoundsAsTheEvaluatorDoes) {
  SKIP_WITHOUT(float64);
  const std::size_t count = std::getenv("CUBIST_TEST_ALL") ? 1 << 21 : 1 << 15;
  expect_all_exact(*queue().device().state().driver, on_check() ? count / 64 : count);
}

/// Hardware whose division has 16 good bits.
std::uint64_t evaluate_roughly(Opcode code, DType type, DType result, const ScalarOperands& operands) {
  const std::uint64_t exact = evaluate(code, type, result, operands);
  if (code != Opcode::Div || !Type(type).is_float()) return exact;
  return encode_float(type, decode_float(type, exact) * (1 + (static_cast<double>(exact % 33) - 16) * 0x1p-20));
}

TEST(ExactDivision, NeedsOnlyAnEstimate) {
  const auto rough = backends::check::open({.watch_memory = false, .evaluate = evaluate_roughly});
  for (const DType type : {DType::F32, DType::F64}) expect_exact(*rough, Opcode::Div, type, 4096);
}

std::uint64_t evaluate_unfused(Opcode code, DType type, DType result, const ScalarOperands& x) {
  if (code != Opcode::Fma) return evaluate(code, type, result, x);
  return evaluate(Opcode::Add, type, type, {evaluate(Opcode::Mul, type, type, x), x[2]});
}

template <Opcode flushing>
std::uint64_t evaluate_flushing_only(Opcode code, DType type, DType result, const ScalarOperands& x) {
  return (code == flushing ? evaluate_flushing : evaluate)(code, type, result, x);
}

TEST(Measuring, FindsEachFaultOfADevice) {
  const auto findings = [](backends::check::Evaluate* hardware) {
    const auto driver = backends::check::open({.watch_memory = false, .evaluate = hardware});
    const passes::FloatUnit unit = backends::measure_arithmetic(*driver, {DType::F32}).f32;
    return std::array{unit.subnormals, unit.fma, unit.division, unit.sqrt};
  };
  EXPECT_EQ(findings(evaluate), (std::array{true, true, true, true}));
  EXPECT_EQ(findings(evaluate_flushing), (std::array{false, true, true, true}));
  EXPECT_EQ(findings(evaluate_flushing_only<Opcode::Fma>), (std::array{false, true, true, true}));
  EXPECT_EQ(findings(evaluate_flushing_only<Opcode::Less>), (std::array{false, true, true, true}));
  EXPECT_EQ(findings(evaluate_unfused), (std::array{true, false, true, true}));
  EXPECT_EQ(findings(evaluate_roughly), (std::array{true, true, false, true}));
}

/// Units leave at different trips of a loop, and those that stay pass values to their lower neighbours.
constexpr std::string_view dwindling = R"(cubist 1
  launch units(70, 1, 1) plane(32)
  kernel "k"(%out: ptr<global, [u32]>, %trips: u32) {
    %cells = alloc : ptr<shared, [70 x u32]>
    %unit = unit_pos
    %i = absolute_pos
    %other = shift_right %unit, u32(1)
    %last = loop ^trips(%trip = u32(0), %x = %i) : u32 {
      store %out, %i, true, %x
      %reach = mul %trip, u32(9)
      %far = add %reach, %unit
      %leaves = less u32(65), %far
      if %leaves {
        return
      } else {
        yield
      }
      %done = equal %trip, %trips
      if %done {
        break ^trips %x
      } else {
        yield
      }
      %next = add %trip, u32(1)
      %skips = equal %trip, u32(2)
      if %skips {
        continue ^trips %next, %far
      } else {
        yield
      }
      store %cells, %unit, true, %x
      sync_cube
      %parity = and %trip, u32(1)
      %y = switch %parity {cases = [1]} : u32 {
        %theirs = load %cells, %other, true : u32
        sync_cube
        yield %theirs
      } else {
        yield %reach
      }
      %sum = add %x, %y
      continue ^trips %next, %sum
    }
    sync_cube
    %marked = add %last, u32(1000000)
    store %out, %i, true, %marked
    return
  })";

std::vector<unsigned> result_of(const Queue& queue, Module& module, unsigned trips) {
  const auto out = queue.zeros<unsigned>(140);
  run_ir(queue, module, 2, {slot(out), trips});
  return queue.read(out);
}

DEVICE_SUITE(Barriers);

TEST_P(Barriers, DoNotWaitForUnitsThatHaveEnded) {
  for (const unsigned trips : {5, 100}) {
    EXPECT_EQ(result_of(queue(), *parse(dwindling), trips),
              result_of(Queue(Device::open("check")), *parse(dwindling), trips));
  }
}

TEST(KeepingUnits, MakesEveryBarrierUniformAndChangesNoResult) {
  const Queue cpu(Device::open("cpu"));
  for (const unsigned trips : {5, 100}) {
    const auto module = parse(dwindling);
    ASSERT_TRUE(passes::keep_units_for_barriers(*module));
    EXPECT_FALSE(passes::keep_units_for_barriers(*module));
    EXPECT_EQ(result_of(cpu, *module, trips), result_of(cpu, *parse(dwindling), trips));
  }
}

}  // namespace
}  // namespace cubist::test
