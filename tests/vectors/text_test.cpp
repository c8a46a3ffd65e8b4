// The vector passes, on IR text before and after.
#include <gtest/gtest.h>

#include "ir/text.hpp"
#include "passes/vectors/vectors.hpp"

namespace cubist::passes {
namespace {

std::string with_header(std::string_view body, std::string_view facts) {
  return "cubist 1\nlaunch " + std::string(facts) + "\n" + std::string(body);
}

constexpr std::string_view usual = "units(64, 1, 1) plane(32) aligned";

void expect_after(std::string_view pass, std::string_view before, std::string_view after,
                  std::string_view facts = usual) {
  const auto module = ir::parse(with_header(before, facts));
  for (const NamedPass& each : vector_passes()) {
    if (each.name == pass) each.run(*module);
  }
  run(*module, "eliminate_dead_code", eliminate_dead_code);
  EXPECT_EQ(ir::print(*module, {.locations = false}),
            ir::print(*ir::parse(with_header(after, facts)), {.locations = false}));
}

void expect_unchanged(std::string_view pass, std::string_view text, std::string_view facts = usual) {
  expect_after(pass, text, text, facts);
}

TEST(Unroll, SplitsOpsAndRetypesBuffers) {
  expect_after("unroll_vectors", R"(kernel "k"(%m: ptr<global, [f32x8]>, %i: u32, %c: bool) {
    %x = load %m, %i, %c : f32x8
    %y = select %c, %x, f32x8(2)
    store %m, %i, %c, %y
    return
  })",
               R"(kernel "k"(%m: ptr<global, [f32x4]>, %i: u32, %c: bool) {
    %j = mul %i, u32(2)
    %x0 = load %m, %j, %c : f32x4
    %j1 = add %j, u32(1)
    %x1 = load %m, %j1, %c : f32x4
    %y0 = select %c, %x0, f32x4(2)
    %y1 = select %c, %x1, f32x4(2)
    %k = mul %i, u32(2)
    store %m, %k, %c, %y0
    %k1 = add %k, u32(1)
    store %m, %k1, %c, %y1
    return
  })");
}

TEST(Unroll, SplitsWhatLoopsAndCallsHandOn) {
  expect_after("unroll_vectors", R"(kernel "k"(%m: ptr<global, [u32]>, %c: bool) {
    %r = loop ^l(%v = u32x6(1)) : u32x6 {
      %w = call "f" %v : u32x6
      if %c {
        break ^l %w
      } else {
        yield
      }
      continue ^l %w
    }
    %x = extract %r {first = 5} : u32
    store %m, u32(0), true, %x
    return
  }
  function "f"(%a: u32x6) : u32x6 {
    %b = insert %a, u32(7) {first = 4}
    return %b
  })",
               R"(kernel "k"(%m: ptr<global, [u32]>, %c: bool) {
    %r1 = loop ^l(%v0 = u32x4(1), %v1 = u32x2(1)) : u32x2 {
      %w0, %w1 = call "f" %v0, %v1 : u32x4, u32x2
      if %c {
        break ^l %w1
      } else {
        yield
      }
      continue ^l %w0, %w1
    }
    %x = extract %r1 {first = 1} : u32
    store %m, u32(0), true, %x
    return
  }
  function "f"(%a0: u32x4, %a1: u32x2) : u32x4, u32x2 {
    %b = insert %a1, u32(7)
    return %a0, %b
  })");
}

TEST(Unroll, ReinterpretsOneScalarAsManyParts) {
  expect_after("unroll_vectors", R"(kernel "k"(%m: ptr<global, [u8]>, %x: u64) {
    %v = reinterpret %x : u8x8
    store %m, u32(0), true, %v
    return
  })",
               R"(kernel "k"(%m: ptr<global, [u8]>, %x: u64) {
    %words = reinterpret %x : u32x2
    %w0 = extract %words : u32
    %v0 = reinterpret %w0 : u8x4
    %w1 = extract %words {first = 1} : u32
    %v1 = reinterpret %w1 : u8x4
    store %m, u32(0), true, %v0
    store %m, u32(0), true, %v1 {offset = 4}
    return
  })");
}

