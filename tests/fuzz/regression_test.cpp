// Shrunk kernels that once failed.
#include "fuzz/compare.hpp"
#include "support/devices.hpp"

namespace cubist::fuzz {
namespace {

struct Regression {
  const char* name;
  const char* text;
};

constexpr Regression regressions[] = {
    {"a vector division stays in its domain when it is split", R"(
// cubes 1 1 1
// block u32 704 0
// block u32 192 358
// arguments 0+72 1+68
cubist 1
launch units(1, 1, 1) plane(32)

kernel "fuzz"(%0: ptr<global, [u32]>, %1: ptr<global, [u32x3]>) {
  %2 = load %1, u32(0), true : u32x3
  %3 = div %2, %2
  %4 = extract %3 : u32
  store %0, u32(0), true, %4
  return
})"},
    {"a quotient with a constant 0 in it is not 0", R"(
// cubes 1 1 1
// block u32 192 0
// arguments 0+72
cubist 1
launch units(1, 1, 1) plane(32)

kernel "fuzz"(%0: ptr<global, [u32]>) {
  %1 = absolute_pos {axis = linear}
  %2 = cast %1 : f32
  %3 = div f32(0), %2
  %4 = not_equal %3, %3
  %5 = cast %4 : u32
  store %0, u32(0), true, %5
  %6 = add %2, f32(1)
  %7 = div %6, f32(0)
  %8 = reinterpret %7 : u32
  store %0, u32(1), true, %8
  return
})"},
    {"a 64-bit index that depends on the parity of the lane", R"(
// cubes 1 1 1
// block u32 1344 713
// block u32 2368 61
// arguments 0+96 288 1+64 288
cubist 1
launch units(2, 1, 1) plane(32) wide aligned

kernel "fuzz"(%0: ptr<global, [u32]>, %1: u64, %2: ptr<global, [u32]>, %3: u64) {
  %4 = lane_pos
  %5 = cast %4 : u64
  %6 = add %3, %5
  %7 = rem %6, u64(2)
  %8 = mul %7, u64(288)
  store %2, %8, true, %4
  %9 = unit_pos {axis = linear}
  %10 = cast %9 : u64
  %11 = rem %10, %1
  %12 = load %0, %11, true : u32
  %13 = unit_pos
  %14 = cast %13 : u64
  store %2, %14, true, %12
  return
})"},
    {"negation keeps the payload of a NaN", R"(
// cubes 1 1 1
// block u32 192 0
// arguments 0+72 2143289341
cubist 1
launch units(1, 1, 1) plane(32)

kernel "fuzz"(%0: ptr<global, [u32]>, %1: f32) {
  %2 = neg %1
  %3 = reinterpret %2 : u32
  store %0, u32(0), true, %3
  return
})"},
};

void expect_agreement(const std::string& subject) {
  Comparison comparison(subject);
  for (const auto& [name, text] : regressions) {
    Case test = Case::parse(text);
    const std::size_t planes = test.ir.find("plane(");
    test.ir.replace(planes, test.ir.find(')', planes) - planes,
                    "plane(" + std::to_string(comparison.properties().plane_size));
    const Verdict verdict = comparison.judge(test);
    EXPECT_EQ(verdict.kind, Verdict::Agree) << name << ": " << verdict.detail;
  }
}

DEVICE_SUITE(Regressions);

TEST_P(Regressions, Agree) { expect_agreement(GetParam()); }

TEST(LoweredRegressions, Agree) { expect_agreement("sm_90"); }

}  // namespace
}  // namespace cubist::fuzz
