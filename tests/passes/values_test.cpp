// The passes that work on values.
#include <fmt/core.h>

#include "ir/text.hpp"
#include "pass_text.hpp"

namespace cubist::test {
namespace {

/// Whether `%r = from` simplifies to the operand `to`.
testing::AssertionResult simplifies(std::string_view from, std::string_view to) {
  return becomes({"clean_up"}, fmt::format("{}\nprint %r \"{{}}\"", from), fmt::format("print {} \"{{}}\"", to));
}

testing::AssertionResult is_kept(std::string_view op) {
  return stays({"clean_up"}, fmt::format("{}\nprint %r \"{{}}\"", op));
}

TEST(Simplify, FoldsConstantsAsTheDevicesComputeThem) {
  EXPECT_TRUE(simplifies("%r = div i32(-2147483648), i32(-1)", "i32(-2147483648)"));
  EXPECT_TRUE(simplifies("%r = shift_right i32(-8), i32(33)", "i32(-4)"));
  EXPECT_TRUE(simplifies("%r = round f32(2.5)", "f32(2)"));
  EXPECT_TRUE(simplifies("%r = fma f32(16777215), f32(16777215), f32(-281474943156224)", "f32(1)"));
  EXPECT_TRUE(simplifies("%r = cast f32(1e20) : i32", "i32(2147483647)"));
  EXPECT_TRUE(simplifies("%r = less u32x4(1), u32x4(2)", "boolx4(1)"));
  EXPECT_TRUE(simplifies("%r = reinterpret u8x4(1) : u32", "u32(16843009)"));
}

TEST(Simplify, AppliesIntegerIdentities) {
  EXPECT_TRUE(simplifies("%r = add u32(0), %u", "%u"));
  EXPECT_TRUE(simplifies("%r = rem %s, i32(1)", "i32(0)"));
  EXPECT_TRUE(simplifies("%r = xor %u, %u", "u32(0)"));
  EXPECT_TRUE(simplifies("%a = add %u, %n\n%r = sub %a, %n", "%u"));
  EXPECT_TRUE(simplifies("%a = cast %s : i64\n%r = cast %a : i32", "%s"));
  EXPECT_TRUE(simplifies("%r = select %c, true, false", "%c"));
  EXPECT_TRUE(is_kept("%r = div %u, %u"));
  EXPECT_TRUE(is_kept("%r = mul_hi %s, i32(1)"));
  EXPECT_TRUE(is_kept("%a = cast %s : i16\n%r = cast %a : i32"));
}

TEST(Simplify, KeepsTheBitsOfFloatsUnlessAFlagAllows) {
  EXPECT_TRUE(simplifies("%r = add %x, f32(-0)", "%x"));
  EXPECT_TRUE(simplifies("%r = mul f32(1), %x", "%x"));
  EXPECT_TRUE(simplifies("%r = add.no_signed_zero %x, f32(0)", "%x"));
  for (const char* op : {"%r = add %x, f32(0)", "%r = sub %x, %x", "%r = mul %x, f32(0)", "%r = div f32(0), %x",
                         "%r = div %x, f32(3)", "%r = equal %x, %x", "%a = less %x, %y\n%r = not %a"}) {
    EXPECT_TRUE(is_kept(op));
  }
  EXPECT_TRUE(becomes({"simplify"}, "%r = div %x, f32(4)", "%r = mul %x, f32(0.25)"));
}

TEST(Simplify, KnowsThatAGuardedLoadGivesZero) {
  EXPECT_TRUE(becomes({"simplify"}, "%a = load %in, %u, %c : f32\n%r = select %c, %a, f32(0)\nprint %r \"{}\"",
                      "%a = load %in, %u, %c : f32\nprint %a \"{}\""));
  EXPECT_TRUE(is_kept("%a = load %in, %u, %c : f32\n%r = select %c, %a, f32(-0)"));
}

TEST(Simplify, SeesThroughVectors) {
  EXPECT_TRUE(simplifies("%v = concat %x, %y : f32x2\n%r = extract %v {first = 1} : f32", "%y"));
  EXPECT_TRUE(
      simplifies("%v = splat %x : f32x4\n%w = insert %v, %y {first = 2}\n%r = extract %w {first = 3} : f32", "%x"));
  EXPECT_TRUE(becomes({"clean_up"}, "%v = splat %x : f32x4\n%r = sqrt %v\nprint %r \"{}\"",
                      "%a = sqrt %x\n%r = splat %a : f32x4\nprint %r \"{}\""));
}

TEST(FuseMultiplyAdd, FusesAProductWithOneUse) {
  EXPECT_TRUE(becomes({"fuse_multiply_add"}, "%p = mul.contract %x, %y\n%r = sub.contract %y, %p",
                      "%m = neg %x\n%r = fma %m, %y, %y"));
  EXPECT_TRUE(becomes({"fuse_multiply_add"}, "%p = mul.contract %x, %y\n%r = sub.contract %p, %p",
                      "%p = mul %x, %y\n%r = sub %p, %p"));
  EXPECT_TRUE(stays({"fuse_multiply_add"}, "%p = mul %x, %y\n%r = add %p, %y"));
}

TEST(CommonSubexpressions, MergesWithinScopeOnly) {
  EXPECT_TRUE(becomes({"eliminate_common_subexpressions"}, R"(
    %a = add %u, %n
    if %c {
      %b = add %n, %u
      %d = mul %b, %b
      yield
    } else {
      %e = mul %a, %a
      yield
    })",
                      R"(
    %a = add %u, %n
    if %c {
      %d = mul %a, %a
      yield
    } else {
      %e = mul %a, %a
      yield
    })"));
  EXPECT_TRUE(stays({"eliminate_common_subexpressions"}, "%a = plane_sum %x\n%b = plane_sum %x"));
}

TEST(CommonSubexpressions, MergesLoadsOfUnchangedMemory) {
  constexpr std::string_view twice = R"(
    %a = load %in, %u, %c : f32
    store %out, %n, true, %a
    %b = load %in, %u, %c : f32
    %d = load %out, %n, true : f32
    print %b, %d "{} {}")";
  EXPECT_TRUE(becomes({"eliminate_common_subexpressions"}, twice, R"(
    %a = load %in, %u, %c : f32
    store %out, %n, true, %a
    print %a, %a "{} {}")"));
  const auto overlapping = kernel_of(twice, "", "overlap");
  run_passes(*overlapping, {"eliminate_common_subexpressions"});
  EXPECT_EQ(count_ops(*overlapping, ir::Opcode::Load), 2U);

  EXPECT_TRUE(stays({"eliminate_common_subexpressions"}, R"(
    store %out, %u, true, %x
    sync_cube
    %a = load %out, %u, true : f32
    loop ^l {
      %b = load %out, %u, true : f32
      store %out, %n, true, %y
      if %c {
        continue ^l
      } else {
        break ^l
      }
      unreachable
    })"));
}

TEST(DeadCode, RemovesWhatOnlyFeedsItself) {
  EXPECT_TRUE(becomes({"eliminate_dead_code"}, R"(
    %unused = load %in, %u, true : f32
    %count, %sum = loop ^l(%i = u32(0), %t = %x) : u32, f32 {
      %more = less %i, %n
      if %more {
        yield
      } else {
        break ^l %i, %t
      }
      %j = add %i, u32(1)
      %v = add %t, %y
      continue ^l %j, %v
    }
    store %words, %u, true, %count)",
                      R"(
    %count = loop ^l(%i = u32(0)) : u32 {
      %more = less %i, %n
      if %more {
        yield
      } else {
        break ^l %i
      }
      %j = add %i, u32(1)
      continue ^l %j
    }
    store %words, %u, true, %count)"));
}

TEST(SplitArrays, PutsAnArrayWithConstantIndicesInValues) {
  EXPECT_TRUE(becomes({"split_arrays", "clean_up"}, R"(
    %a = alloc : ptr<local, [2 x f32]>
    store %a, u32(0), true, %x
    store %a, u32(1), true, %y
    store %a, u32(0), %c, %y
    %r = load %a, u32(0), true : f32
    print %r "{}")",
                      "%r = select %c, %y, %x\nprint %r \"{}\""));
  EXPECT_TRUE(stays({"split_arrays"}, R"(
    %a = alloc : ptr<local, [2 x f32]>
    store %a, u32(0), true, %x
    %r = load %a, %u, %c : f32)"));
  EXPECT_TRUE(stays({"split_arrays"}, R"(
    %a = alloc : ptr<local, [2 x f32]>
    store %a, u32(1), true, %x
    %r = load %a, u32(0), true : f32x2)"));
  EXPECT_TRUE(stays({"split_arrays"}, "%a = alloc : ptr<register, [2 x f32]>\nstore %a, u32(0), true, %x"));
}

TEST(SplitArrays, ReadsAConstantTable) {
  EXPECT_TRUE(becomes({"split_arrays", "clean_up"}, R"(
    %t = alloc "\01\00\02\01" : ptr<constant, [2 x u16]>
    %r = load %t, u32(1), true : u16
    print %r "{}")",
                      "print u16(258) \"{}\""));
}

TEST(FoldOffsets, MovesAConstantOnlyWhereTheIndexCannotWrap) {
  EXPECT_TRUE(becomes({"fold_offsets", "clean_up"}, R"(
    %p = unit_pos
    %a = add %p, u32(3)
    %i = mul %a, u32(2)
    store %out, %i, true, %x)",
                      R"(
    %p = unit_pos
    %i = mul %p, u32(2)
    store %out, %i, true, %x {offset = 24})"));
  EXPECT_TRUE(stays({"fold_offsets"}, "%i = add %u, u32(3)\nstore %out, %i, true, %x"));
}

}  // namespace
}  // namespace cubist::test
