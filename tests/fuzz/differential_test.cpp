// Random kernels give the same bits on every device as their unoptimised IR does on `check`.
#include <fmt/core.h>

#include <map>

#include "fuzz/compare.hpp"
#include "fuzz/round.hpp"
#include "fuzz/shrink.hpp"
#include "ir/matrix.hpp"
#include "ir/text.hpp"
#include "ir/walk.hpp"
#include "support/devices.hpp"

namespace cubist::fuzz {
namespace {

/// Messages that differ only in their numbers and types come from one fault.
std::string gist(const Verdict& verdict) {
  std::string letters;
  for (const char c : verdict.kind == Verdict::Throws ? verdict.detail : "") {
    if (std::isalpha(static_cast<unsigned char>(c)) && letters.size() < 24) letters += c;
  }
  return letters;
}

Case shrink_failure(Comparison& comparison, const Case& failing, const Verdict& verdict) {
  return shrink(failing, [&](const Case& candidate) {
    note_progress();
    const Verdict now = comparison.judge(candidate);
    if (now.kind != verdict.kind || gist(now) != gist(verdict)) return false;
    return now.kind == Verdict::Throws || comparison.validate(candidate).kind == Verdict::Agree;
  });
}

void run_round(const std::string& subject, unsigned default_count) {
  Comparison device(subject);
  Comparison optimizer("check");
  std::uint64_t shrinks_left = setting("CUBIST_FUZZ_SHRINK", 1);
  unsigned agreed = 0;
  std::map<std::string, unsigned> skipped;
  for_each_seed(default_count, [&](std::uint64_t seed) {
    Case test = generate(seed, device.properties());
    if (setting("CUBIST_FUZZ_PRINT", 0)) fmt::print(stderr, "{}", test.text());
    Verdict verdict = device.judge(test);
    if (verdict.kind == Verdict::Agree) {
      ++agreed;
      return;
    }
    if (verdict.kind == Verdict::Skipped) {
      ++skipped[verdict.detail];
      return;
    }
    if (const Verdict validity = device.validate(test); validity.kind == Verdict::Invalid) {
      FAIL() << "seed " << seed << " has no one right answer: " << validity.detail
             << (shrinks_left ? "\n" + test.text() : "");
    }
    const Verdict optimized = optimizer.judge(test);
    const bool shared_fault = optimized.kind != Verdict::Agree;
    if (shared_fault) verdict = optimized;
    if (shrinks_left > 0) {
      --shrinks_left;
      Comparison& culprit = shared_fault ? optimizer : device;
      test = shrink_failure(culprit, test, verdict);
      verdict.detail = culprit.judge(test).detail + "\n" + test.text();
    }
    FAIL() << "seed " << seed << ", in " << (shared_fault ? "the shared passes" : subject) << ": " << verdict.detail;
  });
  fmt::print("{} random kernels agree on {}\n", agreed, subject);
  for (const auto& [feature, count] : skipped)
    fmt::print("{} are skipped: it lacks the feature `{}`\n", count, feature);
}

DEVICE_SUITE(Fuzz);

TEST_P(Fuzz, RandomKernelsAgree) { run_round(GetParam(), on_check() ? 200 : takes_a_sample() ? 40 : 80); }

class PtxLowering : public testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(, PtxLowering, testing::Values("sm_70", "sm_90"), [](const auto& test) { return test.param; });

TEST_P(PtxLowering, RandomKernelsAgree) { run_round(GetParam(), 60); }

TEST(Generator, KernelsHaveOneRightAnswer) {
  Comparison comparison("check");
  for_each_seed(40, [&](std::uint64_t seed) {
    const Verdict verdict = comparison.validate(generate(seed));
    EXPECT_EQ(verdict.kind, Verdict::Agree) << "seed " << seed << ": " << verdict.detail;
  });
}

TEST(Generator, ReachesEveryOpThatAllDevicesRun) {
  std::vector<bool> seen(ir::op_table().size());
  // These are the business of the runtime or of one target, but for `unreachable`, which is never run.
  for (const ir::Opcode code : {ir::Opcode::Print, ir::Opcode::Assert, ir::Opcode::InlinePtx, ir::Opcode::Misalignment,
                                ir::Opcode::Unreachable}) {
    seen[static_cast<std::size_t>(code)] = true;
  }
  // The bits of a matrix product are the device's, and asynchronous work needs features.
  for (const ir::OpInfo& row : ir::op_table()) {
    if (ir::is_matrix_op(row.code) || ir::is_async_op(row.code)) seen[static_cast<std::size_t>(row.code)] = true;
  }
  const auto unseen = [&] { return static_cast<std::size_t>(std::ranges::find(seen, false) - seen.begin()); };
  for (std::uint64_t seed = 0; seed < 5000 && unseen() < seen.size(); ++seed) {
    const auto module = ir::parse(generate(seed).ir);
    for (const ir::Function* function : module->functions) {
      ir::walk(*function, [&](const ir::Op& op) { seen[static_cast<std::size_t>(op.code)] = true; });
    }
  }
  ASSERT_EQ(unseen(), seen.size()) << ir::op_table()[unseen()].name;
}

TEST(Generator, CasesReadBackFromTheirText) {
  const std::string text = generate(1).text();
  EXPECT_EQ(Case::parse(text).text(), text);
}

TEST(Shrinker, LeavesLittleButTheCause) {
  const auto has_cause = [](const Case& test) { return test.ir.contains("= atomic_xor"); };
  std::uint64_t seed = 0;
  while (!has_cause(generate(seed))) ++seed;
  const Case small = shrink(generate(seed), has_cause);
  EXPECT_TRUE(has_cause(small));
  EXPECT_LT(std::ranges::count(small.ir, '\n'), 14) << small.ir;
}

}  // namespace
}  // namespace cubist::fuzz
