#include "runtime/tuning/race.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include <cubist/error.hpp>

namespace cubist::tuning {
namespace {

using enum Trial::Outcome;

/// Candidates of known speeds, and a clock that they alone move.
class MockTrack final : public Track {
public:
  explicit MockTrack(std::vector<double> each) : seconds(std::move(each)), runs(seconds.size()) {}

  std::vector<Trial> race(double budget) {
    std::vector<Trial> trials(seconds.size());
    tuning::race(trials, *this, budget);
    return trials;
  }

  double now() override { return std::floor(elapsed / tick) * tick; }
  void reset() override { elapsed += 3e-6; }
  double try_out(std::size_t candidate) override {
    elapsed += compiling;
    return time(candidate, 1);
  }
  void keep_as_reference() override {}
  std::string difference() override { return ""; }
  double time(std::size_t candidate, unsigned repeats) override {
    if (repeats > 1 && candidate == unrepeatable) throw Error("not twice");
    const double start = now();
    elapsed += seconds[candidate] * repeats + (++timings == interrupted ? 0.02 : 0);
    runs[candidate] += repeats;
    return now() - start;
  }

  std::vector<double> seconds;
  std::vector<unsigned> runs;
  double tick = 1e-9;
  double compiling = 0;
  double elapsed = 0;
  unsigned timings = 0;
  unsigned interrupted = 0;  ///< The timing that another program delays.
  std::size_t unrepeatable = SIZE_MAX;
};

TEST(Race, RanksCandidatesThatAreShorterThanAClockTick) {
  for (const double tick : {65'536e-9, 1e-3}) {
    for (int phase = 0; phase < 64; ++phase) {
      MockTrack track({40e-6, 5e-6, 40e-6});
      track.tick = tick;
      track.elapsed = tick * phase / 64;
      const std::vector<Trial> trials = track.race(1);
      EXPECT_EQ(trials[1].outcome, Won) << tick << " " << phase;
      EXPECT_NEAR(trials[1].seconds, 5e-6, tick < 1e-3 ? 0.5e-6 : 5e-6);
    }
  }
}

TEST(Race, RunsAThousandTimesSlowerCandidateOnce) {
  for (const std::size_t slow : {0, 1, 2}) {
    MockTrack track({0.5e-3, 0.4e-3, 0.6e-3});
    track.seconds[slow] = 0.5;
    const std::vector<Trial> trials = track.race(1);
    EXPECT_EQ(trials[slow == 1 ? 0 : 1].outcome, Won);
    EXPECT_EQ(track.runs[slow], 1);
    EXPECT_LT(track.elapsed, 0.6);
  }
}

TEST(Race, KeepsToItsBudget) {
  MockTrack slow_to_compile({9e-4, 8e-4, 7e-4, 6e-4, 5e-4, 4e-4});
  slow_to_compile.compiling = 0.3;
  const std::vector<Trial> trials = slow_to_compile.race(1);
  EXPECT_EQ(trials[2].outcome, Won);
  EXPECT_EQ(trials[3].outcome, Untried);
  EXPECT_LT(slow_to_compile.elapsed, 1);

  MockTrack slow_to_run({0.11, 0.1, 0.12});
  EXPECT_EQ(slow_to_run.race(1)[1].outcome, Won);
  EXPECT_LE(slow_to_run.elapsed, 1);

  MockTrack no_time({2e-3, 1e-3});
  EXPECT_EQ(no_time.race(0)[0].outcome, Won);
  EXPECT_EQ(no_time.runs, std::vector<unsigned>({1, 0}));
}

TEST(Race, IsNotSwayedByOneInterruption) {
  for (unsigned timing = 1; timing < 30; ++timing) {
    MockTrack track({110e-6, 100e-6, 300e-6});
    track.interrupted = timing;
    EXPECT_EQ(track.race(1)[1].outcome, Won) << timing;
  }
}

TEST(Race, CopesWithCandidatesThatTakeNoTimeOrCannotRepeat) {
  EXPECT_EQ(MockTrack({1e-6, 0}).race(1)[1].outcome, Won);
  MockTrack track({20e-6, 10e-6});
  track.unrepeatable = 1;
  EXPECT_EQ(track.race(1)[1].outcome, Won);
}

}  // namespace
}  // namespace cubist::tuning
