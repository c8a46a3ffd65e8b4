// Commands in numbered batches. A submission costs as much as dozens of launches, so a batch stays open until someone
// needs its results, it is full, or the device's timer comes round.
#pragma once

#include <deque>
#include <exception>
#include <mutex>

#include "backends/vulkan/hazards.hpp"
#include "backends/vulkan/heap.hpp"

namespace cubist::backends::vulkan {

class Gpu;

/// A queue of the device, which recorders share.
struct Engine {
  VkQueue queue = nullptr;
  std::mutex mutex;
};

/// A slot for a timestamp.
struct Query {
  VkQueryPool pool;
  std::uint32_t index;
};

/// One order of work. Its timeline semaphore counts the batches that are done. It is never destroyed, so events may
/// name it, and it serves one stream after another. Thread-safe.
class Recorder {
public:
  Recorder(Gpu& gpu, Engine& engine);

  /// Adds to the open batch, and keeps other threads out meanwhile.
  class Session {
  public:
    explicit Session(Recorder& recorder);

    /// Where to record a command that touches `uses`. Any barrier that it needs is there.
    VkCommandBuffer command(std::span<const Use> uses);
    void bind(VkPipeline pipeline);
    /// Host memory that lasts until the batch is done.
    Address stage(std::size_t bytes);
    /// The host will read what the batch writes.
    void expect_reader() { recorder_.open_.has_reader = true; }
    /// Makes the batch wait for one of another recorder that has been submitted.
    void follow(const Recorder& other, std::uint64_t batch);
    /// Writes the time at which the work so far is done, before any later work starts.
    Query stamp();

  private:
    Recorder& recorder_;
    std::unique_lock<std::mutex> lock_;
  };

  /// The number of the batch that has the latest command.
  std::uint64_t end();
  /// Makes sure that a batch will be done without further calls.
  void submit_through(std::uint64_t batch);
  /// A failed batch counts as done, and `wait` reports it.
  bool is_done(std::uint64_t batch) noexcept;
  void wait(std::uint64_t batch);
  /// Submits all commands. Returns false after a failure, which is kept for the next wait.
  bool flush() noexcept;
  /// Takes back a slot that `stamp` gave out.
  void recycle(Query query);

private:
  struct Batch {
    VkCommandBuffer commands = nullptr;
    std::vector<Address> staged;
    std::size_t staged_bytes = 0;
    std::size_t size = 0;
    VkPipeline pipeline = nullptr;
    bool has_reader = false;
    std::vector<VkSemaphore> awaited;
    std::vector<std::uint64_t> awaited_values;
  };

  // These need the mutex.
  void open_batch();
  void submit();
  void retire_batches(std::uint64_t done);
  void add_queries();

  std::uint64_t batches_done() const;
  void await(std::uint64_t batch) const;

  Gpu& gpu_;
  const Api& api_;
  Engine& engine_;
  VkCommandPool pool_ = nullptr;
  VkSemaphore timeline_ = nullptr;

  std::mutex mutex_;
  Hazards hazards_;
  Batch open_;  ///< With no commands while none is open.
  std::deque<Batch> in_flight_;
  std::uint64_t submitted_ = 0;
  std::deque<VkCommandBuffer> spare_commands_;
  std::vector<Query> spare_queries_;
  /// Why a batch was never submitted. All later work fails with it.
  std::exception_ptr failure_;
};

}  // namespace cubist::backends::vulkan
