#include <list>
#include <nlohmann/json.hpp>
#include <thread>

#include <cubist/cubist.hpp>
#include <cubist/profiler.hpp>

#include "store/sandbox/sandbox.hpp"
#include "support/devices.hpp"

namespace cubist::test {
namespace {

DEVICE_SUITE(Profiling);

void count_up(Slice<unsigned> counter) { atomic_add(counter, 0, 1); }

TEST_P(Profiling, CountsAndTimesEachKernel) {
  const Buffer<unsigned> counter = queue().zeros<unsigned>(1);
  const auto other = kernel("other", [](Slice<unsigned> out) { count_up(out); });
  launch<count_up>(queue(), {1, 1}, counter);
  Profiler profiler;
  for (int i = 0; i < 600; ++i) launch<count_up>(queue(), {1, 1}, counter);
  other(Queue(queue().device()), {{2, 3}, 32}, counter);
  const Profile profile = profiler.stop();
  launch<count_up>(queue(), {1, 1}, counter);

  EXPECT_EQ(profiler.stop().launches.size(), 601);
  ASSERT_EQ(profile.kernels.size(), 2);
  const Profile::Kernel& first = profile.kernels[0];
  EXPECT_TRUE(contains(first.name, "count_up"));
  EXPECT_EQ(first.device, queue().device().name());
  EXPECT_EQ(first.launches, 600);
  double total = 0;
  double end = 0;
  for (const Profile::Launch& each : std::span(profile.launches).first(600)) {
    EXPECT_TRUE(first.least_seconds <= each.seconds && each.seconds <= first.most_seconds);
    EXPECT_GE(each.start_seconds, end - 1e-6);
    end = each.start_seconds + each.seconds;
    total += each.seconds;
  }
  EXPECT_GT(total, 0);
  EXPECT_DOUBLE_EQ(first.seconds, total);
  const Profile::Launch& last = profile.launches.back();
  EXPECT_TRUE(last.kernel == 1 && last.queue == 1 && last.grid.cubes == Dim3(2, 3) && last.grid.units == Dim3(32));
}

TEST_P(Profiling, SeesAllThreadsAndGraphsWithinItsLimit) {
  const Buffer<unsigned> counter = queue().zeros<unsigned>(1);
  const auto graph = queue().capture([&] { launch<count_up>(queue(), {1, 1}, counter); });
  Profiler profiler(10);
  {
    const Profiler abandoned;
    queue().replay(graph);
  }
  std::list<std::jthread> threads;
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([own = Queue(queue().device())] {
      for (int j = 0; j < 100; ++j) launch<count_up>(own, {1, 1}, own.zeros<unsigned>(1));
    });
  }
  threads.clear();
  const Profile profile = profiler.stop();
  EXPECT_EQ(profile.kernels.at(0).launches, 401);
  EXPECT_EQ(profile.launches.size(), 10);
}

TEST_P(Profiling, ABenchmarkRunsTheWorkAndOrdersItsFigures) {
  const Buffer<unsigned> counter = queue().zeros<unsigned>(1);
  const Timing timing = benchmark(queue(), [&] { launch<count_up>(queue(), {1, 1}, counter); }, 0.01);
  EXPECT_GE(timing.runs, 3);
  EXPECT_GT(queue().read(counter)[0], timing.runs);
  EXPECT_TRUE(0 < timing.least && timing.least <= timing.median && timing.median <= timing.most);
  EXPECT_ERROR("cannot benchmark for -1 seconds", benchmark(queue(), [] {}, -1));
  EXPECT_EQ(Timing({2e-6, 1e-6, 3e-3, 9}).text(), "2 us (1 us to 3 ms, 9 runs)");
}

Profile sample() {
  return {{{"cheap", "cpu", 2, 1e-3, 4e-4, 6e-4}, {"dear \"\\\n\xff<é>", "cuda:0", 1, 3e-3, 3e-3, 3e-3}},
          {{0, 0, 0, 4e-4, {1, 32}}, {1, 1, 0.5, 3e-3, {{2, 3}, 64}}, {0, 0, 1, 6e-4, {1, 32}}}};
}

TEST(ProfileText, TheTableHasTheCostliestFirst) {
  EXPECT_EQ(sample().table(),
            "     total  share  launches       mean      least       most  device  kernel\n"
            "      3 ms  75.0%         1       3 ms       3 ms       3 ms  cuda:0  dear \"\\ \xff<é>\n"
            "      1 ms  25.0%         2     500 us     400 us     600 us  cpu     cheap\n");
}

TEST(ProfileText, TheTraceIsJsonWhateverTheNames) {
  const Sandbox sandbox;
  sample().write_trace(sandbox / "trace.json");
  const auto events = nlohmann::json::parse(read_file(sandbox / "trace.json")).at("traceEvents");
  ASSERT_EQ(events.size(), 7);
  EXPECT_EQ(events[3].dump(), R"({"args":{"name":"cuda:0"},"name":"process_name","ph":"M","pid":2,"tid":1001})");
  EXPECT_EQ(events[4].dump(), R"({"args":{"name":"queue 1"},"name":"thread_name","ph":"M","pid":2,"tid":1001})");
  EXPECT_EQ(events[5].dump(), R"({"args":{"cubes":"2 x 3 x 1","units":"64 x 1 x 1"},"dur":3000.0,)"
                              R"("name":"dear \"\\\n�<é>","ph":"X","pid":2,"tid":1001,"ts":500000.0})");
  EXPECT_TRUE(nlohmann::json::parse(Profile().trace()).at("traceEvents").empty());
  EXPECT_ERROR("absent/trace.json: No such file", sample().write_trace(sandbox / "absent/trace.json"));
}

}  // namespace
}  // namespace cubist::test
