// A WebGPU device has one queue, on which a submission costs as much as dozens of launches. All streams add their work
// to one open batch, in order.
#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "backends/webgpu/allocations.hpp"

namespace cubist::backends::webgpu {

/// A batch is submitted when it is full, when its results are needed, or a millisecond after it opened. Batches are
/// numbered from 1. Each function needs the lock, unless it takes it.
class Batches {
public:
  explicit Batches(Device* device);
  ~Batches();

  std::unique_lock<std::mutex> lock() { return std::unique_lock(mutex_); }

  Device* device() const { return device_; }
  Queue* queue() const { return queue_.get(); }
  Allocations& allocations() { return allocations_; }
  /// Submits first if the open batch uses the allocation.
  void release(Address address) noexcept;

  /// Comes before each command, which may then stage `max_staged_bytes`. Returns the number of the batch that takes it.
  std::uint64_t begin_command();
  /// Lets the next command stage its bytes before it begins.
  void reserve_command();
  /// The allocation at an address, which the command uses.
  Allocation& use(Address address);
  Encoder* encoder();
  Pass* pass();
  /// A copy of a few bytes on the device, which starts a word and lasts for this command.
  Address stage(std::span<const std::byte> bytes);
  static constexpr std::size_t max_staged_bytes = std::size_t{64} << 10;

  // Each of these is made of whole commands, and returns the batch of its last.

  /// The address and the size are multiples of 4.
  std::uint64_t write_words(Address to, const std::byte* from, std::size_t bytes);
  /// The bytes are there once that batch is finished.
  std::uint64_t read(std::byte* to, Address from, std::size_t bytes);
  /// Likewise for the device's time, in ticks. The device has the Timestamps feature.
  std::uint64_t read_clock(std::shared_ptr<const std::uint64_t>& ticks);

  /// Waits for a batch, or for all. Once a batch has failed, these always throw.
  void finish(std::uint64_t batch);
  void finish_all() { finish(is_open() ? submitted_ + 1 : submitted_); }
  /// Takes the lock only if it is free, since a wait holds it.
  bool is_finished(std::uint64_t batch);
  /// Takes the lock and waits for all, unless the device has failed.
  void settle() noexcept;

private:
  static constexpr unsigned max_times = 64;
  using Times = std::array<std::uint64_t, max_times>;

  struct Mappable {
    Owned<Buffer> buffer;
    std::size_t bytes;
  };
  /// Bytes on their way to the host.
  struct Readback {
    Mappable through;
    std::byte* to;
    std::size_t skipped;
    std::size_t bytes;
    bool is_mapped = false;

    std::size_t mapped_bytes() const { return (skipped + bytes + 3) / 4 * 4; }
  };
  struct Batch {
    std::uint64_t submission = 0;  ///< wgpu's number for it.
    unsigned commands = 0;
    std::size_t moved_bytes = 0;  ///< To and from the host.
    std::vector<Readback> readbacks;
    std::shared_ptr<Times> times;
    unsigned time_count = 0;
  };

  bool is_open() const { return open_.commands > 0; }
  void end_pass();
  void add_readback(std::byte* to, Buffer* from, std::size_t offset, std::size_t bytes);
  void submit() noexcept;
  void send();
  void retire(std::uint64_t last) noexcept;
  void retire_oldest();
  void require_health() const;
  void submit_late_batches(const std::stop_token& stop);

  Device* device_;
  Owned<Queue> queue_;
  std::mutex mutex_;
  Allocations allocations_;

  Batch open_;
  bool is_reserved_ = false;
  Owned<Encoder> encoder_;
  Owned<Pass> pass_;
  std::vector<std::byte> staged_;
  Address stage_;
  Owned<QuerySet> queries_;
  Owned<Buffer> resolved_queries_;
  std::vector<Mappable> spare_mappables_;

  std::deque<Batch> running_;
  std::uint64_t submitted_ = 0;
  std::uint64_t done_ = 0;                  ///< As far as the last poll has seen.
  std::atomic<std::uint64_t> retired_ = 0;  ///< Done, and with their bytes on the host.
  std::string failure_;

  std::condition_variable_any opened_;
  std::jthread timer_;
};

}  // namespace cubist::backends::webgpu
