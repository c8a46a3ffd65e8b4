// What the check device reports, and what it must let pass.
#include <fmt/core.h>

#include "support/devices.hpp"
#include "support/run_ir.hpp"

namespace cubist::test {
namespace {

using Words = std::vector<std::uint32_t>;

class Check : public testing::Test {
protected:
  /// Runs `body` with the buffer %out of length %n, a shared array %s, and the positions %u, %lane, %c and %i.
  /// Returns the error's message.
  std::string run(Dim3 cubes, Dim3 units, std::string_view body, std::string_view functions = "") {
    const std::string text = fmt::format(R"(cubist 1
      launch units({}, {}, {}) plane(32)
      kernel "test"(%out: ptr<global, [u32]>, %n: u32) {{
        %s = alloc : ptr<shared, [64 x u32]>
        %u = unit_pos {{axis = linear}}
        %lane = lane_pos
        %c = cube_pos {{axis = linear}}
        %i = absolute_pos {{axis = linear}}
        {}
        return @"k.cpp":99
      }}
      {})",
                                         units.x, units.y, units.z, body, functions);
    return error_of([&] { run_ir(queue, text, cubes, {slot(out), out.size()}); });
  }

  Words first(std::size_t count) const { return queue.read(out.slice(0, count)); }

  Queue queue{Device::open("check")};
  Buffer<std::uint32_t> out = queue.zeros<std::uint32_t>(256);
};

constexpr std::string_view passes = "no error";

/// `body` for the units where `test` holds.
std::string when(std::string_view test, std::string_view body, std::string_view terminator = "yield") {
  static unsigned count = 0;
  return fmt::format("\n%when{0} = {1}\nif %when{0} {{\n{2}\n{3}\n}} else {{\nyield\n}}\n", ++count, test, body,
                     terminator);
}

/// Spins until out[index] is not 0.
std::string await(unsigned index, std::string_view attributes) {
  return fmt::format(R"(
    loop ^spin() @"k.cpp":50 {{
      %flag = atomic_load %out, u32({}), true {{{}}} : u32
      {}
      break ^spin
    }}
  )",
                     index, attributes, when("equal %flag, u32(0)", "", "continue ^spin"));
}

/// Writes a word of %s, does `between`, and reads the word of unit (u xor `partner`).
std::string exchange(std::string_view between, unsigned partner) {
  return fmt::format(R"(
    store %s, %u, true, %u @"k.cpp":1
    {}
    %other = xor %u, u32({})
    %x = load %s, %other, true : u32 @"k.cpp":2
    store %out, %i, true, %x)",
                     between, partner);
}

TEST_F(Check, RaceNamesBothLinesAndBothUnits) {
  EXPECT_EQ(run(1, 2, exchange("", 1)),
            "k.cpp:2: data race in shared memory: unit 0 of cube 0 reads index 1, and unit 1 of cube 0 writes the same "
            "bytes at k.cpp:1. Put sync_cube() between them, or make both atomic");
}

TEST_F(Check, BarriersOrderTheUnitsThatTheyJoin) {
  EXPECT_EQ(run(2, 64, exchange("sync_cube", 33)), passes);
  EXPECT_EQ(first(3), (Words{33, 32, 35}));
  EXPECT_EQ(run(2, 64, exchange("sync_plane", 1)), passes);
  EXPECT_TRUE(contains(run(1, 32, exchange(when("less %u, u32(16)", "sync_plane"), 1)), "unit 16 of cube 0 reads"));
  EXPECT_TRUE(contains(run(1, 32, exchange("%sum = plane_sum %u\nstore %out, %i, true, %sum", 1)), "data race"));
  const std::string filled = "store %s, %u, true, u32(99)\nsync_cube";
  EXPECT_TRUE(contains(run(1, 64, filled + exchange("sync_plane", 32)), "data race"));
}

TEST_F(Check, WriteAfterManyReadsRacesWhicheverUnitWrites) {
  for (const unsigned writer : {0, 1, 31, 32, 63}) {
    const std::string body = R"(
      store %s, %u, true, %u
      sync_cube
      %x = load %s, u32(0), true : u32 @"k.cpp":3
      store %out, %i, true, %x)" +
                             when(fmt::format("equal %u, u32({})", writer), "store %s, u32(0), true, u32(7)");
    EXPECT_TRUE(contains(run(1, 64, body), "k.cpp:3")) << writer;
  }
}

