#pragma once

#include <array>
#include <cstdint>

#include "runtime/ordering.hpp"

namespace cubist::detail {

/// The bytes of `count` elements. Throws an OutOfMemory if no memory could hold them.
std::size_t checked_bytes(std::size_t count, std::size_t element_size);

/// A device's memory. A block that no buffer holds is kept, and keeps its Usage, so that whoever takes it next is
/// ordered after the work that still uses it. Thread-safe.
class MemoryPool {
public:
  MemoryPool(backends::Driver& driver, const std::string& device_name)
      : driver_(driver),
        device_name_(device_name),
        reuses_(!driver.retraces()),
        max_block_bytes_(driver.properties().max_buffer_bytes) {}

  /// Prefers a block that `queue` can use without waiting. Throws an OutOfMemory. The caller has no Submission.
  std::shared_ptr<Allocation> allocate(std::size_t bytes, Timeline& queue);

  MemoryStatistics statistics();
  void set_limit(std::size_t bytes);
  void trim();

private:
  struct Spare {
    Allocation* block;
    std::uint64_t since;
  };

  /// Sizes come in classes, 16 for each doubling.
  static constexpr std::size_t class_count = 16 * 64;

  template <class Wanted>
  Allocation* take_spare(std::size_t bytes, Wanted wanted);
  Allocation* find_room(std::size_t bytes, Timeline& queue);
  Allocation* take_from_driver(std::size_t bytes);
  void give_back(Allocation* block) noexcept;
  void release(Allocation* block) noexcept;
  /// Releases the spare blocks that have lain longest, until at most `bytes` of them are left.
  void keep_spare(std::size_t bytes);

  backends::Driver& driver_;
  const std::string& device_name_;
  const bool reuses_;
  const std::size_t max_block_bytes_;
  std::mutex mutex_;
  std::array<std::vector<Spare>, class_count> spares_;
  std::uint64_t clock_ = 0;
  std::size_t limit_ = SIZE_MAX;
  std::size_t peak_since_trim_ = 0;
  MemoryStatistics statistics_;
};

}  // namespace cubist::detail
