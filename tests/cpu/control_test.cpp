// Divergent control flow, calls and barriers.
#include <fmt/core.h>

#include "cpu/harness.hpp"

namespace cubist::test {
namespace {

ISA_SUITE(CpuControl);

TEST_P(CpuControl, UnitsLeaveALoopAtDifferentTrips) {
  const Words out = run({R"(
    %limit = and %x, u32(31)
    %total = loop ^sum(%k = u32(0), %sum = u32(0)) : u32 {
      %done = less %limit, %k
      if %done {
        break ^sum %sum
      } else {
        yield
      }
      %next_sum = add %sum, %k
      %next_k = add %k, u32(1)
      continue ^sum %next_k, %next_sum
    }
    store %out, %i, true, %total)"});
  for (unsigned i = 0; i < 192; ++i) {
    const unsigned limit = test_input()[i] % 32;
    ASSERT_EQ(out[i], limit * (limit + 1) / 2) << i;
  }
}

TEST_P(CpuControl, LoopsThatStepOverUnitsVisitEachElementOnce) {
  // The last start is negative in some units, which therefore skip the loop.
  for (const char* start : {"%unit", "%position", "%after", "%before"}) {
    for (const char* update : {"add %k, u32(300)", "saturating_add %k, u32(0xfffffff0)"}) {
      expect_as_checked_in_any_cube({fmt::format(R"(
        %after = add %unit, u32(1000)
        %before = add %unit, u32(0xfffffffe)
        %low = and %n, u32(1023)
        %end = add %low, u32(1002)
        %sum, %trips = loop ^step(%total = %x, %k = {}, %count = u32(0)) : u32, u32 {{
          %more = less %k, %end
          if %more {{
            yield
          }} else {{
            break ^step %total, %count
          }}
          %next = {}
          %value = load %in, %k, true : u32
          %new_total = add %total, %value
          %new_count = add %count, u32(1)
          continue ^step %new_total, %next, %new_count
        }}
        %both = xor %sum, %trips
        store %out, %i, true, %both)",
                                                 start, update)});
    }
  }
}

TEST_P(CpuControl, JumpsCrossNestedLoops) {
  expect_as_checked_in_any_cube({R"(
    %result, %trips = loop ^outer(%a = u32(0), %hash = %x) : u32, u32 {
      %next_a = add %a, u32(1)
      %inner = loop ^inner(%b = u32(0), %h = %hash) : u32 {
        %product = mul %h, u32(2654435761)
        %mixed = add %product, %b
        %tag = shift_right %mixed, u32(28)
        %next_b = add %b, u32(1)
        switch %tag {cases = [0, 1, 2, 3, 4]} {
          break ^outer %mixed, %a
        } else {
          %tagged = add %next_a, %b
          continue ^outer %tagged, %mixed
        } else {
          break ^inner %mixed
        } else {
          %skipping = add %next_b, u32(1)
          continue ^inner %skipping, %mixed
        } else {
          store %out, %i, true, %b
          exit
        } else {
          yield
        }
        continue ^inner %next_b, %mixed
      }
      continue ^outer %next_a, %inner
    }
    %both = add %result, %trips
    store %out, %i, true, %both)"});
}

TEST_P(CpuControl, AUniformAccessDoesNotRunWhereNoUnitDoes) {
  expect_as_checked_in_any_cube({R"(
    store %out, %i, true, %x
    %never = equal %x, u32(0)
    if %never {
      %far = load %in, u32(0x7fffffff), true : u32
      store %out, u32(0x7fffffff), true, %far
      yield
    } else {
      yield
    })"});
}

/// A function too long to be inlined, which returns early, exits, and writes through a pointer.
std::string long_function() {
  std::string text = R"(function "long"(%to: ptr<global, [u32]>, %at: u32, %h0: u32) : u32, u32 {
    %low = and %h0, u32(7)
    switch %low {cases = [0, 1]} {
      return %at, u32(5)
    } else {
      store %to, %at, true, u32(9)
      exit
    } else {
      yield
    }
  )";
  for (int step = 0; step < 20; ++step) {
    text += fmt::format("%s{0} = shift_right %h{0}, u32(7)\n%h{1} = add %s{0}, %h{0}\n", step, step + 1);
  }
  return text + "return %h20, %s3\n}";
}

TEST_P(CpuControl, CallsReturnEarlyAndExit) {
  expect_as_checked_in_any_cube({R"(
    %a, %b = call "long" %out, %i, %x : u32, u32
    sync_cube
    %odd = less %a, u32(0x80000000)
    %c = if %odd : u32 {
      %d, %e = call "long" %out, %i, %b : u32, u32
      yield %d
    } else {
      %f, %g = call "long" %out, %i, u32(10) : u32, u32
      yield %g
    }
    store %out, %i, true, %c)",
                                 long_function()});
}

TEST_P(CpuControl, ATreeReductionSumsEachCube) {
  const Words out = run({.body = R"(
    %tile = alloc : ptr<shared, [1024 x u32]>
    store %tile, %unit, true, %x
    sync_cube
    loop ^halve(%half = u32(512)) {unroll = never} {
      %done = equal %half, u32(0)
      if %done {
        break ^halve
      } else {
        yield
      }
      %adds = less %unit, %half
      if %adds {
        %other = add %unit, %half
        %a = load %tile, %unit, true : u32
        %b = load %tile, %other, true : u32
        %sum = add %a, %b
        store %tile, %unit, true, %sum
        yield
      } else {
        yield
      }
      sync_cube
      %next = shift_right %half, u32(1)
      continue ^halve %next
    }
    %first = equal %unit, u32(0)
    %cube = cube_pos {axis = x}
    %total = load %tile, u32(0), true : u32
    store %out, %cube, %first, %total)",
                         .units = 1024,
                         .cubes = 16});
  Words sums(buffer_words);
  for (unsigned i = 0; i < buffer_words; ++i) sums[i / 1024] += test_input()[i];
  EXPECT_EQ(out, sums);
}

TEST_P(CpuControl, ValuesAndLocalArraysSurviveBarriers) {
  expect_as_checked_in_any_cube({R"(
    %tile = alloc : ptr<shared, [256 x u32]>
    %own = alloc : ptr<local, [4 x u32]>
    %slot = and %x, u32(3)
    %flag = less %x, u32(0x40000000)
    %pair = concat %x, %i : u32x2
    %shared_by_all = load %in, %n, true : u32
    %trips = and %shared_by_all, u32(3)
    store %own, %slot, true, %i
    %result = call "rotate" %tile, %x, %trips : u32
    %kept = load %own, %slot, true : u32
    %second = extract %pair {first = 1} : u32
    %chosen = select %flag, %kept, %shared_by_all
    %partial = add %chosen, %second
    %total = add %partial, %result
    store %out, %i, true, %total)",
                                 R"(function "rotate"(%tile: ptr<shared, [256 x u32]>, %x: u32, %trips: u32) : u32 {
    %unit = unit_pos {axis = linear}
    %neighbour = shift_right %unit, u32(1)
    %result = loop ^trip(%k = u32(0), %value = %x) : u32 {
      store %tile, %unit, true, %value
      sync_cube
      %got = load %tile, %neighbour, true : u32
      sync_cube
      %sum = add %got, %value
      %done = equal %k, %trips
      if %done {
        break ^trip %sum
      } else {
        yield
      }
      %next = add %k, u32(1)
      continue ^trip %next, %sum
    }
    return %result
  })"});
}