TEST_F(Check, CubesRaceInGlobalMemoryDespiteBarriers) {
  EXPECT_TRUE(contains(run({1, 2}, {2, 2}, "sync_cube\nstore %out, %u, true, %c\nsync_cube"),
                       "global memory: unit (0, 0, 0) of cube (0, 1, 0) writes index 0, and unit (0, 0, 0) of cube "
                       "(0, 0, 0) writes"));
}

TEST_F(Check, UnitsMayStoreTheSameValue) {
  const std::string flag = "store %out, u32(0), true, u32(1)\n";
  const std::string read = "%x = load %out, u32(0), true : u32\nstore %s, %u, true, %x";
  EXPECT_EQ(run(3, 64, flag), passes);
  EXPECT_EQ(run(1, 64, flag + "sync_cube\n" + read), passes);
  EXPECT_TRUE(contains(run(1, 64, flag + read), "data race"));
  EXPECT_TRUE(contains(run(1, 2, flag + when("equal %u, u32(1)", "store %out, u32(0), true, u32(2)")), "data race"));
  EXPECT_TRUE(contains(
      run(1, 2, "%x = load %out, u32(0), true : u32\n%y = add %x, u32(1)\nstore %out, u32(0), true, %y"), "data race"));
}

TEST_F(Check, RacesAreExactToTheByte) {
  const std::string bytes = R"(
    store %out, %u, true, u32(0)
    sync_cube
    %bytes = view %out : ptr<global, [u8]>
    store %bytes, %u, true, u8(1)
  )";
  EXPECT_EQ(run(1, 64, bytes), passes);
  EXPECT_EQ(first(1), Words{0x01010101});
  EXPECT_TRUE(contains(run(1, 64, bytes + when("equal %u, u32(0)", "store %out, %u, true, u32(5)")), "data race"));
}

TEST_F(Check, OverlappingArgumentsShareTheirHistory) {
  constexpr std::string_view shift = R"(cubist 1
    launch units(4, 1, 1) plane(32) overlap
    kernel "shift"(%from: ptr<global, [u32]>, %to: ptr<global, [u32]>) {
      %u = unit_pos
      %x = load %from, %u, true : u32
      store %to, %u, true, %x
      return
    })";
  run_ir(queue, shift, 1, {slot(out), slot(out)});
  EXPECT_ERROR("data race", run_ir(queue, shift, 1, {slot(out), slot(out.slice(1, 4))}));
}

TEST_F(Check, AtomicsRaceOnlyWithPlainAccessesOrOutsideTheirScope) {
  const std::string count = "%old = atomic_add %out, u32(0), true, u32(1)";
  EXPECT_EQ(run(3, 64, count), passes);
  EXPECT_EQ(first(1), Words{192});
  EXPECT_EQ(run(1, 64, count + " {scope = cube}"), passes);
  EXPECT_TRUE(contains(run(2, 1, count + " {scope = cube}"), "device scope"));
  EXPECT_TRUE(contains(run(1, 2, count + "\n%x = load %out, u32(0), true : u32\nstore %s, %u, true, %x"),
                       "atomically updates the same bytes"));
}

TEST_F(Check, ReleaseAndAcquirePassAMessage) {
  const auto message = [&](std::string_view release_fence, std::string_view release, std::string_view acquire,
                           std::string_view acquire_fence) {
    queue.fill(out, 0);
    const std::string send =
        fmt::format("store %out, u32(1), true, u32(42)\n{}\natomic_store %out, u32(0), true, u32(1) {{{}}}",
                    release_fence, release);
    const std::string receive = fmt::format("{}\n{}\n%x = load %out, u32(1), true : u32\nstore %out, u32(2), true, %x",
                                            await(0, acquire), acquire_fence);
    return run(2, 1, when("equal %c, u32(0)", send) + when("equal %c, u32(1)", receive));
  };
  const auto* relaxed = "order = relaxed";
  EXPECT_EQ(message("", "order = release", "order = acquire", ""), passes);
  EXPECT_EQ(first(3), (Words{1, 42, 42}));
  EXPECT_EQ(message("fence {order = release}", relaxed, relaxed, "fence {order = acquire}"), passes);
  EXPECT_TRUE(contains(message("", relaxed, "order = acquire", ""), "data race"));
  EXPECT_TRUE(contains(message("", "order = release", relaxed, ""), "data race"));
  EXPECT_TRUE(contains(message("fence {order = release, scope = cube}", relaxed, "order = acquire", ""), "data race"));
}

