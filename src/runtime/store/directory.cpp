// Listing a large directory at each write would be slow, so writers keep a ledger: a file with one byte for each block
// in use, which appending updates atomically. It errs upwards, and each trim corrects it.
#include "runtime/store/directory.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "support/fail.hpp"

namespace cubist::store {
namespace {

constexpr std::string_view ledger_name = "cubist.usage";
constexpr std::uint64_t block_bytes = 4096;
constexpr std::size_t key_digits = 32;

std::uint64_t blocks_of(std::uint64_t bytes) { return (bytes + block_bytes - 1) / block_bytes; }

/// A trim leaves room for many writes before the next.
std::uint64_t blocks_after_trim(const CacheSettings& settings) { return settings.max_bytes / 5 * 4 / block_bytes; }

bool has_kind(std::string_view file, Kind kind) { return file.ends_with(fmt::format(".{}", name(kind))); }

/// The user may name a directory that has other files.
bool is_ours(std::string_view file) {
  return file.find_first_not_of("0123456789abcdef") == key_digits && file[key_digits] == '.' &&
         (has_kind(file, Kind::Kernel) || has_kind(file, Kind::Tuning) || file.ends_with(partial_suffix));
}

std::uint64_t size_of(const Descriptor& file) {
  struct stat status{};
  return fstat(file.get(), &status) == 0 ? status.st_size : 0;
}

/// The entries will be run as code, so other users are kept out of what we create.
bool create_private(const std::filesystem::path& directory) {
  if (mkdir(directory.c_str(), 0700) == 0 || errno == EEXIST) return true;
  const std::filesystem::path parent = directory.parent_path();
  return errno == ENOENT && parent != directory && create_private(parent) &&
         (mkdir(directory.c_str(), 0700) == 0 || errno == EEXIST);
}

bool remove_file(const std::string& path) { return unlink(path.c_str()) == 0 || errno == ENOENT; }

}  // namespace

std::string file_name(Kind kind, Hash key) { return fmt::format("{:016x}{:016x}.{}", key.high, key.low, name(kind)); }

std::string Directory::path_of(std::string_view name) const { return fmt::format("{}/{}", settings_.directory, name); }

bool Directory::can_hold(std::size_t entries, std::uint64_t bytes) const {
  return settings_.is_on() && entries + (bytes + entries * header_bytes) / block_bytes <= blocks_after_trim(settings_);
}

std::optional<std::string> Directory::read(Kind kind, Hash key) const {
  if (!settings_.is_on()) return {};
  Unsealed contents = read_sealed(path_of(file_name(kind, key)), kind, /*touch=*/true);
  if (!contents.fault.empty()) return {};
  return std::move(contents.payload);
}

bool Directory::write(Kind kind, Hash key, std::string_view payload) const {
  const std::uint64_t blocks = blocks_of(header_bytes + payload.size());
  if (!can_hold(1, payload.size()) || !create_private(settings_.directory)) return false;

  // The ledger comes first, so that it counts what a killed writer leaves.
  const Descriptor ledger(
      open(path_of(ledger_name).c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0666));
  const std::string marks(blocks, '\0');
  if (::write(ledger.get(), marks.data(), blocks) != static_cast<ssize_t>(blocks)) return false;
  const std::uint64_t counted = size_of(ledger);

  const bool written = write_sealed(path_of(file_name(kind, key)), kind, payload) == 0;
  const bool is_new_ledger = counted == blocks;
  if (is_new_ledger || counted > settings_.max_bytes / block_bytes) trim(ledger);
  return written;
}

void Directory::trim(const Descriptor& ledger) const {
  if (flock(ledger.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) return;  // Another writer is at it.
  const std::uint64_t counted = size_of(ledger);
  std::vector<File> files;
  try {
    files = list();
  } catch (const Error&) {
    return;
  }
  std::uint64_t blocks = 0;
  for (const File& file : files) blocks += file.blocks;
  std::ranges::sort(files, [](const File& a, const File& b) { return a.last_use < b.last_use; });
  for (const File& file : files) {
    if (blocks > blocks_after_trim(settings_) && remove_file(file.path)) blocks -= file.blocks;
  }
  const std::uint64_t written_meanwhile = std::max(size_of(ledger), counted) - counted;
  [[maybe_unused]] const int failed = ftruncate(ledger.get(), static_cast<off_t>(blocks + written_meanwhile));
}

std::vector<Directory::File> Directory::list() const {
  std::vector<File> files;
  std::error_code error;
  for (std::filesystem::directory_iterator each(settings_.directory, error), end; each != end; each.increment(error)) {
    struct stat status{};
    if (!is_ours(each->path().filename().native()) || lstat(each->path().c_str(), &status) != 0) continue;
    const std::int64_t nanoseconds = status.st_mtim.tv_sec * std::int64_t{1'000'000'000} + status.st_mtim.tv_nsec;
    files.push_back({each->path(), blocks_of(status.st_size), nanoseconds});
  }
  if (error && error != std::errc::no_such_file_or_directory) {
    fail("cannot list the cache directory {}: {}", settings_.directory, error.message());
  }
  return files;
}

std::vector<std::string> Directory::read_all(Kind kind) const {
  std::vector<File> files = list();
  std::ranges::sort(files, [](const File& a, const File& b) { return a.path < b.path; });
  std::vector<std::string> payloads;
  for (const File& file : files) {
    if (!has_kind(file.path, kind)) continue;
    Unsealed contents = read_sealed(file.path, kind);
    if (contents.fault.empty()) payloads.push_back(std::move(contents.payload));
  }
  return payloads;
}

std::uint64_t Directory::bytes() const {
  std::uint64_t blocks = 0;
  for (const File& file : list()) blocks += file.blocks;
  return blocks * block_bytes;
}

void Directory::clear() const {
  if (settings_.directory.empty()) return;
  for (const File& file : list()) {
    if (!remove_file(file.path)) fail("cannot remove {}: {}", file.path, std::strerror(errno));
  }
  remove_file(path_of(ledger_name));
}

}  // namespace cubist::store
