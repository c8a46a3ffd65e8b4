// Cubes whose width does not fill whole gangs.
#include "targets/llvm/recut.hpp"

#include <fmt/core.h>

#include "cpu/harness.hpp"
#include "ir/text.hpp"
#include "passes/passes.hpp"

namespace cubist::test {
namespace {

ISA_SUITE(CpuRecut);

/// The width that a kernel with cubes of 100 runs at.
std::int64_t width_for(const std::string& body) {
  const auto module = ir::parse(TestKernel{.body = body + "\nstore %out, %i, true, %y", .units = 100}.text());
  passes::define(*module);
  passes::optimize(*module);
  targets::llvm::recut_cubes(*module);
  return module->facts.units.x;
}

TEST(Recut, WidensOnlyCubesThatTheKernelCannotSee) {
  EXPECT_EQ(width_for("%y = add %x, %i"), 128);
  EXPECT_EQ(width_for("%y = add %x, %unit"), 100);
  EXPECT_EQ(width_for("%y = cube_pos {axis = x}"), 100);
  EXPECT_EQ(width_for("%y = lane_pos"), 100);
  EXPECT_EQ(width_for("%y = plane_sum %x"), 100);
  EXPECT_EQ(width_for("%y = atomic_add %out, u32(0), true, %x"), 100);
}

// The kernel adds to its output and has no bound, so a unit that is extra, missing or run twice shows.
TEST_P(CpuRecut, EachUnitRunsOnceAndSeesTheLaunchedGrid) {
  std::string body = "%sum0 = load %out, %i, true : u32\n";
  unsigned terms = 0;
  for (const char* term : {"absolute_pos {axis = x}", "absolute_pos {axis = y}", "absolute_pos {axis = z}",
                           "cube_pos {axis = y}", "cube_pos {axis = z}", "unit_pos {axis = y}", "cube_count {axis = x}",
                           "cube_count {axis = y}", "cube_count {axis = z}", "cube_count {axis = linear}"}) {
    body += fmt::format(
        "%term{0} = {2}\n%word{0} = cast %term{0} : u32\n%scaled{0} = mul %sum{0}, u32(1021)\n"
        "%sum{1} = add %scaled{0}, %word{0}\n",
        terms, terms + 1, term);
    ++terms;
  }
  body += fmt::format("store %out, %i, true, %sum{}", terms);
  for (const char* facts : {"", "wide"}) {
    for (const Dim3 units : {Dim3(3), Dim3(33), Dim3(100), Dim3(10, 3, 2)}) {
      for (const Dim3 cubes : {Dim3(1), Dim3(151), Dim3(7, 3, 5)}) {
        expect_as_checked({.body = body, .units = units, .cubes = cubes, .facts = facts});
      }
    }
  }
}

}  // namespace
}  // namespace cubist::test
