// A kernel means the same whichever host compiler built it.
#include "compilers/probe.hpp"
#include "ir/fingerprint.hpp"
#include "ir/module.hpp"
#include "run.hpp"

namespace cubist::test {
namespace {

std::vector<Probe>& probes() {
  static std::vector<Probe> all;
  return all;
}

DEVICE_SUITE(HostCompilers);

TEST_P(HostCompilers, EvaluateOperandsInTheOrderThatTheLanguageReliesOn) {
  ASSERT_FALSE(probes().empty());
  for (const Probe& probe : probes()) {
    EXPECT_EQ(run_on<int>(queue(), counting<int>(12), {1, 1}, probe.ordered),
              (Values<int>{0, 1, 2, 13, 4, 6, 16, 7, 108, 18, 4, 22}))
        << probe.compiler;
  }
}

TEST_P(HostCompilers, GiveTheSameResultsForTheFourKernels) {
  const auto results = [&](const Probe& probe) {
    const Buffer<float> x = queue().upload(counting<float>(1024, -512));
    const Buffer<float> y = queue().zeros<float>(1024);
    const Buffer<unsigned> image = queue().zeros<unsigned>(1024);
    probe.run_four(queue(), x, y, image);
    return std::tuple(queue().read(x), queue().read(y), queue().read(image));
  };
  const auto first = results(probes().at(0));
  EXPECT_EQ(std::get<2>(first)[16 * 32 + 16], 50U);
  for (const Probe& probe : probes()) EXPECT_EQ(results(probe), first) << probe.compiler;
}

TEST(HostCompiler, LeavesNoTraceInAKernelsFingerprint) {
  const auto fingerprint = [](void (*trace)(ir::Module&)) {
    ir::Module module;
    trace(module);
    return ir::fingerprint(module);
  };
  for (const Probe& probe : probes()) {
    for (std::size_t i = 0; i < probe.trace_four.size(); ++i) {
      EXPECT_TRUE(fingerprint(probe.trace_four[i]) == fingerprint(probes().at(0).trace_four[i]))
          << probe.compiler << ", kernel " << i + 1;
    }
  }
}

}  // namespace

bool add_probe(Probe probe) {
  probes().push_back(std::move(probe));
  return true;
}

}  // namespace cubist::test
