#include "runtime/store/store.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <mutex>

#include "support/fail.hpp"

namespace cubist {
namespace {

struct State {
  std::mutex mutex;
  std::optional<CacheSettings> settings;
  /// By file name.
  std::map<std::string, std::string> kept;
};

/// Never destroyed, as a static's destructor may launch a kernel.
State& state() {
  static auto* const instance = new State;
  return *instance;
}

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

/// The cache must stay put when the program changes its working directory.
std::string anchored(const std::string& directory) {
  std::error_code error;
  std::string absolute = std::filesystem::absolute(directory, error);
  return error ? directory : absolute;
}

std::string default_directory() {
  if (const std::string chosen = variable("CUBIST_CACHE_DIR"); !chosen.empty()) return anchored(chosen);
  if (const std::string caches = variable("XDG_CACHE_HOME"); caches.starts_with('/')) return caches + "/cubist";
  if (const std::string home = variable("HOME"); home.starts_with('/')) return home + "/.cache/cubist";
  return "";
}

CacheSettings settings_from_environment() {
  CacheSettings settings{default_directory()};
  if (const std::string size = variable("CUBIST_CACHE_SIZE"); !size.empty()) {
    settings.max_bytes = store::parse_size(size);
  }
  return settings;
}

}  // namespace

CacheSettings cache_settings() {
  const std::scoped_lock lock(state().mutex);
  if (!state().settings) state().settings = settings_from_environment();
  return *state().settings;
}

void set_cache_settings(CacheSettings settings) {
  settings.directory = anchored(settings.directory);
  const std::scoped_lock lock(state().mutex);
  state().settings = std::move(settings);
}

void clear_cache() {
  store::directory().clear();
  const std::scoped_lock lock(state().mutex);
  state().kept.clear();
}

namespace store {

Directory directory() { return Directory(cache_settings()); }

std::optional<std::string> find(Kind kind, Hash key) {
  if (const std::scoped_lock lock(state().mutex); !state().kept.empty()) {
    if (const auto found = state().kept.find(file_name(kind, key)); found != state().kept.end()) return found->second;
  }
  return directory().read(kind, key);
}

bool keep(const Directory& cache, Kind kind, Hash key, std::string_view payload) {
  const bool written = cache.write(kind, key, payload);
  const std::scoped_lock lock(state().mutex);
  if (written) {
    state().kept.erase(file_name(kind, key));
  } else {
    state().kept[file_name(kind, key)] = payload;
  }
  return written;
}

std::uint64_t parse_size(std::string_view text) {
  std::uint64_t count = 0;
  const char* const last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  constexpr std::string_view units = "BKMGT";
  const std::size_t unit = end == last ? 0 : units.find(static_cast<char>(std::toupper(*end & 0xff)));
  if (error != std::errc{} || last - end > 1 || unit == std::string_view::npos || count > UINT64_MAX >> (10 * unit)) {
    fail("CUBIST_CACHE_SIZE is \"{}\": expected a size such as 512M or 2G, or 0 for no disk cache", text);
  }
  return count << (10 * unit);
}

}  // namespace store
}  // namespace cubist
