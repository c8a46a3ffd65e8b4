// A header is 16 bytes of magic, the version, the payload's length, and its 128-bit hash.
#include "runtime/store/sealed_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdio>

#include "runtime/store/fields.hpp"

namespace cubist::store {
namespace {

constexpr std::size_t magic_bytes = 16;

std::string magic(Kind kind) {
  std::string text = fmt::format("cubist {}\n", name(kind));
  text.resize(magic_bytes);
  return text;
}

/// Shorter than `size` if the file ends or fails first.
std::string read_bytes(const Descriptor& file, std::size_t size) {
  std::string bytes(size, '\0');
  std::size_t done = 0;
  while (done < size) {
    const ssize_t count = read(file.get(), &bytes[done], size - done);
    if (count <= 0) break;
    done += count;
  }
  bytes.resize(done);
  return bytes;
}

bool write_bytes(const Descriptor& file, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(file.get(), bytes.data(), bytes.size());
    if (count < 0) return false;
    bytes.remove_prefix(count);
  }
  return true;
}

Unsealed unseal(const Descriptor& file, std::uint64_t file_bytes, Kind kind) {
  const std::string header = read_bytes(file, header_bytes);
  if (!magic(kind).starts_with(std::string_view(header).substr(0, magic_bytes))) {
    return {.fault = fmt::format("is not a cubist {}", name(kind))};
  }
  if (header.size() < header_bytes) return {.fault = fmt::format("is truncated: it has {} bytes", file_bytes)};

  Reader fields(std::string_view(header).substr(magic_bytes));
  const std::uint64_t version = fields.number();
  if (version > format_version) {
    return {.fault = fmt::format("is from a newer cubist: its format is version {}, and this release reads up to {}",
                                 version, format_version)};
  }
  const std::uint64_t length = fields.number();
  const std::uint64_t present = file_bytes - header_bytes;
  if (present < length) {
    return {.fault = fmt::format("is truncated: it has {} of its {} bytes", file_bytes, length + header_bytes)};
  }
  std::string payload = read_bytes(file, length);
  if (version == 0 || present > length || ir::fingerprint(payload) != fields.hash()) {
    return {.fault = "is damaged: its checksum does not match"};
  }
  return {.payload = std::move(payload)};
}

/// The clock tells apart processes that have the same number in different containers.
std::string partial_path(const std::string& path) {
  static std::atomic<unsigned> count = 0;
  const auto now = std::chrono::steady_clock::now().time_since_epoch().count();
  return fmt::format("{}.{:x}-{:x}-{:x}{}", path, getpid(), count++, now, partial_suffix);
}

}  // namespace

std::string_view name(Kind kind) {
  return kind == Kind::Kernel ? "kernel" : kind == Kind::Tuning ? "tuning" : "bundle";
}

Unsealed read_sealed(const std::string& path, Kind kind, bool touch) {
  // Opening a pipe would wait for a writer.
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (file.get() < 0 || fstat(file.get(), &status) != 0) {
    return {.fault = fmt::format("cannot be read: {}", std::strerror(errno))};
  }
  if (!S_ISREG(status.st_mode)) return {.fault = "is not a regular file"};
  Unsealed contents = unseal(file, status.st_size, kind);
  if (touch && contents.fault.empty()) futimens(file.get(), nullptr);
  return contents;
}

int write_sealed(const std::string& path, Kind kind, std::string_view payload) {
  Writer whole{magic(kind)};
  whole.number(format_version).number(payload.size()).hash(ir::fingerprint(payload)).bytes += payload;

  const std::string partial = partial_path(path);
  const Descriptor file(open(partial.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (file.get() < 0) return errno;
  if (write_bytes(file, whole.bytes) && std::rename(partial.c_str(), path.c_str()) == 0) return 0;
  const int failure = errno;
  unlink(partial.c_str());
  return failure;
}

}  // namespace cubist::store
