// What probe.cpp gives the tests, once for each host compiler that is installed.
#pragma once

#include <string>
#include <vector>

#include <cubist/cubist.hpp>

namespace cubist::test {

struct Probe {
  std::string compiler;
  /// Depends on C++'s order of evaluation.
  void (*ordered)(const Slice<int>& a);
  /// Runs the four kernels.
  void (*run_four)(const Queue& queue, const Buffer<float>& x, const Buffer<float>& y, const Buffer<unsigned>& image);
  /// Trace the four kernels into a module.
  std::vector<void (*)(ir::Module&)> trace_four;
};

/// Returns true, to initialise a static.
bool add_probe(Probe probe);

}  // namespace cubist::test