TEST_P(CpuControl, UnitsAndCubesExitBeforeBarriers) {
  expect_as_checked_in_any_cube({R"(
    %tile = alloc : ptr<shared, [256 x u32]>
    %cube = cube_pos {axis = x}
    %is_second = equal %cube, u32(1)
    if %is_second {
      return
    } else {
      yield
    }
    store %tile, %unit, true, %x
    sync_cube
    loop ^trip(%k = u32(0), %bits = %x) {
      %low = and %bits, u32(3)
      %stays = less %k, %low
      if %stays {
        sync_cube
        yield
      } else {
        %mirror = shift_right %unit, u32(2)
        %seen = load %tile, %mirror, true : u32
        %marked = add %seen, %k
        store %out, %i, true, %marked
        exit
      }
      %next = add %k, u32(1)
      %rest = shift_right %bits, u32(2)
      continue ^trip %next, %rest
    })"});
}

// Every unit takes the same jumps, but only at run time.
TEST_P(CpuControl, BarriersRunUnderConditionsThatOnlyLookDivergent) {
  expect_as_checked_in_any_cube({R"(
    %tile = alloc : ptr<shared, [256 x u32]>
    %odd = or %x, u32(1)
    %one = rem %odd, u32(2)
    %neighbour = shift_right %unit, u32(1)
    %result, %end = loop ^trip(%k = u32(0), %value = %x) : u32, u32 {
      %next = add %k, %one
      %step = switch %next {cases = [2, 5]} : u32 {
        sync_cube
        %doubled = add %value, %value
        continue ^trip %next, %doubled
      } else {
        break ^trip %value, %k
      } else {
        store %tile, %unit, true, %value
        sync_cube
        %got = load %tile, %neighbour, true : u32
        yield %got
      }
      sync_cube
      %sum = add %step, %value
      continue ^trip %next, %sum
    }
    %total = add %result, %end
    store %out, %i, true, %total)"});
}

TEST_P(CpuControl, ABarrierThatNoUnitReachesLeavesDivergenceRight) {
  expect_as_checked_in_any_cube({R"(
    %never = equal %n, u32(0)
    %limit = and %x, u32(7)
    %result = loop ^trip(%k = u32(0), %value = %i) : u32 {
      %next = add %k, u32(1)
      %done = less %limit, %k
      %early = less %value, %x
      %step = if %early : u32 {
        if %never {
          sync_cube
          yield
        } else {
          yield
        }
        %scaled = mul %value, u32(40503)
        yield %scaled
      } else {
        if %done {
          break ^trip %value
        } else {
          continue ^trip %next, %k
        }
        unreachable
      }
      %capped = less u32(20), %k
      if %capped {
        break ^trip %k
      } else {
        yield
      }
      continue ^trip %next, %step
    }
    store %out, %i, true, %result)"});
}

}  // namespace
}  // namespace cubist::test
