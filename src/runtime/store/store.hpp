// What this process has stored: the cache directory, and in memory whatever part of a bundle that could not take.
#pragma once

#include "runtime/store/directory.hpp"

namespace cubist::store {

/// With the present settings.
Directory directory();

std::optional<std::string> find(Kind kind, Hash key);

/// Writes an entry to the directory, or failing that keeps it in memory and returns false.
bool keep(const Directory& cache, Kind kind, Hash key, std::string_view payload);

/// Reads a size such as "4096", "512M" or "2G", or throws an Error that names CUBIST_CACHE_SIZE.
std::uint64_t parse_size(std::string_view text);

}  // namespace cubist::store
