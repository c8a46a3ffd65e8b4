#pragma once

#include <atomic>
#include <condition_variable>
#include <thread>

#include "backends/vulkan/recorder.hpp"

namespace cubist::backends::vulkan {

/// An open device, with its memory and all its work. It is never destroyed. Thread-safe.
class Gpu {
public:
  static Gpu& open(const Adapter& adapter);
  /// Has the work in flight finished when the process exits. Call it once some work has run: drivers and layers make
  /// their statics at first use, and only those made by now outlive this.
  void close_at_exit();

  /// A recorder with no work, for one stream, until it is given back.
  Recorder& take_recorder();
  void give_back(Recorder& recorder) noexcept;

  /// Has every open batch submitted soon.
  void start_timer();

  /// Waits for all work so far, after which what it used may be destroyed. A failure stays with its queue. Returns
  /// false once the process is exiting, when the driver may be gone.
  bool finish_all_work() noexcept;

  const Adapter adapter;
  const Api api;
  Heap device_memory;
  Heap host_memory;
  /// That of every pipeline: all the push constants, and no descriptors.
  VkPipelineLayout layout = nullptr;

private:
  explicit Gpu(const Adapter& described);

  std::vector<Recorder*> recorders();
  void run_timer();
  void close() noexcept;

  std::deque<Engine> engines_;
  std::mutex mutex_;
  std::deque<Recorder> recorders_;
  std::vector<Recorder*> unused_;

  std::mutex timer_mutex_;
  std::condition_variable timer_changed_;
  std::atomic<bool> timer_is_set_ = false;
  std::atomic<bool> is_closed_ = false;
  std::thread timer_;
};

}  // namespace cubist::backends::vulkan
