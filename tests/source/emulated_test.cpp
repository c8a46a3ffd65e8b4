// HIP and Metal source, run on the host, gives what `check` does.
#include <fmt/core.h>

#include "fuzz/compare.hpp"
#include "fuzz/round.hpp"
#include "fuzz/shrink.hpp"
#include "source/emulator.hpp"
#include "source/kernels.hpp"
#include "support/devices.hpp"

namespace cubist::test {
namespace {

struct Subject {
  const char* target;
  unsigned plane_size;
};

class Emulated : public testing::TestWithParam<Subject> {
protected:
  void SetUp() override {
    if (const std::string reason = emulator_unavailable(); !reason.empty()) GTEST_SKIP() << reason;
  }

  const std::unique_ptr<backends::Driver> driver = open_emulator(GetParam().target, GetParam().plane_size);
};
INSTANTIATE_TEST_SUITE_P(, Emulated,
                         testing::Values(Subject{"gfx942", 64}, Subject{"gfx942", 32}, Subject{"gfx1100", 32},
                                         Subject{"metal", 32}),
                         [](const auto& test) {
                           return fmt::format("{}_{}", test.param.target, test.param.plane_size);
                         });

TEST_P(Emulated, RandomKernelsAgree) {
  using fuzz::Verdict;
  fuzz::Comparison comparison(*driver);
  unsigned agreed = 0;
  fuzz::for_each_seed(10, [&](std::uint64_t seed) {
    const fuzz::Case test = fuzz::generate(seed, driver->properties());
    const Verdict verdict = comparison.judge(test);
    agreed += verdict.kind == Verdict::Agree ? 1 : 0;
    if (verdict.kind == Verdict::Agree || verdict.kind == Verdict::Skipped) return;
    const auto fails = [&](const fuzz::Case& smaller) {
      fuzz::note_progress();
      return comparison.judge(smaller).kind == verdict.kind && comparison.validate(smaller).kind == Verdict::Agree;
    };
    const bool shrinks = !HasFailure() && fuzz::setting("CUBIST_FUZZ_SHRINK", 1) != 0;
    FAIL() << "seed " << seed << ": " << verdict.detail << (shrinks ? "\n" + fuzz::shrink(test, fails).text() : "");
  });
  fmt::print("{} random kernels agree\n", agreed);
  EXPECT_GT(agreed, 0U);
}

TEST_P(Emulated, OpTable) {
  for_each_batch(driver->properties(), [&](Batch& batch) { batch.run(*driver); });
}

TEST_P(Emulated, DumpedKernelsCompile) {
  const unsigned count = for_each_dumped_kernel(driver->properties(),
                                                [&](ir::Module& module) { driver->load(driver->translate(module)); });
  if (count == 0) GTEST_SKIP() << "CUBIST_TEST_KERNELS names no folder of kernels";
  fmt::print("{} kernels compile\n", count);
}

}  // namespace
}  // namespace cubist::test
