// A compiled kernel, as the cache and bundles hold it.
#pragma once

#include "runtime/store/fields.hpp"
#include "targets/code.hpp"

namespace cubist::detail {
/// A hash of the library's sources, which the build generates.
const char* source_digest();
}  // namespace cubist::detail

namespace cubist::store {

/// All that loadable code depends on.
struct KernelIdentity {
  std::string compiler;
  std::string target;
  std::string driver;
  Hash fingerprint;
  /// Of the names and source lines in the code. Zero in what came from a bundle, which serves whatever they are now.
  Hash labels;

  Hash key() const;
  bool operator==(const KernelIdentity&) const = default;
};

/// It points into the bytes that it was decoded from.
struct KernelRecord {
  KernelIdentity identity;
  std::string_view name;
  /// Canonical IR, from which any later release can compile the kernel. Empty if it is not for bundles.
  std::string_view ir;
  /// From `encode_code`. Only the compiler that wrote it may read it, so it can change within a format version.
  std::string_view code;

  std::string encode() const;
  /// Throws an Error if the bytes are not a record.
  static KernelRecord decode(std::string_view bytes);
};

std::string encode_code(const targets::Code& code);
targets::Code decode_code(std::string_view bytes);

}  // namespace cubist::store
