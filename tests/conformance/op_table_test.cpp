// Runs every row of the op table, on every type that it takes, on every device.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <array>
#include <map>
#include <set>

#include "conformance/probes.hpp"
#include "conformance/samples.hpp"
#include "ir/evaluate.hpp"
#include "ir/matrix.hpp"
#include "ir/text.hpp"
#include "ir/walk.hpp"
#include "passes/features.hpp"
#include "runtime/device_state.hpp"
#include "support/devices.hpp"
#include "support/run_ir.hpp"

namespace cubist::test {
namespace {

using namespace ir;

struct Shape {
  unsigned width;
  unsigned units;  ///< Whole planes, and at least 384 components in all.
};
constexpr std::array<Shape, 4> shapes{{{1, 384}, {3, 128}, {4, 96}, {8, 64}}};

/// Checks that results which need not be exact still have the same bits as on the devices that ran before.
void expect_same_as_other_devices(const std::vector<std::pair<std::string, std::uint64_t>>& digests,
                                  const std::string& device) {
  static std::map<std::string, std::pair<std::uint64_t, std::string>> first;
  for (const auto& [label, digest] : digests) {
    const auto& [known, known_device] = first.try_emplace(label, digest, device).first->second;
    EXPECT_TRUE(digest == known) << label << " differs between " << known_device << " and " << device;
  }
}

/// A kernel for ops that have no type to vary. It has 2 x 2 cubes of 20 x 2 units, and each unit writes one word.
struct Scenario {
  const char* body;
  std::uint32_t (*expected)(std::uint32_t x, std::uint32_t y, std::uint32_t plane);
};

constexpr std::uint32_t unit_at(std::uint32_t x, std::uint32_t y) { return x % 20 + y % 2 * 20; }

constexpr std::array scenarios{
    Scenario{R"(
      %unit = unit_pos {axis = linear}
      %cube = cube_pos {axis = linear}
      %count = cube_count {axis = linear}
      %scaled = mul %unit, %count
      %result = add %scaled, %cube)",
             [](std::uint32_t x, std::uint32_t y, std::uint32_t) { return unit_at(x, y) * 4 + x / 20 + y / 2 * 2; }},
    Scenario{R"(
      %lane = lane_pos
      %plane = plane_pos
      %scaled = mul %plane, u32(100)
      %result = add %scaled, %lane)",
             [](std::uint32_t x, std::uint32_t y, std::uint32_t plane) {
               return unit_at(x, y) / plane * 100 + unit_at(x, y) % plane;
             }},
    Scenario{R"(
      %lane = lane_pos
      %active = less u32(2), %lane
      %result = if %active : u32 {
        %elected = plane_elect
        %votes = plane_ballot true
        %low = extract %votes : u32
        %chosen = select %elected, %low, u32(1)
        yield %chosen
      } else {
        yield u32(0)
      })",
             [](std::uint32_t x, std::uint32_t y, std::uint32_t plane) -> std::uint32_t {
               const std::uint32_t lane = unit_at(x, y) % plane;
               if (lane != 3) return lane > 3 ? 1 : 0;
               return static_cast<std::uint32_t>(low_mask(std::min(plane, 40 - (unit_at(x, y) - lane)))) & ~7U;
             }},
    Scenario{R"(
      %unit = unit_pos {axis = linear}
      %cells = alloc : ptr<shared, [40 x u32]>
      store %cells, %unit, true, %unit
      fence {order = acquire_release, scope = cube}
      sync_plane
      %neighbour = xor %unit, u32(1)
      %result = load %cells, %neighbour, true : u32)",
             [](std::uint32_t x, std::uint32_t y, std::uint32_t) { return unit_at(x, y) ^ 1; }},
    Scenario{R"(
      %x = absolute_pos {axis = x}
      %table = alloc "\01\02\04\08" : ptr<constant, [4 x u8]>
      %column = and %x, u32(3)
      %entry = load %table, %column, true : u8
      %wide = cast %entry : u32
      %third_byte = view %out {offset = 3} : ptr<global, [u8]>
      %within = misalignment %third_byte
      %result = mul %wide, %within)",
             [](std::uint32_t x, std::uint32_t, std::uint32_t) { return 3U << x % 4; }},
    Scenario{R"(
      %x = absolute_pos {axis = x}
      %inside = less %x, u32(40)
      assert %inside "x is past the grid"
      %outside = not %inside
      if %outside {
        print %x "x = {}"
        loop ^never() {
          exit
        }
        unreachable
      } else {
        yield
      }
      %leaves = less %x, u32(5)
      if %leaves {
        exit
      } else {
        yield
      }
      %result = add %x, u32(1))",
             [](std::uint32_t x, std::uint32_t, std::uint32_t) { return x < 5 ? 0 : x + 1; }},
};

constexpr const char* inline_ptx_body = R"(
      %x = absolute_pos {axis = x}
      %result = inline_ptx %x "add.u32 %0, %1, 7;" : u32)";

