// Positions, accesses, vectors, atomics and plane ops.
#include <fmt/core.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "cpu/harness.hpp"
#include "ir/text.hpp"
#include "passes/passes.hpp"

namespace cubist::test {
namespace {

ISA_SUITE(CpuData);

TEST_P(CpuData, PositionsAreRightInAnyCube) {
  std::string body = "%h0 = lane_pos\n%plane = plane_pos\n%h1 = mul %h0, %plane\n";
  int step = 1;
  for (const char* op : {"unit_pos", "cube_pos", "cube_count", "absolute_pos"}) {
    for (const char* axis : {"x", "y", "z", "linear"}) {
      body += fmt::format("%p{0} = {2} {{axis = {3}}}\n%m{0} = mul %h{0}, u32(31)\n%h{1} = add %m{0}, %p{0}\n", step,
                          step + 1, op, axis);
      ++step;
    }
  }
  body += "store %out, %i, true, %h17";
  for (const Dim3 units : {Dim3(1), Dim3(1, 40), Dim3(1, 1, 9), Dim3(2, 33), Dim3(8, 8), Dim3(33, 3), Dim3(64, 2, 2)}) {
    expect_as_checked({.body = body, .units = units, .cubes = {3, 2, 2}});
  }
}

TEST_P(CpuData, ComponentsOfTwoVectorsAreRearranged) {
  expect_as_checked_in_any_cube({.body = R"(
    %from = view %in : ptr<global, [u32x3]>
    %to = view %out : ptr<global, [u32x4]>
    %a = load %from, %i, true : u32x3
    %b = load %from, u32(7), true : u32x3
    %a0 = extract %a {first = 0} : u32
    %a2 = extract %a {first = 2} : u32
    %b1 = extract %b {first = 1} : u32
    %mixed = concat %b1, %a2, %a0, %b1 : u32x4
    store %to, %i, true, %mixed)"});
}

/// The plane op makes a gang 32 lanes, so these join vectors of up to 512 bools.
std::vector<TestKernel> joins_of_bools() {
  constexpr const char* body = R"(
    %from = view %in : ptr<global, [i32x{0}]>
    %to = view %out : ptr<global, [u8x{1}]>
    %words = load %from, %i, true : i32x{0}
    %first = less %words, i32x{0}(0)
    %other = less %words, i32x{0}(1000000000)
    %both = concat %first, {2} : boolx{1}
    %bytes = cast %both : u8x{1}
    %at = plane_shuffle_xor %i, u32(1)
    store %to, %at, true, %bytes)";
  std::vector<TestKernel> kernels;
  for (const unsigned width : {2, 3, 4, 8, 16}) {
    for (const std::string& second : {fmt::format("boolx{}(0)", width), std::string("%other")}) {
      kernels.push_back({.body = fmt::format(body, width, 2 * width, second)});
    }
  }
  return kernels;
}

TEST_P(CpuData, WideVectorsOfBoolsAreJoined) {
  for (const TestKernel& kernel : joins_of_bools()) expect_as_checked(kernel);
}

// Compiling for AVX-512 needs none, so the baseline's driver does it on any processor.
class CpuCompiler : public OnEachIsa {};
INSTANTIATE_TEST_SUITE_P(, CpuCompiler, testing::Values(targets::llvm::Isa::Sse2));

TEST_P(CpuCompiler, WideVectorsOfBoolsCompileForMaskRegisters) {
  for (const TestKernel& kernel : joins_of_bools()) {
    const auto module = ir::parse(kernel.text());
    passes::define(*module);
    const targets::Code object = driver().assemble(targets::llvm::translate(*module, targets::llvm::Isa::Avx512));
    EXPECT_TRUE(object.text.starts_with("\177ELF"));
  }
}

TEST_P(CpuData, IndicesOfEveryPatternReadAndWriteTheirElements) {
  for (const char* index : {"add %i, u32(0xfffffffd)", "mul %i, u32(2)", "mul %i, u32(3)", "mul %i, u32(9)",
                            "sub %n, %i", "xor %i, u32(5)", "rem %i, u32(0x10000)", "mul %i, %one", "mul %i, %two"}) {
    for (const char* type : {"u8", "u32", "u64", "u16x3", "f32x4"}) {
      expect_as_checked({.body = fmt::format(R"(
        %one = min %n, u32(1)
        %two = min %n, u32(2)
        %from = view %in : ptr<global, [{1}]>
        %to = view %out : ptr<global, [{1}]>
        %at = {0}
        %inside = less %at, %n
        %value = load %from, %at, %inside : {1}
        store %to, %at, %inside, %value)",
                                             index, type),
                         .units = 96});
    }
  }
}

TEST_P(CpuData, RowsOfARunTimeLengthAreReadWhetherOrNotAGangSpansTwo) {
  expect_as_checked_in_any_cube({R"(
    %length = min %n, u32(100)
    %row = div %i, %length
    %column = rem %i, %length
    %row_at = add %row, %n
    %a = load %in, %row_at, true : u32
    %b = load %in, %column, true : u32
    %sum = add %a, %b
    store %out, %i, true, %sum)"});
}

TEST_P(CpuData, IdleLanesLeaveNeighbouringSharedArraysAlone) {
  expect_as_checked({R"(
    %first = alloc : ptr<shared, [64 x u32]>
    %middle = alloc : ptr<shared, [16 x u32]>
    %last = alloc : ptr<shared, [64 x u32]>
    store %first, %unit, true, %x
    store %last, %unit, true, %i
    %at = sub %unit, u32(27)
    %inside = less %at, u32(16)
    if %inside {
      store %middle, %at, true, %n
      %old = atomic_add %middle, %at, true, %x
      yield
    } else {
      yield
    }
    sync_cube
    %opposite = sub u32(63), %unit
    %wrapped = and %unit, u32(15)
    %a = load %first, %opposite, true : u32
    %b = load %middle, %wrapped, true : u32
    %c = load %last, %opposite, true : u32
    %partial = add %a, %b
    %sum = add %partial, %c
    store %out, %i, true, %sum)"});
}

TEST_P(CpuData, WideIndicesAreRight) {
  expect_as_checked_in_any_cube({.body = R"(
    %before = sub %i, u32(3)
    %long = cast %before : u64
    %inside = less %before, %n
    %a = load %in, %long, %inside : u32
    %b = load %in, %before, %inside : u32
    %sum = add %a, %b
    store %out, %position, true, %sum)",
                                 .facts = "wide"});
}

TEST_P(CpuData, LocalArraysTakeAccessesOfMixedSizes) {
  expect_as_checked_in_any_cube({R"(
    %own = alloc : ptr<local, [2 x u32]>
    %bytes = view %own : ptr<local, [8 x u8]>
    store %own, u32(0), true, %x
    store %own, u32(1), true, %i
    %which = and %x, u32(7)
    %byte = load %bytes, %which, true : u8
    %word = cast %byte : u32
    store %out, %i, true, %word)"});
}

TEST_P(CpuData, VectorsAreTakenApartAndPutTogether) {
  expect_as_checked_in_any_cube({R"(
    %from = view %in : ptr<global, [u32x4]>
    %to = view %out : ptr<global, [u32x8]>
    %v = load %from, %i, true : u32x4
    %common = load %from, %n, true : u32x4
    %middle = extract %v {first = 1} : u32x2
    %changed = insert %common, %x {first = 2}
    %lower = less %v, %common
    %least = select %lower, %v, %changed
    %small = less %x, u32(0x80000000)
    %chosen = select %small, %least, %v
    %twice = splat %i : u32x2
    %whole = concat %middle, %chosen, %twice : u32x8
    store %to, %i, true, %whole)"});
}

TEST_P(CpuData, DivisionHasItsSpecialCasesInEveryLane) {
  for (const char* type : {"i8", "u16", "i32", "u32", "i64"}) {
    expect_as_checked({fmt::format(R"(
      %a = cast %x : {0}
      %shifted = shift_right %x, %i
      %nonzero = or %shifted, u32(1)
      %b = cast %nonzero : {0}
      %quotient = div %a, %b
      %remainder = rem %a, %b
      %both = xor %quotient, %remainder
      %word = cast %both : u32
      store %out, %i, true, %word)",
                                   type)});
  }
  const Words out = run({R"(
    %low = and %i, u32(1)
    %divisor_bits = neg %low
    %divisor = cast %divisor_bits : i32
    %quotient = div i32(-2147483648), %divisor
    %word = cast %quotient : u32
    store %out, %i, true, %word)"});
  EXPECT_EQ(Words(out.begin(), out.begin() + 192), Words(192, 0x80000000));
}

TEST_P(CpuData, ApproximateRsqrtIsNearlyExactAtAnyWidth) {
  for (const unsigned units : {1U, 8U, 64U}) {
    const Words out = run({.body = R"(
      %real = cast %x : f32
      %three = splat %real : f32x3
      %roots = rsqrt.approximate %three
      %last = extract %roots {first = 2} : f32
      %word = reinterpret %last : u32
      store %out, %i, true, %word)",
                           .units = units,
                           .cubes = buffer_words / units});
    for (unsigned i = 0; i < buffer_words; ++i) {
      ASSERT_NEAR(std::bit_cast<float>(out[i]) * std::sqrt(double{static_cast<float>(test_input()[i])}), 1, 3e-7);
    }
  }
}

TEST_P(CpuData, AtomicsFromAllCubesAddUp) {
  const Words out = run({.body = R"(
    %ticket = atomic_add %out, u32(0), true, u32(1)
    %slot = add %ticket, u32(100)
    store %out, %slot, true, u32(1)
    %bin = and %x, u32(7)
    %old = atomic_add %out, %bin, true, u32(1) {offset = 32}
    %most = atomic_max %out, u32(1), true, %x
    %floats = view %out : ptr<global, [f32]>
    %before = atomic_add %floats, u32(2), true, f32(1))",
                         .units = 100,
                         .cubes = 160});
  Words expected(buffer_words);
  expected[0] = 16000;
  expected[2] = std::bit_cast<std::uint32_t>(16000.0F);
  for (unsigned i = 0; i < 16000; ++i) {
    expected[1] = std::max(expected[1], test_input()[i]);
    ++expected[8 + test_input()[i] % 8];
    expected[100 + i] = 1;
  }
  EXPECT_EQ(out, expected);
}

TEST_P(CpuData, PlaneOpsSeeOnlyTheActiveLanes) {
  for (const char* op : {"sum", "prod", "min", "max", "inclusive_sum", "exclusive_sum", "exclusive_prod"}) {
    for (const Dim3 units : {Dim3(48), Dim3(5, 13)}) {
      expect_as_checked({.body = fmt::format(R"(
        %whole = cast %x : f32
        %real = mul %whole, f32(1e-9)
        %takes_part = less %x, u32(0xb0000000)
        if %takes_part {{
          %result = plane_{} %real
          %word = reinterpret %result : u32
          store %out, %i, true, %word
          yield
        }} else {{
          yield
        }})",
                                             op),
                         .units = units});
    }
  }
}

TEST_P(CpuData, ShufflesTakeConstantUniformAndVaryingLanes) {
  for (const char* op : {"shuffle", "shuffle_xor", "shuffle_up", "shuffle_down"}) {
    for (const char* lane : {"u32(5)", "%uniform", "%varying"}) {
      expect_as_checked({fmt::format(R"(
        %uniform = and %n, u32(15)
        %varying = shift_right %x, u32(26)
        %moved = plane_{} %x, {}
        store %out, %i, true, %moved)",
                                     op, lane)});
    }
  }
}

