#pragma once

#include <cstdint>
#include <string_view>

namespace cubist::ir {

class Module;

struct Fingerprint {
  std::uint64_t low = 0;
  std::uint64_t high = 0;
  bool operator==(const Fingerprint&) const = default;
};

/// A hash of what the module computes, the same in every process. It leaves out names, locations, and the order of ops
/// between one effect and the next, where host compilers differ. `passes::canonicalize` comes first.
Fingerprint fingerprint(const Module& module);

/// A hash of what that leaves out and compiled code shows: the functions' names, and each op's place and source line.
Fingerprint fingerprint_labels(const Module& module);

Fingerprint fingerprint(std::string_view bytes);

}  // namespace cubist::ir
