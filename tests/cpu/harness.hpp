// Running one kernel on each instruction set that this processor has.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <string>
#include <vector>

#include "backends/cpu/cpu.hpp"

namespace cubist::test {

using Words = std::vector<std::uint32_t>;

/// The elements of `%in` and of `%out`.
inline constexpr unsigned buffer_words = 16384;

/// A kernel whose `body` can use the buffers `%in` (random) and `%out` (zeros), `%n` (the number of units in the grid,
/// less 5), `%unit` and `%i` (the unit's linear positions), and `%x` (`%in[%i]`). `functions` follow it.
struct TestKernel {
  std::string body;
  std::string functions;
  Dim3 units = 64;
  Dim3 cubes = 3;
  std::string facts;

  std::string text() const;
};

/// The contents of `%in`.
const Words& test_input();
/// Gives `%out`.
Words run_on(backends::Driver& driver, const TestKernel& kernel);

class OnEachIsa : public testing::TestWithParam<targets::llvm::Isa> {
protected:
  void SetUp() override;

  backends::Driver& driver() const { return *driver_; }
  Words run(const TestKernel& kernel) const { return run_on(*driver_, kernel); }
  /// Expects what the `check` device gives, which must not be all zeros.
  void expect_as_checked(const TestKernel& kernel) const;
  /// The same for cubes of several shapes: of one gang or many, with spare lanes, and in two and three dimensions.
  void expect_as_checked_in_any_cube(TestKernel kernel) const;

private:
  std::unique_ptr<backends::Driver> driver_;
};

}  // namespace cubist::test

#define ISA_SUITE(Suite)                                                                                        \
  class Suite : public ::cubist::test::OnEachIsa {};                                                            \
  INSTANTIATE_TEST_SUITE_P(                                                                                     \
      , Suite, testing::Values(targets::llvm::Isa::Sse2, targets::llvm::Isa::Avx2, targets::llvm::Isa::Avx512), \
      [](const auto& test) { return std::string(name(test.param)); })
