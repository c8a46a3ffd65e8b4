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