TEST_F(Check, TheLastCubeToFinishSeesEveryCubesWork) {
  const auto body = [](std::string_view barrier) {
    return fmt::format("store %out, %i, true, %i {{offset = 4}}\n{}", barrier) + when("equal %u, u32(0)", R"(
             fence {order = release}
             %ticket = atomic_add %out, u32(0), true, u32(1)
             fence {order = acquire}
             store %s, u32(0), true, %ticket)") +
           "sync_cube\n%turn = load %s, u32(0), true : u32" +
           when("equal %turn, u32(4)",
                "%x = load %out, %u, true {offset = 4} : u32\nstore %s, %u, true, %x {offset = 4}");
  };
  EXPECT_EQ(run(5, 40, body("sync_cube")), passes);
  queue.fill(out, 0);
  EXPECT_TRUE(contains(run(5, 40, body("")), "data race"));
}

TEST_F(Check, APlaneMayWaitForALaterOne) {
  EXPECT_EQ(run(1, 64,
                when("equal %u, u32(0)", await(0, "order = acquire")) +
                    when("equal %u, u32(32)", "atomic_store %out, u32(0), true, u32(1) {order = release}")),
            passes);
}

TEST_F(Check, WaitingForeverIsReported) {
  EXPECT_TRUE(contains(run(1, 64, await(0, "order = acquire")), "k.cpp:50: deadlock: unit 0 of cube 0"));
}

TEST_F(Check, StrayIndexNamesTheIndexAndTheLength) {
  EXPECT_EQ(run(2, 4, R"(
      %inside = less %i, u32(6)
      %j = add %i, u32(100)
      store %out, %j, %inside, %i @"k.cpp":4)"),
            "k.cpp:4: index 6 is out of range for length 6, where unit 2 of cube 1 writes global memory");
  EXPECT_TRUE(contains(run(1, 65, "store %s, %u, true, %u"), "index 64 is out of range for length 64"));
  EXPECT_TRUE(contains(run(1, 1, "store %out, %n, true, %u"), "index 256 is out of range for length 256"));
  EXPECT_TRUE(contains(run(1, 1, "store %out, u64(0x4000000000000000), true, %u"), "out of range"));
}

TEST_F(Check, MisalignedAccessIsReported) {
  EXPECT_TRUE(contains(run(1, 1, "store %out, u32(1), true, u64(1)"), "a u64 is not aligned to its 8 bytes"));
}

TEST_F(Check, UninitialisedReadsAreReportedInEachSpace) {
  const auto read = [](std::string_view memory) {
    return fmt::format("\n%x = load {}, u32(1), true : u32 @\"k.cpp\":5\nstore %out, %i, true, %x", memory);
  };
  EXPECT_EQ(run(2, 1, when("equal %c, u32(0)", "store %s, u32(1), true, %u") + read("%s")),
            "k.cpp:5: unit 0 of cube 1 reads uninitialised shared memory, at index 1");
  EXPECT_TRUE(contains(
      run(1, 64,
          "%a = alloc : ptr<local, [2 x u32]>" + when("less %u, u32(40)", "store %a, u32(1), true, %u") + read("%a")),
      "unit 40 of cube 0 reads uninitialised local"));
  out = queue.empty<std::uint32_t>(4);
  EXPECT_TRUE(contains(run(1, 1, read("%out")), "uninitialised global"));
  queue.fill(out.slice(1, 1), 9);
  EXPECT_EQ(run(1, 1, read("%out")), passes);
  EXPECT_EQ(first(2), (Words{9, 9}));
}

TEST_F(Check, CopiesCarryWhatIsInitialised) {
  const auto source = queue.empty<std::uint32_t>(256);
  queue.fill(source.slice(0, 100), 3);
  queue.copy(source, out);
  const std::string read = "%x = load %out, %i, true : u32\nstore %s, %u, true, %x";
  EXPECT_EQ(run(100, 1, read), passes);
  EXPECT_TRUE(contains(run(101, 1, read), "uninitialised global memory, at index 100"));
}

TEST_F(Check, BorrowedMemoryIsInitialisedAndBounded) {
  static Words host(4, 7);
  out = queue.device().borrow(host.data(), host.size());
  EXPECT_EQ(run(1, 4, "%x = atomic_add %out, %u, true, %u"), passes);
  EXPECT_EQ(host, (Words{7, 8, 9, 10}));
  EXPECT_TRUE(contains(run(1, 1, "store %out, u32(100000000), true, %u"), "out of range"));
}

