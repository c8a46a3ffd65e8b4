#pragma once

#include "support/devices.hpp"

/// Declares a suite whose `TEST_P`s run on CUDA alone, as `Suite.Name/cuda`.
#define CUDA_SUITE(Suite)                           \
  class Suite : public ::cubist::test::OnDevice {}; \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Values("cuda"), [](const auto& test) { return test.param; })