TEST(Unroll, LeavesNarrowVectors) {
  expect_unchanged("unroll_vectors", R"(kernel "k"(%m: ptr<global, [f32x3]>, %i: u32) {
    %x = load %m, %i, true : f32x3
    %y = normalize %x
    store %m, %i, true, %y
    return
  })");
}

TEST(Pack, PairsArithmeticAndCastsAndLeavesAScalarTail) {
  expect_after("pack_vectors", R"(kernel "k"(%m: ptr<global, [f16x3]>, %a: f32, %b: f32) {
    %wide = concat %a, %b, %a : f32x3
    %x = cast %wide : f16x3
    %y = fma.contract %x, %x, f16x3(1)
    store %m, u32(0), true, %y
    return
  })",
               R"(kernel "k"(%m: ptr<global, [f16x3]>, %a: f32, %b: f32) {
    %pair = concat %a, %b : f32x2
    %x0 = cast %pair : f16x2
    %x1 = cast %a : f16
    %y0 = fma.contract %x0, %x0, f16x2(1)
    %y1 = fma.contract %x1, %x1, f16(1)
    %y = concat %y0, %y1 : f16x3
    store %m, u32(0), true, %y
    return
  })");
}

TEST(Pack, SplitsOtherOpsIntoScalars) {
  expect_after("pack_vectors", R"(kernel "k"(%m: ptr<global, [u32x2]>, %a: u32) {
    %v = splat %a : u32x2
    %w = plane_shuffle %v, %a
    %old = atomic_max %m, %a, true, %w
    return
  })",
               R"(kernel "k"(%m: ptr<global, [u32x2]>, %a: u32) {
    %w0 = plane_shuffle %a, %a
    %w1 = plane_shuffle %a, %a
    %old0 = atomic_max %m, %a, true, %w0
    %old1 = atomic_max %m, %a, true, %w1 {offset = 4}
    return
  })");
}

TEST(Pack, PairsAnAtomicOnlyWhereItIsAligned) {
  constexpr std::string_view text = R"(kernel "k"(%m: ptr<global, [f16x2]>, %i: u32) {
    %old = atomic_add %m, %i, true, f16x2(1)
    return
  })";
  expect_unchanged("pack_vectors", text);
  expect_after("pack_vectors", text, R"(kernel "k"(%m: ptr<global, [f16x2]>, %i: u32) {
    %old0 = atomic_add %m, %i, true, f16(1)
    %old1 = atomic_add %m, %i, true, f16(1) {offset = 2}
    return
  })",
               "units(64, 1, 1) plane(32)");
}

TEST(Merge, JoinsTheFieldsOfAStructAcrossUpdatesOfOtherFields) {
  expect_after("merge_accesses", R"(kernel "k"(%m: ptr<global, [bytes<8, 4>]>, %i: u32, %c: bool) {
    %x = load %m, %i, %c : f32
    %x2 = neg %x
    store %m, %i, %c, %x2
    %y = load %m, %i, %c {offset = 4} : i32
    %y2 = not %y
    store %m, %i, %c, %y2 {offset = 4}
    return
  })",
               R"(kernel "k"(%m: ptr<global, [bytes<8, 4>]>, %i: u32, %c: bool) {
    %both = load %m, %i, %c : u32x2
    %xb = extract %both : u32
    %x = reinterpret %xb : f32
    %yb = extract %both {first = 1} : u32
    %y = reinterpret %yb : i32
    %x2 = neg %x
    %y2 = not %y
    %x2b = reinterpret %x2 : u32
    %y2b = reinterpret %y2 : u32
    %new = concat %x2b, %y2b : u32x2
    store %m, %i, %c, %new
    return
  })");
}

TEST(Merge, JoinsNeighbouringElementsInAnyOrder) {
  expect_after("merge_accesses", R"(kernel "k"(%m: ptr<global, [f32]>, %row: u32) {
    %i = mul %row, u32(2)
    %j = add %i, u32(1)
    %b = load %m, %j, true : f32
    %a = load %m, %i, true : f32
    %d = sub %a, %b
    store %m, u32(0), true, %d
    return
  })",
               R"(kernel "k"(%m: ptr<global, [f32]>, %row: u32) {
    %i = mul %row, u32(2)
    %v = load %m, %i, true : f32x2
    %a = extract %v : f32
    %b = extract %v {first = 1} : f32
    %d = sub %a, %b
    store %m, u32(0), true, %d
    return
  })");
}

