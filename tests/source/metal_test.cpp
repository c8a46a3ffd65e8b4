// What Metal source must say, beyond what running it on the host can show.
#include "targets/metal/metal.hpp"

#include "source/emulator.hpp"
#include "source/kernels.hpp"
#include "support/devices.hpp"

namespace cubist::test {
namespace {

std::string source_of(std::string_view body, unsigned plane_size = 32) {
  return targets::metal::translate(*small_kernel(body, plane_size)).text;
}

TEST(MetalTarget, RefusesWhatMetalLacksAtTheUsersLine) {
  EXPECT_ERROR("k.cpp:3: cast needs the feature float64, which Metal lacks", source_of(R"(
    %wide = cast %x : f64 @"k.cpp":3
    store %out, u32(0), true, %wide)"));
  EXPECT_ERROR("k.cpp:4: atomic_add needs the feature atomics64",
               source_of("%old = atomic_add %out, u32(0), true, u64(1) @\"k.cpp\":4"));
  EXPECT_ERROR("Metal has planes of 32 units, not 64", source_of("", 64));
}

TEST(MetalTarget, OrdersAtomicsWithFencesOnCoherentMemory) {
  const std::string relaxed = source_of("%old = atomic_add %out, u32(0), true, u32(1)");
  EXPECT_FALSE(contains(relaxed, "fence") || contains(relaxed, "coherent"));
  const std::string ordered = source_of("%old = atomic_add %out, u32(0), true, u32(1) {order = acquire_release}");
  const std::size_t update =
      ordered.find("atomic_fetch_add_explicit(reinterpret_cast<coherent(device) device atomic_uint*>");
  ASSERT_NE(update, std::string::npos) << ordered;
  EXPECT_LT(ordered.find("thread_scope_device"), update);
  EXPECT_GT(ordered.rfind("thread_scope_device"), update);
}

TEST(MetalHeader, RefusesWhatMetalWould) {
  if (const std::string reason = emulator_unavailable(); !reason.empty()) GTEST_SKIP() << reason;
  const auto driver = open_emulator("metal", 32);
  const targets::Code code = driver->translate(*small_kernel(R"(
    %y = sqrt %x
    store %out, u32(0), true, %y)"));
  driver->load(code);
  for (const auto& [right, wrong] : {std::pair{"<device Cell", "<threadgroup Cell"},
                                     {"[[threadgroups_per_grid]]", "[[threadgroups_per_gird]]"},
                                     {"const float", "const double"},
                                     {"as_type<float>(uint(", "as_type<float>(ulong("},
                                     {"precise::sqrt(", "precise::sqrt(1.0 * "}}) {
    targets::Code spoilt = code;
    spoilt.text.replace(spoilt.text.find(right), std::string_view(right).size(), wrong);
    EXPECT_ERROR("clang refuses", driver->load(spoilt)) << wrong;
  }
}

}  // namespace
}  // namespace cubist::test
