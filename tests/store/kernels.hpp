// Kernels that forget their compiled code after each use, as a new process would.
#pragma once

#include <string>

#include <cubist/queue.hpp>

namespace cubist::test {

enum class Source : std::uint8_t { Loaded, Compiled };

struct Variation {
  std::string name = "add";
  unsigned width = 1;
  unsigned units = 32;
};

/// Runs a kernel whose helper returns `constant`, checks its output, and says where its code came from.
Source add(const Queue& queue, int constant, const Variation& variation = {});

}  // namespace cubist::test
