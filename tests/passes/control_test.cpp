// The passes that work on branches, loops and calls.
#include <fmt/core.h>

#include "ir/text.hpp"
#include "pass_text.hpp"
#include "passes/passes.hpp"

namespace cubist::test {
namespace {

using ir::Opcode;

/// A loop that runs `body` for %i from 0 up to `end`.
std::string counted(std::string_view end, std::string_view body) {
  return fmt::format(R"(
    loop ^l(%i = u32(0)) {{
      %more = less %i, {}
      if %more {{
        yield
      }} else {{
        break ^l
      }}
      {}
      %next = add %i, u32(1)
      continue ^l %next
    }})",
                     end, body);
}

TEST(PromoteVariables, CarriesOnlyWhatIsAssigned) {
  EXPECT_TRUE(becomes({"promote_variables"}, R"(
    %v = variable %x
    %k = variable %y
    loop ^l {
      if %c {
        break ^l
      } else {
        %old = get %v
        %step = get %k
        %new = add %old, %step
        set %v, %new
        yield
      }
      continue ^l
    }
    %last = get %v
    print %last "{}")",
                      R"(
    %last = loop ^l(%old = %x) : f32 {
      %merged = if %c : f32 {
        break ^l %old
      } else {
        %new = add %old, %y
        yield %new
      }
      continue ^l %merged
    }
    print %last "{}")"));
}

TEST(ControlFlow, TakesAKnownBranchAndDropsWhatFollowsAJump) {
  EXPECT_TRUE(becomes({"simplify_control_flow"}, R"(
    %r = switch i32(-1) {cases = [4, -1]} : f32 {
      yield f32(4)
    } else {
      yield %y
    } else {
      exit
    }
    print %r "{}"
    if true {
      return
    } else {
      yield
    }
    print "never")",
                      "print %y \"{}\""));
}

TEST(ControlFlow, LiftsTheArmThatGoesOn) {
  EXPECT_TRUE(becomes({"simplify_control_flow"}, R"(
    loop ^l(%same = %x) {
      if %c {
        print %same "{}"
        continue ^l %same
      } else {
        break ^l
      }
      unreachable
    })",
                      R"(
    loop ^l {
      if %c {
        yield
      } else {
        break ^l
      }
      print %x "{}"
      continue ^l
    })"));
}

TEST(FlattenBranches, GuardsAccessesAndSelectsResults) {
  EXPECT_TRUE(becomes({"flatten_branches", "simplify"}, R"(
    %r = if %c : f32 {
      %a = load %in, %u, true : f32
      yield %a
    } else {
      yield %y
    })",
                      "%a = load %in, %u, %c : f32\n%r = select %c, %a, %y"));
}

TEST(FlattenBranches, LeavesWhatDependsOnItsBranch) {
  for (const char* op : {"%a = plane_sum %x", "%a = div.in_domain %u, %n", "sync_cube", "print \"x\""}) {
    EXPECT_TRUE(stays({"flatten_branches"}, fmt::format("if %c {{\n{}\nyield\n}} else {{\nyield\n}}", op)));
  }
  EXPECT_TRUE(stays({"flatten_branches"}, "if %c {rare = 1} {\n%a = neg %x\nyield\n} else {\nyield\n}"));
}

TEST(HoistLoopInvariants, MovesALoadUnderTheLoopsFirstTest) {
  EXPECT_TRUE(becomes({"hoist_loop_invariants", "simplify"},
                      counted("%n", "%a = load %in, %u, true : f32\n%b = neg %a\nstore %out, %i, true, %b"),
                      "%enters = less u32(0), %n\n%a = load %in, %u, %enters : f32\n%b = neg %a" +
                          counted("%n", "store %out, %i, true, %b")));
}

TEST(HoistLoopInvariants, LeavesWhatTheLoopChangesOrGuards) {
  const std::string copy = counted("%n", "%a = load %in, %u, true : f32\nstore %out, %i, true, %a");
  EXPECT_TRUE(stays({"hoist_loop_invariants"}, copy, "overlap"));
  EXPECT_TRUE(stays({"hoist_loop_invariants"}, counted("%n", "%a = div.in_domain %u, %n\n%b = plane_sum %x")));
}

TEST(UnrollLoops, UnrollsAKnownCount) {
  EXPECT_TRUE(becomes({"optimize"}, counted("u32(3)", "store %out, %i, true, %x"),
                      "store %out, u32(0), true, %x\nstore %out, u32(1), true, %x\nstore %out, u32(2), true, %x"));
  EXPECT_TRUE(stays({"unroll_loops"}, counted("%n", "")));
  EXPECT_TRUE(stays({"unroll_loops"}, counted("u32(100000)", "")));
}

TEST(UnrollLoops, LetsALocalArrayLiveInValues) {
  const auto module =
      kernel_of("%a = alloc : ptr<local, [8 x u32]>" + counted("u32(8)", "%v = mul %i, %u\nstore %a, %i, true, %v") +
                counted("u32(8)", "%v = load %a, %i, true : u32\nstore %words, %i, true, %v"));
  passes::optimize(*module);
  EXPECT_EQ(count_ops(*module, Opcode::Alloc) + count_ops(*module, Opcode::Loop), 0U);
  EXPECT_EQ(count_ops(*module, Opcode::Store), 8U);
}

bool any_call(const ir::Op& /*call*/) { return true; }

TEST(InlineCalls, KeepsOneCopyOfASharedArray) {
  const auto module = kernel_of("%a = call \"f\" %c : f32\n%b = call \"f\" true : f32\nprint %a, %b \"{} {}\"", R"(
    function "f"(%early: bool) : f32 {
      %tile = alloc : ptr<shared, [4 x f32]>
      if %early {
        return f32(1)
      } else {
        yield
      }
      %v = load %tile, u32(0), true : f32
      return %v
    })");
  passes::inline_calls(*module, any_call);
  EXPECT_EQ(module->functions.size(), 1U);
  EXPECT_EQ(count_ops(*module, Opcode::Alloc), 1U);
  EXPECT_EQ(count_ops(*module, Opcode::Return), 1U);
  EXPECT_EQ(count_ops(*module, Opcode::Load), 2U);
}

TEST(Pipelines, TakeTenThousandBranchesInARow) {
  std::string body = "%v = variable %u\n";
  for (unsigned i = 0; i < 10000; ++i) {
    body += fmt::format(
        "%g{0} = get %v\n%t{0} = less %g{0}, %n\nif %t{0} {{\n%m = div %g{0}, %n\n%a = xor %m, u32({0})\n"
        "set %v, %a\nyield\n}} else {{\nyield\n}}\n",
        i);
  }
  const auto module = kernel_of(body + "%r = get %v\nstore %words, %u, true, %r");
  run_passes(*module, {"define", "optimize"});
  EXPECT_EQ(count_ops(*module, Opcode::If), 10000U);
}

}  // namespace
}  // namespace cubist::test
