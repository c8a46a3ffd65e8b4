// The PTX of random kernels assembles, which needs no GPU.
#include <gtest/gtest.h>

#include <array>
#include <cstdio>
#include <cstdlib>

#include "fuzz/round.hpp"
#include "fuzz/shrink.hpp"
#include "ir/text.hpp"
#include "passes/passes.hpp"
#include "targets/ptx/ptx.hpp"

namespace cubist::fuzz {
namespace {

/// Why the kernel does not assemble; empty if it does.
std::string refusal(const Case& test, const char* architecture) try {
  const auto module = ir::parse(test.ir);
  passes::define(*module);
  const targets::Code code = targets::ptx::translate(*module, targets::ptx::parse_architecture(architecture));
  // Recent assemblers make no code for the oldest machines, but still hold the text to its `.target`.
  // NOLINTNEXTLINE(bugprone-command-processor): the command is fixed
  std::FILE* assembler = popen("ptxas -O0 -arch sm_90 -o /dev/null -", "w");
  if (!assembler) return "ptxas does not start";
  std::fwrite(code.text.data(), 1, code.text.size(), assembler);
  return pclose(assembler) == 0 ? "" : "ptxas refuses it";
} catch (const Error& error) {
  return error.what();
}

TEST(Assembler, AcceptsRandomKernels) {
  // NOLINTNEXTLINE(bugprone-command-processor): the command is fixed
  if (std::system("command -v ptxas >/dev/null") != 0) GTEST_SKIP() << "ptxas is not on the PATH";
  constexpr std::array architectures{"sm_90", "sm_80", "sm_90", "sm_70", "sm_89"};
  for_each_seed(20, [&](std::uint64_t seed) {
    const char* architecture = architectures[seed % architectures.size()];
    Case test = generate(seed);
    const std::string reason = refusal(test, architecture);
    if (reason.empty()) return;
    if (!HasFailure())
      test = shrink(test, [&](const Case& smaller) { return refusal(smaller, architecture) == reason; });
    FAIL() << "seed " << seed << " for " << architecture << ": " << reason << (HasFailure() ? "" : "\n" + test.text());
  });
}

}  // namespace
}  // namespace cubist::fuzz
