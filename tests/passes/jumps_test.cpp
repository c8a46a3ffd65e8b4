// The passes that fit control flow to shader languages.
#include "pass_text.hpp"
#include "passes/passes.hpp"

namespace cubist::test {
namespace {

using ir::Opcode;

TEST(LowerJumps, LeavesOneLoopAtATime) {
  EXPECT_TRUE(becomes({"lower_jumps"}, R"(
    loop ^outer(%i = %u, %k = %s) {
      loop ^inner {
        %next = add %i, %n
        if %c {
          continue ^outer %next, %k
        } else {
          yield
        }
        break ^inner
      }
      break ^outer
    })",
                      R"(
    loop ^outer(%i = %u, %k = %s) {
      %leaves, %carried = loop ^inner : bool, u32 {
        %next = add %i, %n
        if %c {
          break ^inner true, %next
        } else {
          yield
        }
        break ^inner false, u32(0)
      }
      if %leaves {
        continue ^outer %carried, %k
      } else {
        yield
      }
      break ^outer
    })"));
}

TEST(LowerJumps, SearchesForTheCaseOfASwitchThatIsLeft) {
  EXPECT_TRUE(becomes({"lower_jumps"}, R"(
    loop ^l {
      switch %u {cases = [4, 3]} {
        break ^l
      } else {
        yield
      } else {
        exit
      }
      continue ^l
    })",
                      R"(
    loop ^l {
      %from_first = sub %u, u32(3)
      %has_case = less_equal %from_first, u32(1)
      if %has_case {
        %is_low = less %u, u32(4)
        if %is_low {
          yield
        } else {
          break ^l
        }
        yield
      } else {
        return
      }
      continue ^l
    })"));
}

TEST(LowerJumps, KeepsWhatShadersHave) {
  EXPECT_TRUE(stays({"lower_jumps"}, R"(
    loop ^l {
      %r = switch %s {cases = [-1]} : f32 {
        yield %x
      } else {
        yield %y
      }
      if %c {
        break ^l
      } else {
        continue ^l
      }
      return
    })"));
}

TEST(LowerJumps, BringsACalleesExitToTheKernel) {
  const auto module = kernel_of("call \"f\" %c\nprint %x \"{}\"", R"(function "f"(%c: bool) {
    if %c {
      exit
    } else {
      return
    }
    unreachable
  })");
  passes::lower_jumps(*module);
  EXPECT_EQ(module->functions.size(), 1U);
  EXPECT_EQ(count_ops(*module, Opcode::Exit) + count_ops(*module, Opcode::Unreachable), 0U);
  EXPECT_EQ(count_ops(*module, Opcode::Return), 2U);
}

/// A loop that lanes leave when `%i == end`, by way of `last_ops`.
std::string searching(const std::string& end, const std::string& last_ops) {
  return "%lane = lane_pos\nloop ^l(%i = u32(0)) {\nsync_plane\n%done = equal %i, " + end + "\nif %done {\n" +
         last_ops + "\nbreak ^l\n} else {\nyield\n}\n%next = add %i, u32(1)\ncontinue ^l %next\n}";
}

TEST(PinPlaneOps, KeepsAnOpBeforeABreakInItsLoop) {
  EXPECT_TRUE(becomes({"pin_plane_ops"}, searching("%lane", "%sum = plane_sum %x"), searching("%lane", R"(
    %sum = plane_sum %x
    %votes = plane_ballot true
    %lanes = extract %votes : u32
    %never = equal %lanes, u32(0)
    if %never {
      continue ^l %i
    } else {
      yield
    })")));
}

TEST(PinPlaneOps, LeavesOtherBreaksAlone) {
  EXPECT_TRUE(stays({"pin_plane_ops"}, searching("%lane", "print %x \"{}\"")));
  EXPECT_TRUE(stays({"pin_plane_ops"}, searching("%n", "%sum = plane_sum %x")));
}

}  // namespace
}  // namespace cubist::test
