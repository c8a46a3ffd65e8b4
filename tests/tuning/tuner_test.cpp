#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <list>
#include <thread>

#include <cubist/autotune.hpp>
#include <cubist/cubist.hpp>

#include "store/sandbox/sandbox.hpp"
#include "support/devices.hpp"

namespace cubist::test {
namespace {

using enum Trial::Outcome;
using Floats = Buffer<float>;
using InPlace = Tuner<Floats>;

DEVICE_SUITE(Tuning);

/// No test here depends on which of two right candidates is faster, or on the time that is left.
const TuningOptions ample{.budget_seconds = 100};

void scale(Slice<Vec<float>> values, F32 factor) {
  if_ (absolute_pos() < values.size()) values[absolute_pos()] *= factor;
}

void scale_into(Slice<const float> in, Slice<float> out, Index count) {
  if_ (absolute_pos() < count) out[absolute_pos()] = in[absolute_pos()] * 2;
}

void accumulate(Slice<const float> in, Slice<float> total) {
  if_ (absolute_pos() < in.size()) atomic_add(total, 0, in[absolute_pos()]);
}

InPlace::Candidate scaling(std::string name, float factor = 2, unsigned width = 1) {
  return {std::move(name), [=](const Queue& queue, const Floats& values) {
            launch<scale>(queue, cover(values.size(), 32), vectorized(values, width), factor);
          }};
}

InPlace::Candidate slowed(InPlace::Candidate candidate, unsigned microseconds = 30'000) {
  candidate.run = [run = candidate.run, microseconds](const Queue& queue, const Floats& values) {
    usleep(microseconds);
    run(queue, values);
  };
  return candidate;
}

InPlace::Candidate counted(InPlace::Candidate candidate, std::atomic<int>& runs) {
  candidate.run = [run = candidate.run, &runs](const Queue& queue, const Floats& values) {
    ++runs;
    run(queue, values);
  };
  return candidate;
}

/// Doubles `count` threes, checks them, and returns who did it.
std::string doubled(const InPlace& tuner, const Queue& queue, std::size_t count = 8) {
  const Floats values = queue.upload(std::vector(count, 3.0F));
  std::string name = tuner.run(queue, {bucket(count)}, values);
  EXPECT_EQ(queue.read(values), std::vector(count, 6.0F));
  return name;
}

template <class... Args>
std::vector<Trial::Outcome> outcomes(const Tuner<Args...>& tuner) {
  std::vector<Trial::Outcome> all;
  for (const TuningResult& result : tuner.results()) {
    for (const Trial& trial : result.trials) all.push_back(trial.outcome == Slower ? Won : trial.outcome);
  }
  return all;
}

/// Stands for Won or Slower in `outcomes`.
constexpr Trial::Outcome Right = Won;

TEST(Bucket, RoundsUpToAPowerOfTwo) {
  for (const auto& [size, expected] : {std::pair{0, 0}, {1, 1}, {2, 2}, {3, 4}, {512, 512}, {513, 1024}}) {
    EXPECT_EQ(bucket(size), expected);
  }
}

TEST_P(Tuning, TrialsLeaveTheUsersDataAlone) {
  const auto in_cubes_of = [](unsigned units) {
    return [=](const Queue& on, const Floats& in, const Floats& total) {
      launch<accumulate>(on, cover(in.size(), units), in, total);
    };
  };
  const Tuner<Floats, Floats> sum("sum", {{"32", in_cubes_of(32)}, {"64", in_cubes_of(64)}});
  const Floats total = queue().zeros<float>(1);
  sum.run(queue(), {}, queue().upload(std::vector(120, 1.0F)), total);
  EXPECT_EQ(queue().read(total)[0], 120);

  doubled(InPlace("double", {scaling("plain"), scaling("wide", 2, 4)}), queue());
}

TEST_P(Tuning, WrongAndFailingCandidatesLose) {
  const auto assertion = kernel("assertion", [](U32 zero) { assert_(zero == 1, "it asserted"); });
  const auto asserts = [&](const Queue& on, const Floats&) { assertion(on, {1, 1}, 0); };
  const auto asserts_then_throws = [&](const Queue& on, const Floats& values) {
    asserts(on, values);
    throw Error("it threw");
  };
  const InPlace tuner("double",
                      {scaling("too wide", 2, 16),
                       {"throws", asserts_then_throws},
                       slowed(scaling("plain")),
                       scaling("a little off", 2.002F),
                       scaling("not a number", NAN),
                       {"idle", [](const Queue&, const Floats&) {}},
                       {"asserts", asserts}},
                      ample);
  EXPECT_EQ(doubled(tuner, queue()), "plain");
  EXPECT_EQ(outcomes(tuner), std::vector({Failed, Failed, Right, Wrong, Wrong, Wrong, Failed}));
  const std::string text = tuner.results().at(0).text();
  EXPECT_TRUE(contains(text, "buffer 1 has 3 in element 0, where the reference has 6"));
  EXPECT_TRUE(contains(text, "it asserted"));
}

TEST_P(Tuning, TheToleranceCanBeSet) {
  const InPlace tuner("double", {scaling("plain"), scaling("near", 2.002F), scaling("far", 2.1F)}, {100, 0.01});
  tuner.run(queue(), {}, queue().upload(std::vector(8, 3.0F)));
  EXPECT_EQ(outcomes(tuner), std::vector({Right, Right, Wrong}));
}

/// Whether a candidate that writes `got` passes, when the reference writes `expected`.
template <class T>
bool passes(const Queue& queue, const std::vector<T>& expected, const std::vector<T>& got) {
  const auto writing = [](const std::vector<T>& values) {
    return [&values](const Queue& on, const Buffer<T>& out) { on.write(out, values); };
  };
  const Tuner<Output<Buffer<T>>> tuner("write", {{"reference", writing(expected)}, {"other", writing(got)}}, ample);
  tuner.run(queue, {}, queue.empty<T>(expected.size()));
  return outcomes(tuner).at(1) == Right;
}

TEST_P(Tuning, RoundingIsForgivenByType) {
  EXPECT_TRUE(passes<float>(queue(), {50, 0, NAN, INFINITY}, {50.001F, 1e-4F, -NAN, INFINITY}));
  EXPECT_FALSE(passes<float>(queue(), {50, 0, INFINITY}, {50, 0.2F, INFINITY}));
  EXPECT_FALSE(passes<float>(queue(), {50, INFINITY}, {50, -INFINITY}));
  EXPECT_FALSE(passes<float>(queue(), {1e-20F}, {2e-20F}));
  std::vector<float> long_one(64 * 64 + 1, 1);
  std::vector<float> last_off = long_one;
  long_one.back() = 0;
  last_off.back() = 1e-6F;
  EXPECT_TRUE(passes(queue(), long_one, last_off));
  last_off.back() = 1e-3F;
  EXPECT_FALSE(passes(queue(), long_one, last_off));

  EXPECT_TRUE(passes<double>(queue(), {1}, {1 + 1e-13}));
  EXPECT_FALSE(passes<double>(queue(), {1}, {1 + 1e-7}));
  EXPECT_TRUE(passes<bf16>(queue(), {bf16(256)}, {bf16(258)}));
  EXPECT_FALSE(passes<bf16>(queue(), {bf16(256)}, {bf16(272)}));
  EXPECT_TRUE(passes<f16>(queue(), {f16(0x1p-23)}, {f16(0x1p-24)}));
  EXPECT_TRUE(passes<int>(queue(), {1'000'000'000}, {1'000'000'000}));
  EXPECT_FALSE(passes<int>(queue(), {1'000'000'000}, {1'000'000'001}));
}

TEST_P(Tuning, AnAnswerThatIsAlreadyThereHidesNothing) {
  const auto skipping = [](std::size_t skipped) {
    return [=](const Queue& on, const Floats& in, const Floats& out) {
      launch<scale_into>(on, {1, 32}, in, out, in.size() - skipped);
    };
  };
  const Tuner<Floats, Output<Floats>> tuner("double", {{"all", skipping(0)}, {"no tail", skipping(1)}}, ample);
  tuner.run(queue(), {}, queue().upload(std::vector(9, 3.0F)), queue().upload(std::vector(9, 6.0F)));
  EXPECT_EQ(outcomes(tuner), std::vector({Right, Wrong}));

  const Floats both = queue().upload(std::vector(9, 3.0F));
  EXPECT_EQ(tuner.run(queue(), {1}, both, both), "all");
  EXPECT_EQ(queue().read(both), std::vector(9, 6.0F));
}

struct Nested {
  Floats whole;
  std::vector<Floats> parts;
  std::string note;
  Output<Tensor<float>> result;

