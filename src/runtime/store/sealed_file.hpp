// Files that say what they are, and show when they are damaged.
#pragma once

#include <unistd.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace cubist::store {

enum class Kind : std::uint8_t { Kernel, Tuning, Bundle };

/// "kernel", "tuning" or "bundle".
std::string_view name(Kind kind);

/// Of all three kinds, since a bundle holds records of the other two. A later version must still read this one.
inline constexpr std::uint64_t format_version = 1;
inline constexpr std::size_t header_bytes = 48;
/// Ends the name of a file that is being written.
inline constexpr std::string_view partial_suffix = ".partial";

struct Unsealed {
  std::string payload;
  /// What is wrong, to follow the file's name, as in "is truncated"; empty if nothing is.
  std::string fault;
};

/// With `touch`, a sound file gets the present as its time of change.
Unsealed read_sealed(const std::string& path, Kind kind, bool touch = false);

/// Readers see the old file or the whole new one. Nothing is flushed, as the checksum shows what a power cut lost.
/// Returns 0, or the `errno` of the failure.
int write_sealed(const std::string& path, Kind kind, std::string_view payload);

/// Owns a file descriptor, or the -1 of a failed `open`.
class Descriptor {
public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  int get() const { return number_; }

private:
  int number_;
};

}  // namespace cubist::store
