// What can be tested of HIP without an AMD GPU.
#include "targets/hip/hip.hpp"

#include <fmt/core.h>

#include <cstring>

#include "backends/hip/api.hpp"
#include "backends/hip/compiler.hpp"
#include "fuzz/case.hpp"
#include "fuzz/round.hpp"
#include "ir/text.hpp"
#include "passes/passes.hpp"
#include "source/kernels.hpp"
#include "support/devices.hpp"
#include "support/stack.hpp"

namespace cubist::test {
namespace {

using backends::hip::Compiler;
using targets::hip::parse_architecture;

std::string source_of(ir::Module& module, std::string_view architecture) {
  return targets::hip::translate(module, parse_architecture(architecture)).text;
}

TEST(HipTarget, KnowsEachGenerationsWaves) {
  for (const char* name : {"gfx900", "gfx90a", "gfx942", "gfx950"})
    EXPECT_EQ(parse_architecture(name).wave_size(), 64U);
  for (const char* name : {"gfx1030", "gfx1100", "gfx1201"}) EXPECT_EQ(parse_architecture(name).wave_size(), 32U);
}

TEST(HipTarget, RefusesWhatItCannotCompile) {
  for (const char* name : {"", "gfx", "gfx803", "gfxa00", "gfx11000", "sm_90", "gfx942 -O0", "gfx942:xnack+"}) {
    EXPECT_ERROR("unknown HIP architecture", parse_architecture(name)) << name;
  }
  EXPECT_ERROR("gfx1100 has planes of at most 32 units, not 64", source_of(*small_kernel("", 64), "gfx1100"));
  EXPECT_ERROR("k.cpp:7: inline_ptx needs a CUDA device",
               source_of(*small_kernel("inline_ptx \"trap;\" {effects = 2} @\"k.cpp\":7"), "gfx942"));
}

TEST(HipTarget, KeepsTheLanesOfATripTogether) {
  const std::string source = source_of(*small_kernel(R"(
    %lane = lane_pos
    loop ^l(%i = %lane) {
      %done = less %i, u32(5)
      if %done {
        %sum = plane_sum %i
        store %out, %lane, true, %sum
        break ^l
      } else {
        yield
      }
      %next = load %out, %i, true : u32
      continue ^l %next
    })"),
                                       "gfx1100");
  EXPECT_TRUE(contains(source, "for (;; __builtin_amdgcn_wave_barrier())"));
  EXPECT_LT(source.find("continue;"), source.find("break;"));
}

/// Skipped, with the reason, where ROCm's libraries are missing, unless CUBIST_REQUIRE_DEVICES names "hiprtc".
class Rocm : public testing::Test {
protected:
  void SetUp() override {
    const std::string reason = error_of([] { Compiler::get(); });
    if (reason == "no error") return;
    if (is_required("hiprtc")) FAIL() << reason;
    GTEST_SKIP() << reason;
  }
};

TEST_F(Rocm, RuntimeHasEachFunctionThatWeCall) {
  EXPECT_TRUE(contains(backends::hip::api().describe(backends::hip::Result::OutOfMemory), "hipErrorOutOfMemory"));
  EXPECT_TRUE(contains(backends::hip::api().describe(backends::hip::Result::NotReady), "hipErrorNotReady"));
}

TEST_F(Rocm, CompilersComplaintIsAnError) {
  EXPECT_ERROR("undeclared identifier 'missing'", Compiler::get().compile("int x = missing;", "gfx942"));
}

class Hiprtc : public Rocm, public testing::WithParamInterface<std::string> {
protected:
  static DeviceProperties device() { return {.plane_size = parse_architecture(GetParam()).wave_size()}; }

  /// A code object names its architecture, and describes each kernel under a symbol that ends in ".kd".
  static void expect_compiles(ir::Module& module) {
    const targets::Code code = targets::hip::translate(module, parse_architecture(GetParam()));
    const std::string object = Compiler::get().compile(code.text, GetParam());
    EXPECT_TRUE(object.starts_with("\177ELF") && object.contains(code.entry + ".kd") &&
                object.contains("amdhsa--" + GetParam()));
  }
};
INSTANTIATE_TEST_SUITE_P(, Hiprtc, testing::Values("gfx942", "gfx1100"), [](const auto& test) { return test.param; });

TEST_P(Hiprtc, CompilesRandomKernels) {
  fuzz::for_each_seed(10, [&](std::uint64_t seed) {
    const auto module = ir::parse(fuzz::generate(seed, device()).ir);
    passes::define(*module);
    EXPECT_NO_THROW(expect_compiles(*module)) << "seed " << seed;
  });
}

TEST_P(Hiprtc, CompilesTheOpTable) {
  for_each_batch(device(), [&](Batch& batch) {
    batch.finish();
    EXPECT_NO_THROW(expect_compiles(batch.module()));
  });
}

TEST_P(Hiprtc, CompilesDumpedKernels) {
  const unsigned count = for_each_dumped_kernel(device(), expect_compiles);
  if (count == 0) GTEST_SKIP() << "CUBIST_TEST_KERNELS names no folder of kernels";
  fmt::print("{} kernels compile\n", count);
}

TEST_P(Hiprtc, CompilesALongChainWhateverTheCallersStack) {
  std::string text = R"(cubist 1
launch units(4, 1, 1) plane(32)
kernel "chain"(%out: ptr<global, [u32]>, %count0: u32) {
  %unit = unit_pos {axis = x}
  %limit = mul %unit, u32(4000)
)";
  for (unsigned i = 0; i < 600; ++i) {
    text += fmt::format(
        "%below{0} = less u32({0}), %limit\n%more{0} = add %count{0}, u32(1)\n"
        "%count{1} = select %below{0}, %more{0}, %count{0}\n",
        i, i + 1);
  }
  const auto module = ir::parse(text + "store %out, %unit, true, %count600\nreturn\n}\n");
  module->facts.plane_size = device().plane_size;
  passes::define(*module);
  with_stack(std::size_t{192} << 10, [&] { expect_compiles(*module); });
}

TEST_P(Hiprtc, KernelsNameStaysText) { expect_compiles(*small_kernel("", 32, R"(a(){}\0a#error \"\\)")); }

}  // namespace
}  // namespace cubist::test