// A read or write of a neighbouring lane's missing element would fault on the pages around the buffer.
TEST_P(CpuData, NoAccessStraysPastTheEndsOfABuffer) {
  constexpr std::size_t page = 4096;
  auto* pages = static_cast<std::uint8_t*>(mmap(nullptr, 3 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  ASSERT_EQ(mprotect(pages + page, page, PROT_READ | PROT_WRITE), 0);
  for (const auto& [type, size] : {std::pair("u8", 1U), {"u32", 4U}}) {
    for (const unsigned stride : {1U, 2U, 4U}) {
      const auto module = ir::parse(fmt::format(R"(cubist 1
        launch units(64, 1, 1) plane(32)
        kernel "edges"(%data: ptr<global, [{0}]>, %n: u32, %shift: u32) {{
          %i = absolute_pos {{axis = x}}
          %scaled = mul %i, u32({1})
          %at = add %scaled, %shift
          %inside = less %at, %n
          %old = load %data, %at, %inside : {0}
          %new = add %old, {0}(1)
          store %data, %at, %inside, %new
          return
        }})",
                                                type, stride));
      const auto program = driver().load(driver().translate(*module));
      for (const std::uint32_t shift : {stride - 1, 0U - 3 * stride}) {
        std::fill_n(pages + page, page, 0);
        const std::array<std::uint64_t, 3> slots{reinterpret_cast<std::uint64_t>(pages + page), page / size, shift};
        driver().create_stream()->launch(*program, 70, slots);
        EXPECT_EQ(std::count(pages + page, pages + 2 * page, 1), page / size / stride);
      }
    }
  }
  munmap(pages, 3 * page);
}

}  // namespace
}  // namespace cubist::test
