// The SPIR-V of random kernels is valid, which needs no device, and is right where the device has less to offer.
#include <cstdio>
#include <cstdlib>

#include "fuzz/compare.hpp"
#include "fuzz/round.hpp"
#include "ir/text.hpp"
#include "passes/passes.hpp"
#include "vulkan/fixture.hpp"

namespace cubist::fuzz {
namespace {

bool is_valid(const targets::Code& code) {
  // NOLINTNEXTLINE(bugprone-command-processor): the command is fixed
  std::FILE* validator = popen("spirv-val --target-env vulkan1.3 -", "w");
  if (!validator) return false;
  std::fwrite(code.text.data(), 1, code.text.size(), validator);
  return pclose(validator) == 0;
}

TEST(SpirvValidator, AcceptsRandomKernels) {
  // NOLINTNEXTLINE(bugprone-command-processor): the command is fixed
  if (std::system("command -v spirv-val >/dev/null") != 0) GTEST_SKIP() << "spirv-val is not on the PATH";
  for_each_seed(40, [&](std::uint64_t seed) {
    const auto module = ir::parse(generate(seed).ir);
    passes::define(*module);
    EXPECT_TRUE(is_valid(targets::spirv::translate(*module))) << "seed " << seed;
  });
}

VULKAN_SUITE(WeakestVulkan);

TEST_P(WeakestVulkan, RandomKernelsAgree) {
  const auto driver = backends::vulkan::open(test::weakest_adapter());
  Comparison comparison(*driver);
  for_each_seed(20, [&](std::uint64_t seed) {
    const Verdict verdict = comparison.judge(generate(seed, driver->properties()));
    EXPECT_TRUE(verdict.kind == Verdict::Agree || verdict.kind == Verdict::Skipped)
        << "seed " << seed << ": " << verdict.detail;
  });
}

}  // namespace
}  // namespace cubist::fuzz