  void visit_buffers(auto visit) {
    visit(whole);
    visit(parts);
    visit(result);
  }
};

TEST_P(Tuning, CopiesOverlapAndAlignLikeTheOriginals) {
  const Floats memory = queue().empty<float>(100);
  const Nested original{memory.slice(3, 50),
                        {memory.slice(40, 30), {}, memory.slice(81, 2)},
                        "kept",
                        Tensor<float>(memory.slice(90, 6), {2, 3}).flipped(0)};
  queue().fill(original.parts[2], 5);
  int trials = 0;
  const auto inspect = [&](const Queue& on, const Nested& given, int number) {
    if (given.whole.native() == original.whole.native() || ++trials > 2) return;
    EXPECT_EQ(given.parts[0].native() - given.whole.native(), 37);
    EXPECT_EQ(given.whole.memory().address % 256, original.whole.memory().address % 256);
    EXPECT_NE(given.parts[2].native(), original.parts[2].native());
    EXPECT_EQ(on.read(given.parts[2]), std::vector(2, 5.0F));
    EXPECT_EQ(given.note + std::to_string(number), "kept7");
    EXPECT_TRUE(given.result.offset() == 3 && given.result.strides()[0] == -3);
    EXPECT_TRUE(std::isnan(on.read(given.result.buffer())[0]));
  };
  const Tuner<Nested, int> tuner("inspect", {{"first", inspect}, {"second", inspect}}, ample);
  tuner.run(queue(), {}, original, 7);
  EXPECT_EQ(outcomes(tuner), std::vector({Right, Right}));
}

TEST_P(Tuning, AWinnerThatCannotRunThisProblemGivesWay) {
  InPlace::Candidate careful = scaling("wide", 2, 4);
  careful.accepts = [](const Floats& values) { return values.size() % 4 == 0; };
  for (const InPlace::Candidate& wide : {careful, scaling("wide", 2, 4)}) {
    const InPlace tuner("double", {slowed(scaling("plain")), wide, scaling("wrong", 3)}, ample);
    for (int round = 0; round < 2; ++round) {
      EXPECT_EQ(doubled(tuner, queue(), 8), "wide");
      EXPECT_EQ(doubled(tuner, queue(), 7), "plain");
    }
  }
  // A problem that it declines does not keep it from those that it can do.
  const InPlace tuner("double", {slowed(scaling("plain")), careful, slowed(scaling("other"))}, ample);
  EXPECT_NE(doubled(tuner, queue(), 7), "wide");
  EXPECT_EQ(doubled(tuner, queue(), 8), "wide");
}

TEST_P(Tuning, AWinnerThatFailsAfterWritingIsNotReplaced) {
  const auto in_two_steps = [](const Queue& on, const Floats& values) {
    scaling("", 4).run(on, values);
    scaling("", 0.5, 4).run(on, values);
  };
  const InPlace tuner("double", {slowed(scaling("plain")), {"two steps", in_two_steps}}, ample);
  EXPECT_EQ(doubled(tuner, queue(), 8), "two steps");
  EXPECT_THROW(doubled(tuner, queue(), 7), Error);
}

TEST_P(Tuning, ResultsPersistAndTravelInBundles) {
  std::atomic<int> runs = 0;
  const auto tunes = [&](const TuningOptions& options, const std::string& second = "wide", std::size_t count = 8) {
    runs = 0;
    const InPlace tuner("double", {counted(scaling("plain"), runs), counted(scaling(second, 2, 4), runs)}, options);
    doubled(tuner, queue(), count);
    return runs > 1;
  };
  if (is_second_process()) {
    EXPECT_FALSE(tunes(ample));
    return;
  }
  const Sandbox sandbox;
  EXPECT_TRUE(tunes({.budget_seconds = 0}));
  EXPECT_FALSE(tunes({.budget_seconds = 0}));
  EXPECT_TRUE(tunes(ample));
  EXPECT_FALSE(tunes({.budget_seconds = 1000}));
  EXPECT_TRUE(Process::same_test().passes());
  EXPECT_TRUE(tunes(ample, "another"));
  EXPECT_TRUE(tunes(ample, "wide", 16));
  EXPECT_FALSE(tunes(ample, "wide", 12));
  EXPECT_TRUE(tunes({.tolerance = 1e-6}));
  EXPECT_TRUE(tunes({.revision = "edited"}));

  EXPECT_EQ(export_bundle(sandbox / "bundle").tunings, 5);
  for (const std::string& path : cache_files(".tuning")) write_file(path, read_file(path).substr(0, 60));
  EXPECT_TRUE(tunes(ample));
  set_cache_settings({});
  import_bundle(sandbox / "bundle", queue().device());
  EXPECT_FALSE(tunes(ample, "another"));
}

TEST_P(Tuning, EachDeviceHasItsOwnResult) {
  const Sandbox sandbox;
  const InPlace tuner("double", {scaling("plain"), scaling("wide", 2, 4)});
  doubled(tuner, queue());
  doubled(tuner, Queue(Device::open("check")));
  EXPECT_EQ(cache_files(".tuning").size(), on_check() ? 1 : 2);
}

TEST_P(Tuning, SixteenThreadsTuneOnce) {
  std::atomic<int> wrong_runs = 0;
  const InPlace tuner("double", {scaling("plain"), counted(scaling("wrong", 3), wrong_runs)}, ample);
  std::list<std::jthread> threads;
  for (int i = 0; i < 16; ++i) {
    threads.emplace_back([&, i] {
      for (const std::size_t count : {8, 16, 8}) doubled(tuner, i % 2 == 0 ? queue() : Queue(queue().device()), count);
    });
  }
  threads.clear();
  EXPECT_EQ(wrong_runs, 2);
}

TEST_P(Tuning, ACandidateMayUseATuner) {
  const InPlace inner("inner", {scaling("plain"), scaling("wide", 2, 4)});
  const auto delegate = [&](const Queue& on, const Floats& values) { inner.run(on, {}, values); };
  EXPECT_EQ(doubled(InPlace("outer", {slowed(scaling("plain")), {"delegate", delegate}}, ample), queue()), "delegate");
}

TEST_P(Tuning, ACaptureUsesWhatIsKnownAndTriesNothing) {
  const InPlace tuner("double", {slowed(scaling("plain")), scaling("wide", 2, 4)}, ample);
  for (const char* expected : {"plain", "wide"}) {
    const Floats values = queue().upload(std::vector(8, 3.0F));
    const auto graph = queue().capture([&] { EXPECT_EQ(tuner.run(queue(), {8}, values), expected); });
    queue().replay(graph);
    EXPECT_EQ(queue().read(values), std::vector(8, 6.0F));
    doubled(tuner, queue());
  }
}

TEST_P(Tuning, TheReferenceRunsWhenThereIsNoRoomForTrials) {
  const Sandbox sandbox;
  const InPlace tuner("double", {slowed(scaling("plain")), scaling("wide", 2, 4)}, ample);
  // Too large for the room that is left in any of the pool's pages.
  const Floats values = queue().empty<float>(on_check() ? 8 : 16 << 20);
  queue().fill(values, 3);
  queue().device().trim_memory();
  queue().device().limit_memory(queue().device().memory().reserved_bytes);
  EXPECT_EQ(tuner.run(queue(), {}, values), "plain");
  queue().device().limit_memory(SIZE_MAX);
  EXPECT_EQ(queue().read(values.slice(0, 8)), std::vector(8, 6.0F));
  EXPECT_TRUE(cache_files(".tuning").empty());
}

TEST_P(Tuning, MistakesAreNamed) {
  EXPECT_ERROR("\"none\" has 0 candidates", InPlace("none", {}));
  EXPECT_ERROR("two candidates named \"same\"", InPlace("twins", {scaling("same"), scaling("same")}));
  EXPECT_ERROR("\"hollow\" has nothing to run", InPlace("tuner", {{"hollow", nullptr}}));
  EXPECT_ERROR("a budget of nan seconds", InPlace("tuner", {scaling("plain")}, {NAN}));

  InPlace::Candidate picky = scaling("picky");
  picky.accepts = [](const Floats&) { return false; };
  EXPECT_ERROR("no candidate of the tuner \"tuner\" accepts", doubled(InPlace("tuner", {picky}), queue()));
  const InPlace hopeless("hopeless", {scaling("four", 2, 4), scaling("two", 2, 2)});
  for (int round = 0; round < 2; ++round)
    EXPECT_ERROR("no candidate can run hopeless {8}", doubled(hopeless, queue(), 7));
}

TEST(TuningProgress, ShowsOnATerminalOnly) {
  const Queue queue(Device::open("check"));
  const auto errors_of_slow_tuning = [&](int writing, int reading) {
    const int saved = dup(STDERR_FILENO);
    dup2(writing, STDERR_FILENO);
    doubled(InPlace("dou\x1b"
                    "ble",
                    {scaling("plain"), slowed(scaling("slow"), 1'100'000)}, {.budget_seconds = 10}),
            queue);
    dup2(saved, STDERR_FILENO);
    close(saved);
    close(writing);
    std::string text;
    for (char c = 0; read(reading, &c, 1) == 1;) text += c;
    close(reading);
    return text;
  };
  int ends[2];
  ASSERT_EQ(pipe(ends), 0);
  EXPECT_EQ(errors_of_slow_tuning(ends[1], ends[0]), "");

  const int terminal = posix_openpt(O_RDWR | O_NOCTTY);
  if (terminal < 0) GTEST_SKIP() << "this machine has no pseudo-terminals";
  ASSERT_EQ(unlockpt(terminal), 0);
  const std::string shown = errors_of_slow_tuning(open(ptsname(terminal), O_WRONLY | O_NOCTTY), terminal);
  EXPECT_TRUE(contains(shown, "tuning dou ble, trying 2 of 2: slow"));
  EXPECT_TRUE(shown.ends_with(std::string(79, ' ') + '\r'));
}

}  // namespace
}  // namespace cubist::test