std::string scenario_text(const char* body) {
  return std::string(
             "cubist 1\nlaunch units(20, 2, 1) plane(32) aligned\nkernel \"scenario\"(%out: ptr<global, [u32]>) {") +
         body + "\n%position = absolute_pos {axis = linear}\nstore %out, %position, true, %result\nreturn\n}\n";
}

void run_scenario(const Queue& queue, const Scenario& scenario) {
  std::vector<std::uint32_t> expected;
  const unsigned plane = queue.device().properties().plane_size;
  expected.reserve(160);
  for (std::uint32_t i = 0; i < 160; ++i) expected.push_back(scenario.expected(i % 40, i / 40, plane));
  const Buffer<std::uint32_t> out = queue.zeros<std::uint32_t>(expected.size());
  run_ir(queue, scenario_text(scenario.body), {2, 2}, {slot(out)});
  EXPECT_EQ(queue.read(out), expected) << scenario.body;
}

class OpTable : public OnDevice {
protected:
  /// A sample has each type as a scalar, and a few as vectors.
  bool is_left_out(DType scalar, Shape shape) const {
    constexpr DTypeSet triples{DType::Bool, DType::I8, DType::I64};
    constexpr DTypeSet quads{DType::U16, DType::F16, DType::E4M3};
    const bool is_sampled = shape.width == 1 || (shape.width == 3 && triples.contains(scalar)) ||
                            (shape.width == 4 && quads.contains(scalar));
    return takes_a_sample() && !is_sampled;
  }

  void run_family(Family family) const {
    backends::Driver& driver = on_check() ? lenient_checker() : *queue().device().state().driver;
    std::map<std::string_view, unsigned> skipped;
    for (const DType scalar : types_of(Any)) {
      for (const Shape shape : shapes) {
        Batch batch(shape.units, 1, properties().plane_size);
        if (is_left_out(scalar, shape) || !add_probes(batch, family, Type::vector(scalar, shape.width))) continue;
        if (const auto missing = passes::find_missing_feature(batch.module(), features())) {
          ++skipped[missing->name];
        } else {
          expect_same_as_other_devices(batch.run(driver), GetParam());
        }
      }
    }
    for (const auto& [feature, count] : skipped) {
      fmt::print("{} types are skipped: {} lacks the feature `{}`\n", count, GetParam(), feature);
    }
  }
};
INSTANTIATE_TEST_SUITE_P(, OpTable, testing::ValuesIn(backend_names()), [](const auto& test) { return test.param; });

TEST_P(OpTable, ComponentwiseOps) { run_family(component_probe); }
TEST_P(OpTable, Conversions) { run_family(conversion_probe); }
TEST_P(OpTable, VectorsMemoryAndControlFlow) { run_family(value_probe); }
TEST_P(OpTable, PlaneOps) { run_family(plane_probe); }
TEST_P(OpTable, Atomics) { run_family(atomic_probe); }

TEST_P(OpTable, OpsWithNoType) {
  for (const Scenario& scenario : scenarios) {
    if (const auto missing = passes::find_missing_feature(*parse(scenario_text(scenario.body)), features())) {
      EXPECT_ERROR(fmt::format("needs the feature `{}`", missing->name), run_scenario(queue(), scenario));
    } else {
      run_scenario(queue(), scenario);
    }
  }
}

TEST_P(OpTable, InlinePtxRunsOnCudaAndIsRefusedElsewhere) {
  const Scenario scenario{inline_ptx_body, [](std::uint32_t x, std::uint32_t, std::uint32_t) { return x + 7; }};
  if (GetParam() == "cuda") {
    run_scenario(queue(), scenario);
  } else {
    EXPECT_ERROR(on_check() ? "PTX" : "needs a CUDA device", run_scenario(queue(), scenario));
  }
}

TEST(OpTableCoverage, EveryRowIsRun) {
  std::set<Opcode> run;
  const auto note_ops = [&](const Module& module) {
    for (const Function* function : module.functions) walk(*function, [&](Op& op) { run.insert(op.code); });
  };
  for (const Scenario& scenario : scenarios) note_ops(*parse(scenario_text(scenario.body)));
  note_ops(*parse(scenario_text(inline_ptx_body)));
  for (const Family family : {component_probe, conversion_probe, value_probe, plane_probe, atomic_probe}) {
    for (const DType scalar : {DType::Bool, DType::I32, DType::F32, DType::C32}) {
      Batch batch(64);
      for (const unsigned width : {1, 4}) add_probes(batch, family, Type::vector(scalar, width));
      note_ops(batch.module());
    }
  }
  for (const OpInfo& row : op_table()) {
    if (is_matrix_op(row.code) || is_async_op(row.code)) continue;  // tests/matrix runs these.
    EXPECT_TRUE(run.contains(row.code)) << "no probe or scenario runs " << row.name;
  }
}

}  // namespace
}  // namespace cubist::test