TEST(Merge, LoadsButNeverStoresAnUnusedField) {
  expect_after("merge_accesses", R"(kernel "k"(%m: ptr<global, [bytes<16, 4>]>, %i: u32) {
    %x = load %m, %i, true : f32
    %y = load %m, %i, true {offset = 4} : f32
    %w = load %m, %i, true {offset = 12} : f32
    store %m, %i, true, %w
    store %m, %i, true, %x {offset = 4}
    store %m, %i, true, %y {offset = 12}
    return
  })",
               R"(kernel "k"(%m: ptr<global, [bytes<16, 4>]>, %i: u32) {
    %v = load %m, %i, true : f32x4
    %x = extract %v : f32
    %y = extract %v {first = 1} : f32
    %w = extract %v {first = 3} : f32
    %wx = concat %w, %x : f32x2
    store %m, %i, true, %wx
    store %m, %i, true, %y {offset = 12}
    return
  })");
}

std::string two_loads(std::string_view first_index, std::string_view between, std::string_view second_guard = "true") {
  return R"(kernel "k"(%m: ptr<global, [f32x2]>, %other: ptr<global, [f32]>, %i: u32, %j: u32, %c: bool) {
    %a = load %m, )" +
         std::string(first_index) + ", true : f32\n" + std::string(between) + R"(
    %b = load %m, %i, )" +
         std::string(second_guard) + R"( {offset = 4} : f32
    %d = sub %a, %b
    store %other, %i, true, %d
    return
  })";
}

TEST(Merge, LeavesWhatItCannotProveSafe) {
  expect_unchanged("merge_accesses", two_loads("%j", ""));
  expect_unchanged("merge_accesses", two_loads("%i", "", "%c"));
  expect_unchanged("merge_accesses", two_loads("%i", "sync_cube"));
  expect_unchanged("merge_accesses", two_loads("%i", "store %m, %j, true, f32(1) {offset = 4}"));
  expect_unchanged("merge_accesses", two_loads("%i", "store %m, %i, %c, f32(1) {offset = 4}"));
  expect_unchanged("merge_accesses", two_loads("%i", "if %c {\nexit\n} else {\nyield\n}"));
  expect_unchanged("merge_accesses", two_loads("%i", "store %other, %j, true, f32(1)"),
                   "units(64, 1, 1) plane(32) overlap aligned");
  expect_unchanged("merge_accesses", two_loads("%i", ""), "units(64, 1, 1) plane(32)");
}

TEST(Merge, KeepsAStoreBeforeALoadOfItsBytes) {
  expect_unchanged("merge_accesses", R"(kernel "k"(%m: ptr<global, [f32x2]>, %i: u32, %c: bool) {
    store %m, %i, %c, f32(1)
    %x = load %m, %i, true : f32
    store %m, %i, %c, %x {offset = 4}
    return
  })");
}

TEST(Split, CutsAnAccessAtItsAlignment) {
  expect_after("split_accesses", R"(kernel "k"(%m: ptr<global, [f32x6]>, %i: u32) {
    store %m, %i, true, f32x6(1)
    store %m, u32(0), true, f32x6(2)
    return
  })",
               R"(kernel "k"(%m: ptr<global, [f32x6]>, %i: u32) {
    store %m, %i, true, f32x2(1)
    store %m, %i, true, f32x2(1) {offset = 8}
    store %m, %i, true, f32x2(1) {offset = 16}
    store %m, u32(0), true, f32x4(2)
    store %m, u32(0), true, f32x2(2) {offset = 16}
    return
  })");
}

TEST(PlaneReductions, AreOnlyShufflesWhenEveryLaneIsActive) {
  expect_after("expand_plane_reductions", R"(kernel "k"(%m: ptr<global, [f32]>, %x: f32) {
    %s = plane_sum %x
    store %m, u32(0), true, %s
    return
  })",
               R"(kernel "k"(%m: ptr<global, [f32]>, %x: f32) {
    %a = plane_shuffle_xor %x, u32(1)
    %b = add %x, %a
    %c = plane_shuffle_xor %b, u32(2)
    %s = add %b, %c
    store %m, u32(0), true, %s
    return
  })",
               "units(8, 1, 1) plane(4)");
}

}  // namespace
}  // namespace cubist::passes
