#include <fmt/core.h>

#include "ir/text.hpp"
#include "passes/indirect_grid.hpp"
#include "support/devices.hpp"
#include "support/run_ir.hpp"

namespace cubist::test {
namespace {

DEVICE_SUITE(IndirectGrid);

std::unique_ptr<ir::Module> positions(std::string_view units, std::string_view after_exit = "") {
  return ir::parse(fmt::format(R"(cubist 1
    launch units({}) plane(32) wide
    kernel "k"(%out: ptr<global, [u64x8]>) {{
      %tile = alloc : ptr<shared, [8 x u64]>
      %unit = unit_pos {{axis = linear}}
      %cube = cube_pos {{axis = linear}}
      store %tile, %unit, true, %cube
      sync_cube
      call "leave" %unit
      {}
      %other = xor %unit, u32(1)
      %shared = load %tile, %other, true : u64
      %x = cube_pos
      %y = cube_pos {{axis = y}}
      %z = cube_pos {{axis = z}}
      %rows = cube_count {{axis = y}}
      %all = cube_count {{axis = linear}}
      %row = absolute_pos {{axis = y}}
      %i = absolute_pos {{axis = linear}}
      %seen = concat %shared, %x, %y, %z, %rows, %all, %row, %i : u64x8
      store %out, %i, true, %seen
      return
    }}
    function "leave"(%unit: u32) {{
      %third = equal %unit, u32(2)
      if %third {{
        exit
      }} else {{
        yield
      }}
      return
    }})",
                               units, after_exit));
}

TEST_P(IndirectGrid, RunsAnyGridOnAFewCubes) {
  const Queue& q = queue();
  const auto counts = q.upload(std::vector<unsigned>{3, 4, 2});
  for (const char* units : {"8, 1, 1", "2, 2, 2"}) {
    const auto direct = q.zeros<std::uint64_t>(24 * 8 * 8);
    const auto looped = q.zeros<std::uint64_t>(direct.size());
    run_ir(q, *positions(units), {3, 4, 2}, {slot(direct)});
    const auto module = positions(units);
    ASSERT_TRUE(passes::read_grid_from_buffer(*module));
    run_ir(q, *module, 5, {slot(looped), slot(counts)});
    EXPECT_EQ(q.read(looped), q.read(direct));
  }
}

TEST(IndirectGridPass, DeclinesWhatItCannotKeepRight) {
  EXPECT_FALSE(passes::read_grid_from_buffer(*positions("8, 1, 1", "sync_cube")));
  EXPECT_FALSE(passes::read_grid_from_buffer(*positions("8, 1, 1", "assert true")));
}

}  // namespace
}  // namespace cubist::test
