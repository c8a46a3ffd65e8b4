// The cache on disk: one sealed file for each entry, named for its key. No process ever waits for another.
#pragma once

#include <optional>
#include <vector>

#include <cubist/cache.hpp>

#include "runtime/store/fields.hpp"
#include "runtime/store/sealed_file.hpp"

namespace cubist::store {

std::string file_name(Kind kind, Hash key);

class Directory {
public:
  explicit Directory(CacheSettings settings) : settings_(std::move(settings)) {}

  const CacheSettings& settings() const { return settings_; }

  /// Whether that many entries, of that many bytes in all, can be written without pushing each other out.
  bool can_hold(std::size_t entries, std::uint64_t bytes) const;

  /// Nothing if the cache is off, or the entry is missing or damaged.
  std::optional<std::string> read(Kind kind, Hash key) const;
  /// Returns whether the entry was written.
  bool write(Kind kind, Hash key, std::string_view payload) const;

  // These throw an Error if the directory exists and cannot be listed.
  /// The payloads of the sound entries, in an order that depends only on their keys.
  std::vector<std::string> read_all(Kind kind) const;
  std::uint64_t bytes() const;
  void clear() const;

private:
  struct File {
    std::string path;
    std::uint64_t blocks;
    std::int64_t last_use;
  };

  std::string path_of(std::string_view name) const;
  std::vector<File> list() const;
  void trim(const Descriptor& ledger) const;

  CacheSettings settings_;
};

}  // namespace cubist::store
