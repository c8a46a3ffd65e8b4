#include <fmt/core.h>

#include "ir/walk.hpp"
#include "pass_text.hpp"
#include "passes/analysis/memory.hpp"
#include "passes/analysis/uniformity.hpp"

namespace cubist::test {
namespace {

using ir::Opcode;
using passes::Uniform;

const ir::Op& last_op(const ir::Module& module, Opcode code) {
  const ir::Op* found = nullptr;
  ir::walk(module.kernel(), [&](ir::Op& op) { found = op.code == code ? &op : found; });
  return *found;
}

/// Whether the check of `%index < bound` goes, after `before` and ahead of `after`.
bool proves(std::string_view before, std::string_view bound, std::string_view after = "") {
  const auto module = kernel_of(
      fmt::format("{}\n%inside = less %index, {}\nstore %out, %index, %inside, %x\n{}", before, bound, after));
  run_passes(*module, {"prove_comparisons"});
  return last_op(*module, Opcode::Store).guard()->is_constant(1);
}

std::string unless(std::string_view test) {
  return fmt::format("%t = {}\nif %t {{\nreturn\n}} else {{\nyield\n}}\n", test);
}

TEST(Bounds, FollowFromPositionsAndArithmetic) {
  EXPECT_TRUE(proves("%index = unit_pos", "u32(64)"));
  EXPECT_FALSE(proves("%index = unit_pos", "u32(63)"));
  EXPECT_TRUE(proves("%p = lane_pos\n%q = mul %p, u32(4)\n%index = add %q, u32(3)", "u32(128)"));
  EXPECT_TRUE(proves("%index = and %u, u32(15)", "u32(16)"));
  EXPECT_TRUE(proves("%index = rem %u, u32(10)", "u32(10)"));
  EXPECT_FALSE(proves("%r = rem %s, i32(10)\n%index = cast %r : u32", "u32(10)"));
  EXPECT_FALSE(proves("%p = unit_pos\n%index = sub %p, u32(1)", "u32(64)"));
  EXPECT_FALSE(proves("%index = rem %u, %n", "%n")) << "the length may be 0";
}

TEST(Bounds, FollowFromGuards) {
  EXPECT_TRUE(proves("%index = absolute_pos\n" + unless("less_equal %n, %index"), "%n"));
  EXPECT_FALSE(proves("%index = absolute_pos\n" + unless("less %n, %index"), "%n"));
  EXPECT_TRUE(proves("%p = unit_pos\n%index = add %p, u32(32)\n" + unless("less_equal u32(32), %p"), "u32(64)"));
  EXPECT_TRUE(proves("%p = unit_pos\n" + unless("equal %p, u32(0)") + "%index = sub %p, u32(1)", "u32(63)"));
  EXPECT_TRUE(proves(unless("less_equal %n, %u") + "%index = div %u, u32(3)", "%n"));
  EXPECT_FALSE(proves(unless("less_equal i32(8), %s") + "%index = cast %s : u32", "u32(8)")) << "it may be negative";
}

TEST(Bounds, FollowFromCounters) {
  const auto loop = [](std::string_view end) {
    return fmt::format(
        "loop ^l(%i = i32(0)) {{\n%more = less %i, {}\nif %more {{\nyield\n}} else {{\nbreak ^l\n}}\n"
        "%index = cast %i : u32",
        end);
  };
  const auto step = [](std::string_view by) { return fmt::format("%next = add %i, {}\ncontinue ^l %next\n}}", by); };
  EXPECT_TRUE(proves(loop("i32(1000)"), "u32(1000)", step("i32(1)")));
  EXPECT_TRUE(proves(loop("i32(1000)"), "u32(993)", step("i32(8)")));
  EXPECT_FALSE(proves(loop("i32(1000)"), "u32(1000)", step("i32(-1)")));
  EXPECT_FALSE(proves(loop("i32(1000)"), "u32(1000)", step("%s")));
  EXPECT_FALSE(proves(loop("%s"), "u32(2147483648)", step("i32(2)"))) << "the counter may wrap";
}

TEST(Domains, AreProvedFromRanges) {
  EXPECT_TRUE(becomes({"prove_domains"},
                      "%d = or %u, u32(1)\n%a = div %n, %d\n%b = div %n, %u\n%k = lane_pos\n%e = shift_left %u, %k",
                      "%d = or %u, u32(1)\n%a = div.in_domain %n, %d\n%b = div %n, %u\n%k = lane_pos\n%e = "
                      "shift_left.in_domain %u, %k"));
}

TEST(Alignment, ComesFromTheBaseTheIndexAndTheOffset) {
  const auto alignment = [](std::string_view body) {
    const auto module = kernel_of(body);
    return passes::known_alignment(module->kernel(), last_op(*module, Opcode::Load), passes::Ranges(module->kernel()));
  };
  EXPECT_EQ(alignment("%a = load %in, %u, true : f32"), 4U);
  EXPECT_EQ(alignment("%i = mul %u, u32(64)\n%a = load %in, %i, true : f32"), 16U);
  EXPECT_EQ(alignment("%i = mul %u, u32(64)\n%a = load %in, %i, true {offset = 8} : f32"), 8U);
}

TEST(Uniformity, OfValues) {
  const auto level = [](std::string_view body) {
    const auto module = kernel_of(fmt::format("%p = unit_pos\n%odd = less %p, %u\n{}\nprint %r \"{{}}\"", body));
    return passes::Uniformity(module->kernel()).of(*last_op(*module, Opcode::Print).operands[0]);
  };
  EXPECT_EQ(level("%q = cube_pos\n%r = load %in, %q, true : f32"), Uniform::Cube);
  EXPECT_EQ(level("%r = div %p, u32(32)"), Uniform::Plane);
  EXPECT_EQ(level("%r = div %p, u32(16)"), Uniform::No);
  EXPECT_EQ(level("%r = plane_sum %p"), Uniform::Plane);
  EXPECT_EQ(level("%r = if %odd : f32 {\nyield %x\n} else {\nyield %y\n}"), Uniform::No);
  const auto count_until = [](std::string_view bound) {
    return fmt::format(
        "%r = loop ^l(%i = u32(0)) : u32 {{\n%more = less %i, {}\nif %more {{\nyield\n}} else {{\nbreak ^l %i\n}}\n"
        "%j = add %i, u32(1)\ncontinue ^l %j\n}}",
        bound);
  };
  EXPECT_EQ(level(count_until("%n")), Uniform::Cube);
  EXPECT_EQ(level(count_until("%p")), Uniform::No);
}

TEST(Uniformity, OfControlDrawsOnEarlierTrips) {
  const auto levels = [](std::string_view jump) {
    const auto module =
        kernel_of(fmt::format("%p = unit_pos\n%odd = less %p, %u\nloop ^l {{\nsync_cube\nif %odd {{\n{}\n}} else {{\n"
                              "yield\n}}\ncontinue ^l\n}}",
                              jump));
    const passes::Uniformity uniformity(module->kernel());
    const ir::Op& barrier = last_op(*module, Opcode::SyncCube);
    return std::pair(uniformity.control(barrier), uniformity.live_control(barrier));
  };
  EXPECT_EQ(levels("continue ^l"), std::pair(Uniform::Cube, Uniform::Cube));
  EXPECT_EQ(levels("exit"), std::pair(Uniform::No, Uniform::Cube));
  EXPECT_EQ(levels("break ^l"), std::pair(Uniform::No, Uniform::No));
}

}  // namespace
}  // namespace cubist::test