TEST_F(Check, BarrierThatLiveUnitsSkipIsReported) {
  const std::string barrier = "sync_cube @\"k.cpp\":6";
  for (const unsigned limit : {5, 32}) {
    EXPECT_EQ(run(1, 64, when(fmt::format("less %u, u32({})", limit), barrier)),
              fmt::format("k.cpp:6: only some live units reach this barrier: unit 0 of cube 0 waits here, but unit {} "
                          "of cube 0 skips it and ends at k.cpp:99",
                          limit == 5 ? 32 : limit));
  }
  EXPECT_TRUE(contains(run(1, 8, when("less %u, u32(5)", barrier) + "sync_cube @\"k.cpp\":7"),
                       "unit 5 of cube 0 waits at another barrier at k.cpp:7"));
  EXPECT_TRUE(contains(run(1, 64,
                           "%p = plane_pos\nloop ^l(%k = u32(0)) {" + when("equal %k, u32(2)", "", "break ^l") +
                               when("equal %k, %p", barrier) + "%next = add %k, u32(1)\ncontinue ^l %next\n}"),
                       "waits in another trip or call"));
}

TEST_F(Check, UnitsThatHaveExitedDoNotHoldUpABarrier) {
  const std::string fill = "store %s, %u, true, %u";
  const std::string read = "sync_cube\n%x = load %s, u32(63), true : u32\nstore %out, %i, true, %x";
  EXPECT_EQ(run(2, 64, fill + when("less u32(4), %u", "", "exit") + read), passes);
  EXPECT_EQ(first(6), (Words{63, 63, 63, 63, 63, 0}));
  const std::string arms = "\n%low = less %u, u32(4)\nif %low {\n" + read + "\nyield\n} else {\nreturn\n}";
  EXPECT_EQ(run(2, 64, fill + arms), passes);
  EXPECT_EQ(run(1, 64,
                "loop ^l(%k = u32(0)) {" + when("equal %k, %u", "", "exit") +
                    "call \"wait\"\n%next = add %k, u32(1)\ncontinue ^l %next\n}",
                "function \"wait\"() {\nsync_cube\nreturn\n}"),
            passes);
}

TEST_F(Check, ZeroDivisorIsReportedOnlyWhereItRuns) {
  const std::string divide = "%q = div u32(12), %u @\"k.cpp\":8\nstore %out, %i, true, %q";
  EXPECT_EQ(run(1, 4, divide), "k.cpp:8: division by zero: unit 0 of cube 0 has a zero divisor");
  EXPECT_EQ(run(1, 4, when("not_equal %u, u32(0)", divide)), passes);
  EXPECT_EQ(first(4), (Words{0, 12, 6, 4}));
}

TEST_F(Check, InlinePtxIsRefused) {
  EXPECT_EQ(run(1, 1, "%t = inline_ptx \"mov.u32 %0, %clock;\" : u32 @\"k.cpp\":9\nstore %out, %i, true, %t"),
            "k.cpp:9: the check device cannot run inline PTX");
}

TEST_F(Check, PlaneOpsSeeTheActiveLanes) {
  EXPECT_EQ(run(1, 8, "%odd = and %u, u32(1)" + when("equal %odd, u32(1)", R"(
                  %sum = plane_sum %u
                  %before = plane_exclusive_sum %u
                  %next = plane_shuffle_xor %u, u32(2)
                  %ballot = plane_ballot true
                  %mask = extract %ballot : u32
                  %all = concat %sum, %before, %next, %mask : u32x4
                  %at = mul %u, u32(4)
                  store %out, %at, true, %all)")),
            passes);
  EXPECT_EQ(queue.read(out.slice(20, 4)), (Words{16, 4, 7, 0xaa}));
}

TEST_F(Check, TakesTenThousandBranches) {
  std::string body = "%total = variable u32(0)";
  for (unsigned k = 0; k < 10000; ++k) {
    body += when(fmt::format("less %u, u32({})", k),
                 fmt::format("%a{0} = get %total\n%b{0} = add %a{0}, u32(1)\nset %total, %b{0}", k));
  }
  EXPECT_EQ(run(1, 3, body + "%result = get %total\nstore %out, %i, true, %result"), passes);
  EXPECT_EQ(first(3), (Words{9999, 9998, 9997}));
}

}  // namespace
}  // namespace cubist::test
