// What the targets that no device here runs make of the matrix ops.
#include <fmt/core.h>

#include "backends/matrix_probe.hpp"
#include "ir/matrix.hpp"
#include "ir/text.hpp"
#include "ir/walk.hpp"
#include "matrix/support.hpp"
#include "passes/expand/matrix.hpp"
#include "passes/passes.hpp"
#include "runtime/device_state.hpp"
#include "targets/hip/hip.hpp"
#include "targets/metal/metal.hpp"
#include "targets/ptx/ptx.hpp"
#include "targets/spirv/spirv.hpp"

namespace cubist::test {
namespace {

std::unique_ptr<ir::Module> defined(std::string_view body, unsigned plane = 32) {
  auto module = ir::parse(fmt::format(R"(cubist 1
    launch units(128, 1, 1) plane({}) aligned
    kernel "k"(%in: ptr<global, [f16x8]>, %out: ptr<global, [f32x4]>, %first: u32) {{
      %lane = lane_pos
      {}
      return
    }})",
                                      plane, body));
  passes::define(*module);
  return module;
}

constexpr std::string_view one_product = R"(
  %a = load %in, %lane, true : f16x8
  %b = extract %a : f16x4
  %d = mma %a, %b, f32x4(1) : f32x4
  store %out, %lane, true, %d)";

unsigned count(const ir::Module& module, ir::Opcode code) {
  unsigned found = 0;
  ir::walk(module.kernel(), [&](const ir::Op& op) { found += op.code == code ? 1 : 0; });
  return found;
}

TEST(Targets, SpirvMultipliesCooperativeMatrices) {
  const targets::Code code = targets::spirv::translate(*defined(one_product), {.f16_fragments = true});
  EXPECT_TRUE(code.text.contains("SPV_KHR_cooperative_matrix"));
  EXPECT_FALSE(targets::spirv::translate(*defined(one_product)).text.contains("SPV_KHR_cooperative_matrix"));
  if (!has_program("spirv-val")) GTEST_SKIP() << "spirv-val is not on the PATH";
  EXPECT_EQ(output_on("spirv-val --target-env vulkan1.3", code.text), "");
}

TEST(Targets, HipAndMetalUseTheFallback) {
  const auto gfx942 = targets::hip::parse_architecture("gfx942");
  EXPECT_TRUE(contains(targets::hip::translate(*defined(one_product, 64), gfx942).text, "fma"));
  EXPECT_TRUE(contains(targets::metal::translate(*defined(one_product)).text, "simd_shuffle"));
  EXPECT_ERROR("gfx942 cannot run sync_cluster", targets::hip::translate(*defined("sync_cluster", 64), gfx942));
  EXPECT_ERROR("sm_90 cannot run warpgroup_fence", targets::ptx::translate(*defined("warpgroup_fence"), {90}));
}

TEST(Targets, TheFallbackWorksOutOtherLanesRowsWithoutShuffles) {
  const auto shuffles = [](std::string_view row) {
    const auto module = defined(fmt::format(R"(
      %tile = alloc : ptr<shared, [1024 x f32]>
      %row = {}
      %scaled = mul %row, u32(4)
      %index = add %scaled, %first
      %blocks = load_matrix %tile, %index : f32x4
      store %out, %lane, true, %blocks)",
                                            row));
    passes::expand_matrix_ops(*module, "test");
    return count(*module, ir::Opcode::PlaneShuffle);
  };
  EXPECT_EQ(shuffles("xor %lane, u32(5)"), 0);
  EXPECT_EQ(shuffles("plane_inclusive_sum u32(1)"), 4);
}

MATRIX_SUITE(Probe);

TEST_P(Probe, AcceptsADeviceThatMultipliesRight) {
  if (plane() != ir::fragment_lanes) GTEST_SKIP() << GetParam() << " has planes of " << plane();
  EXPECT_TRUE(backends::multiplies_fragments(*queue().device().state().driver));
}

TEST(Targets, TheProbeRefusesAnotherLayout) {
  // A driver in which lanes 0 and 1 have each other's rows of B.
  struct Twisted final : backends::Driver {
    Driver& real = *Device::open("check").state().driver;

    targets::Code translate(ir::Module& module) override {
      ir::walk(module.kernel(), [&](ir::Op& op) {
        ir::Builder b(module.kernel(), op);
        if (op.code != ir::Opcode::Mma) return;
        op.operands[1] = b.emit(ir::Opcode::PlaneShuffleXor, {op.operands[1], b.constant(DType::U32, 1)});
      });
      return real.translate(module);
    }
    const DeviceProperties& properties() const override { return real.properties(); }
    std::unique_ptr<backends::Program> load(const targets::Code& code) override { return real.load(code); }
    backends::Address allocate(std::size_t bytes) override { return real.allocate(bytes); }
    void release(backends::Address address) noexcept override { real.release(address); }
    void adopt(backends::Address address, std::size_t bytes) override { real.adopt(address, bytes); }
    std::unique_ptr<backends::Stream> create_stream() override { return real.create_stream(); }
    std::unique_ptr<backends::Stream> borrow_stream(void* native) override { return real.borrow_stream(native); }
  } twisted;
  EXPECT_FALSE(backends::multiplies_fragments(twisted));
}

}  // namespace
}  // namespace cubist::test
