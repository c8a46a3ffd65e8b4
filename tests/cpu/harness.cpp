#include "cpu/harness.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "backends/check/check.hpp"
#include "backends/cpu/host.hpp"
#include "ir/text.hpp"
#include "passes/passes.hpp"
#include "support/devices.hpp"

namespace cubist::test {

std::string TestKernel::text() const {
  return fmt::format(R"(cubist 1
launch units({}, {}, {}) plane(32) {}
kernel "test"(%in: ptr<global, [u32]>, %out: ptr<global, [u32]>, %n: u32) {{
  %unit = unit_pos {{axis = linear}}
  %position = absolute_pos {{axis = linear}}
  %i = cast %position : u32
  %x = load %in, %i, true : u32
  {}
  return
}}
{})",
                     units.x, units.y, units.z, facts, body, functions);
}

const Words& test_input() {
  static const Words input = [] {
    Words words(buffer_words);
    std::uint64_t state = 1;
    for (std::uint32_t& word : words) {
      state = state * 6364136223846793005 + 1442695040888963407;
      word = static_cast<std::uint32_t>(state >> 32);
    }
    return words;
  }();
  return input;
}

Words run_on(backends::Driver& driver, const TestKernel& kernel) {
  const auto module = ir::parse(kernel.text());
  passes::define(*module);
  const auto program = driver.load(driver.translate(*module));

  constexpr std::size_t bytes = buffer_words * sizeof(std::uint32_t);
  const auto stream = driver.create_stream();
  const std::array<std::uint64_t, 3> slots{driver.allocate(bytes), driver.allocate(bytes),
                                           static_cast<std::uint32_t>(kernel.units.count() * kernel.cubes.count() - 5)};
  Words output(buffer_words);
  stream->write(slots[0], test_input().data(), bytes);
  stream->write(slots[1], output.data(), bytes);
  stream->launch(*program, kernel.cubes, slots);
  stream->read(output.data(), slots[1], bytes);
  driver.release(slots[0]);
  driver.release(slots[1]);
  return output;
}

void OnEachIsa::SetUp() {
  try {
    if (GetParam() > backends::cpu::choose_isa()) GTEST_SKIP() << "this processor lacks " << name(GetParam());
    driver_ = backends::cpu::open_driver(GetParam());
  } catch (const DeviceError& error) {
    if (is_required("cpu")) FAIL() << error.what();
    GTEST_SKIP() << error.what();
  }
}

void OnEachIsa::expect_as_checked(const TestKernel& kernel) const {
  const Words expected = run_on(*backends::check::open({.lenient = true}), kernel);
  ASSERT_NE(expected, Words(buffer_words)) << "the kernel wrote nothing:\n" << kernel.text();
  const Words actual = run(kernel);
  const auto [wanted, got] = std::mismatch(expected.begin(), expected.end(), actual.begin());
  if (wanted == expected.end()) return;
  ADD_FAILURE() << fmt::format("out[{}] is {:#x}, not {:#x}, in:\n{}", wanted - expected.begin(), *got, *wanted,
                               kernel.text());
}

void OnEachIsa::expect_as_checked_in_any_cube(TestKernel kernel) const {
  for (const Dim3 units : {Dim3(4), Dim3(77), Dim3(256), Dim3(16, 6), Dim3(3, 5, 7)}) {
    kernel.units = units;
    expect_as_checked(kernel);
  }
}

}  // namespace cubist::test
