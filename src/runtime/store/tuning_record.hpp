// A tuning result, as the cache and bundles hold it.
#pragma once

#include <cubist/tuning.hpp>

#include "runtime/store/fields.hpp"

namespace cubist::store {

struct TuningRecord {
  TuningResult result;
  // The tuner's options.
  std::string revision;
  double tolerance = 0;
  double budget_seconds = 0;

  /// Covers the question and not the answer. It leaves out the compiler, so that results outlast an upgrade.
  Hash key() const;
  /// The place of the candidate that won, or the number of candidates if none did.
  std::size_t winner() const;

  std::string encode() const;
  /// Throws an Error if the bytes are not a record.
  static TuningRecord decode(std::string_view bytes);
};

}  // namespace cubist::store
