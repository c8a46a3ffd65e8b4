#pragma once

#include "ir/module.hpp"

namespace cubist::ir {

struct Fingerprint {
  std::uint64_t low = 0;
  std::uint64_t high = 0;
  bool operator==(const Fingerprint&) const = default;
};

/// A hash of what the module computes, the same in every process. It leaves out names, locations, and the order of ops
/// between one effect and the next, where host compilers differ. `passes::canonicalize` comes first.
Fingerprint fingerprint(const Module& module);

}  // namespace cubist::ir
