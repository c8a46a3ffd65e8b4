// Starting fast: the disk cache, bundles, and compiling ahead of use. docs/caching.md is the guide.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include <cubist/device.hpp>

namespace cubist {

struct CacheSettings {
  std::string directory;
  /// Beyond this, the entries that were used longest ago are removed.
  std::uint64_t max_bytes = std::uint64_t{1} << 30;

  bool is_on() const { return !directory.empty() && max_bytes > 0; }
};

/// Until they are set, they come from CUBIST_CACHE_DIR and CUBIST_CACHE_SIZE.
CacheSettings cache_settings();
/// `set_cache_settings({})` turns the disk cache off.
void set_cache_settings(CacheSettings settings);

/// Where this process got its kernel variants.
struct CacheCounters {
  std::uint64_t loaded = 0;  ///< From the cache or a bundle.
  std::uint64_t compiled = 0;
};
CacheCounters cache_counters();

/// Removes the kernels and tuning results in the cache directory, and no other file. Throws an Error if any remains.
void clear_cache();

/// What went into a bundle, or came out of one.
struct BundleSummary {
  std::size_t kernels = 0;
  std::size_t tunings = 0;
  /// Of the kernels, those that were loaded on the device once, so that its driver has cached its share too.
  std::size_t ready = 0;
  /// Of the ready kernels, those that came from another release, driver or processor, and were compiled again.
  std::size_t recompiled = 0;
  /// False if the cache is off or cannot take the bundle, which then serves this process alone.
  bool saved = true;
};

/// Writes all kernels and tuning results in the cache directory to one file.
BundleSummary export_bundle(const std::string& path);

/// Adds a bundle to the cache, and makes its kernels ready for `device`. A bundle holds machine code: trust it as you
/// would a program. Throws an Error, having changed nothing, if the file is truncated, damaged, foreign or too new.
BundleSummary import_bundle(const std::string& path, const Device& device = Device::open());

/// Runs each job, which is usually a call of `prepare`, on all cores. If any throws, the others still finish, and then
/// the first such exception in the list is thrown.
void prepare_all(const std::vector<std::function<void()>>& jobs);

}  // namespace cubist
