// The PTX target's division by a constant is plain IR, so any device can hold it to the host's division.
#include <fmt/core.h>

#include <bit>
#include <cmath>
#include <random>

#include "ir/text.hpp"
#include "support/devices.hpp"
#include "support/run_ir.hpp"
#include "support/subnormals.hpp"
#include "targets/ptx/lower.hpp"

namespace cubist {
namespace {

std::uint32_t bits_of(float x) { return std::isnan(x) ? 0x7fc00000 : std::bit_cast<std::uint32_t>(x); }

/// Special values, small multiples of the least subnormal, whose quotients can tie, and random bits.
std::vector<float> dividends() {
  std::vector<float> values{0.0F, -0.0F, INFINITY, -INFINITY, NAN, 0x1.fffffep127F, 0x1p60F, 0x1.000002p-60F};
  for (int i = -128; i < 128; ++i) values.push_back(static_cast<float>(i) * 0x1p-149F);
  std::mt19937 random(1);
  while (values.size() < 4096) values.push_back(std::bit_cast<float>(static_cast<std::uint32_t>(random())));
  return values;
}

DEVICE_SUITE(Division);

TEST_P(Division, ByAConstantRoundsCorrectly) {
  const std::vector<float> values = dividends();
  for (const float divisor : {6.0F, -10.0F, 98.0F, 1.4142135F, 0.1F, 0x1.fffffep59F, -0x1.000002p-60F}) {
    const unsigned width = divisor > 0 ? 1 : 2;
    const auto module = ir::parse(fmt::format(R"(cubist 1
      launch units(64, 1, 1) plane(32) aligned
      kernel "k"(%m: ptr<global, [{0}]>) {{
        %i = absolute_pos
        %x = load %m, %i, true : {0}
        %y = div %x, {0}({1:#010x})
        store %m, %i, true, %y
        return
      }})",
                                              ir::Type::vector(DType::F32, width).text(), bits_of(divisor)));
    targets::ptx::lower_division_by_constants(module->kernel());
    ASSERT_FALSE(test::contains(ir::print(*module), "div"));

    const auto buffer = queue().upload(values);
    test::run_ir(queue(), *module, values.size() / 64 / width, {test::slot(buffer)});
    const std::vector<float> got = queue().read(buffer);
    for (std::size_t i = 0; i < got.size(); ++i) {
      const auto is_tiny = [&](float x) { return test::may_flush(properties(), DType::F32, bits_of(x)); };
      if (is_tiny(values[i]) || is_tiny(values[i] / divisor)) continue;
      ASSERT_EQ(bits_of(got[i]), bits_of(values[i] / divisor)) << values[i] << " / " << divisor;
    }
  }
}

}  // namespace
}  // namespace cubist
