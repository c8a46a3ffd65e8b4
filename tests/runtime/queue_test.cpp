// Queues beside each other, threads, and graphs.
#include <malloc.h>

#include <thread>

#include "kernels.hpp"

namespace cubist::test {
namespace {

DEVICE_SUITE(Queues);
DEVICE_SUITE(Graphs);

template <class Work>
void on_threads(unsigned count, Work work) {
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (unsigned i = 0; i < count; ++i) threads.emplace_back(work, i);
}

TEST_P(Queues, OrderTheUsesOfABuffer) {
  const Queue& a = queue();
  const Queue b(a.device());
  const auto x = a.upload(count_up(64));
  const auto y = a.zeros<unsigned>(64);
  const auto z = a.zeros<unsigned>(64);
  slow_increment(a, x, y);
  EXPECT_EQ(b.read(y), count_up(64, 1)) << "a read after a write";
  slow_increment(b, y, z);
  a.fill(y, 0);
  EXPECT_EQ(a.read(z), count_up(64, 2)) << "a write after a read";
  slow_increment(Queue(a.device()), x, z);
  b.fill(z.slice(0, 32), 5);
  EXPECT_EQ(a.read(z.slice(31, 2)), (Words{5, 33})) << "a write after that of a queue that is gone";
}

TEST_P(Queues, KeepADroppedBufferUntilItsWorkIsDone) {
  const Queue& a = queue();
  const Queue b(a.device());
  const auto y = a.empty<unsigned>(64);
  a.device().trim_memory();
  a.device().limit_memory(a.device().memory().reserved_bytes + 256);
  slow_increment(a, a.upload(count_up(64)), y);
  const auto same_memory = b.zeros<unsigned>(64);
  a.device().limit_memory(SIZE_MAX);
  EXPECT_EQ(a.read(y), count_up(64, 1));
  EXPECT_EQ(b.read(same_memory), Words(64));
}

TEST_P(Queues, MeetAtEvents) {
  const Queue& a = queue();
  const Queue b(a.device());
  const auto x = a.upload(count_up(64));
  // Another handle to the same bytes, which the queues cannot know of.
  const auto alias = a.device().borrow(x.native(), x.size());
  const Event start = a.record();
  slow_increment(a, x, x);
  const Event end = a.record();
  b.wait_for(end);
  EXPECT_EQ(b.read(alias), count_up(64, 1));
  EXPECT_TRUE(end.ready() && Event().ready());
  EXPECT_GT(end.seconds_since(start), 0);

  const Queue other(other_than(a.device()));
  other.wait_for(end);
  EXPECT_ERROR("cannot time from an event of", other.record().seconds_since(end));
  EXPECT_ERROR("no queue recorded", end.seconds_since({}));
}

TEST_P(Queues, ServeSixteenThreads) {
  constexpr unsigned threads = 16;
  const unsigned rounds = on_check() ? 4 : 100;
  const Queue& common = queue();
  const auto constants = common.upload(count_up(32));
  const std::array counters{common.zeros<unsigned>(32), common.zeros<unsigned>(32)};
  on_threads(threads, [&](unsigned thread) {
    for (unsigned round = 0; round < rounds; ++round) {
      const Queue q = thread % 2 == 0 ? common : Queue(common.device());
      const auto mine = q.empty<unsigned>(32);
      add(q, constants, mine, thread);
      // Not atomic, so a count is lost unless the launches take turns.
      add(q, counters[round % 2], counters[round % 2], 1);
      if (round % 50 == 0) q.device().trim_memory();
      EXPECT_EQ(q.read(mine), count_up(32, thread));
    }
  });
  for (const auto& counter : counters) EXPECT_EQ(common.read(counter), Words(32, threads * rounds / 2));
}

TEST_P(Queues, HoldMemoryFlatOverAMillionLaunches) {
  if (on_check()) GTEST_SKIP() << "too many to interpret";
  const Queue& q = queue();
  const Queue other(q.device());
  auto x = q.zeros<unsigned>(32);
  const auto run = [&](unsigned launches) {
    for (unsigned i = 0; i < launches; ++i) {
      const Queue& now = i / 1000 % 2 == 0 ? q : other;
      const auto y = now.empty<unsigned>(32);
      add(now, x, y, 1);
      x = y;
    }
    const unsigned total = q.read(x)[0];
    other.wait();  // Only now, so that the read must order itself. It lets that queue free its batches too.
    return total;
  };
  const unsigned launches = takes_a_sample() ? 20000 : 1000000;
  // Enough to fill every batch that a driver keeps in flight.
  const unsigned warm_up = 20000;
  run(warm_up);
  const std::size_t host = mallinfo2().uordblks;
  const std::size_t reserved = q.device().memory().reserved_bytes;
  EXPECT_EQ(run(launches), launches + warm_up);
  EXPECT_LE(q.device().memory().reserved_bytes, reserved + 4096);
  EXPECT_LE(mallinfo2().uordblks, host + (1 << 20));
}

TEST_P(Queues, LetAProgramExitWithWorkInFlight) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto leave = [&] {
    static const Device device = queue().device();
    static const Queue q(device);
    static const auto x = q.zeros<unsigned>(64);
    static const Graph graph = q.capture([] { slow_increment(q, x, x); });
    q.replay(graph);
    std::exit(0);
  };
  EXPECT_EXIT(leave(), testing::ExitedWithCode(0), "");
}

TEST_P(Graphs, RunOnlyWhenReplayed) {
  const Queue& q = queue();
  const auto x = q.upload(count_up(8));
  const auto y = q.zeros<unsigned>(8);
  const auto fresh = kernel("first launched in a capture", [](Slice<unsigned> out) { out[unit_pos()] *= 2; });
  const Graph graph = q.capture([&] {
    add(q, x, x, 1);
    q.copy(x, y);
    fresh(q, {1, 8}, y);
    q.fill(y.slice(0, 1), 99);
    q.write(y.slice(1, 1), Words{77});
  });
  EXPECT_EQ(graph.size(), 5U);
  EXPECT_EQ(q.read(y), Words(8));
  q.replay(graph);
  Queue(q.device()).replay(graph);
  EXPECT_EQ(q.read(y), (Words{99, 77, 8, 10, 12, 14, 16, 18}));
  q.replay(Graph());
  q.replay(q.capture([] {}));
}

TEST_P(Graphs, KeepTheirKernelsBuffersAndScratchAlive) {
  const Queue& q = queue();
  const auto out = q.zeros<unsigned>(64);
  const std::size_t before = q.device().memory().buffers;
  {
    Graph graph;
    {
      const auto in = q.upload(count_up(64));
      const auto step =
          kernel("step", [](Slice<const unsigned> from, Slice<unsigned> to) { to[unit_pos()] = from[unit_pos()] + 1; });
      graph = q.capture([&] {
        Buffer<unsigned> now = in;
        for (int i = 0; i < 20; ++i) {
          const auto next = q.empty<unsigned>(64);
          step(q, {1, 64}, now, next);
          now = next;
        }
        q.copy(now, out);
      });
    }
    EXPECT_EQ(q.device().memory().buffers, before + 3) << "the input, and two scratch buffers in turn";
    const std::vector others{q.zeros<unsigned>(64), q.zeros<unsigned>(64), q.zeros<unsigned>(64)};
    q.replay(graph);
    for (const auto& other : others) EXPECT_EQ(q.read(other), Words(64));
    q.replay(graph);
  }
  EXPECT_EQ(q.read(out), count_up(64, 20));
  EXPECT_EQ(q.device().memory().buffers, before);
}

TEST_P(Graphs, TakeOtherArguments) {
  const Queue& q = queue();
  const auto x = q.upload(count_up(8));
  const auto other = q.upload(count_up(9, 100));
  const auto y = q.zeros<unsigned>(4);
  Graph graph = q.capture([&] { add(q, x.slice(4, 4), y, 1); });
  graph.rebind(x, other.slice(0, 8));
  q.replay(graph);
  EXPECT_EQ(q.read(y), count_up(4, 105));

  EXPECT_ERROR("a buffer of 4 elements to one of 8", graph.rebind(y, x));
  EXPECT_ERROR("that the graph does not use", graph.rebind(x, x));
  EXPECT_ERROR("only a part of one that the graph uses", graph.rebind(y.slice(0, 2), x.slice(0, 2)));
  EXPECT_ERROR("add_kernel was compiled for buffers that start at multiples of 16", graph.rebind(y, x.slice(1, 4)));
  EXPECT_ERROR("add_kernel was compiled for buffers that do not overlap", graph.rebind(y, other.slice(4, 4)));
  q.fill(y, 0);
  q.replay(graph);
  EXPECT_EQ(q.read(y), count_up(4, 105));

  q.recapture(graph, [&] { add(q, x.slice(0, 4), y, 50); });
  q.replay(graph);
  EXPECT_EQ(q.read(y), count_up(4, 50));
  q.recapture(graph, [&, inner = q.capture([&] { add(q, y, y, 1); })] {
    q.replay(inner);
    q.replay(inner);
  });
  q.replay(graph);
  EXPECT_EQ(q.read(y), count_up(4, 52));
}

void count_cubes(Slice<unsigned> total, U32 most) {
  assert_(cube_count() <= most, "too many cubes");
  atomic_add(total, 0, 1);
}

TEST_P(Graphs, HoldIndirectLaunchesAndAssertions) {
  const Queue& q = queue();
  const auto counts = q.upload(Words{1, 1, 1});
  const auto total = q.zeros<unsigned>(1);
  const auto marks = q.zeros<unsigned>(4);
  const auto mark = kernel("mark", [](Slice<unsigned> out) { out[cube_pos()] += 1; });
  const Graph plain = q.capture([&] {
    add(q, counts.slice(0, 1), counts.slice(0, 1), 1);
    mark(q, indirect(counts, 1), marks);
  });
  const Graph asserting = q.capture([&] { launch<count_cubes>(q, indirect(counts, 1), total, 2); });
  q.replay(plain);
  q.replay(asserting);
  EXPECT_EQ(q.read(total)[0], 2U);
  q.replay(plain);
  q.replay(asserting);
  EXPECT_ERROR("too many cubes", q.wait());
  EXPECT_EQ(q.read(marks), (Words{2, 2, 1, 0}));
}

TEST_P(Graphs, RefuseWhatNeedsResults) {
  const Queue& q = queue();
  const auto x = q.zeros<unsigned>(4);
  EXPECT_ERROR("cannot read from a queue while it is being captured", q.capture([&] { q.read(x); }));
  EXPECT_ERROR("cannot wait for a queue while it is being captured", q.capture([&] { q.wait(); }));
  EXPECT_ERROR("cannot record an event on a queue", q.capture([&] { q.record(); }));
  const Graph graph = q.capture([&] { on_threads(1, [&](unsigned) { add(q, x, x, 1); }); });
  EXPECT_EQ(graph.size(), 0U);
  EXPECT_EQ(q.read(x), Words(4, 1)) << "another thread's work runs at once";
  EXPECT_ERROR("the graph was captured on " + q.device().name(), Queue(other_than(q.device())).replay(graph));
}

}  // namespace
}  // namespace cubist::test
