// Ordering the uses of memory between queues.
//
// Each allocation knows which queues have used it. Work that conflicts with another queue's makes its own queue wait
// for all that the other has been sent so far. So work that stays on one queue, or only reads what others read, records
// no event.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include <cubist/detail/kernel_cache.hpp>

#include "backends/backend.hpp"

namespace cubist::detail {

/// A queue's work, as allocations refer to it. It outlasts the queue.
class Timeline : public std::enable_shared_from_this<Timeline> {
public:
  explicit Timeline(backends::Stream& stream) : stream_(&stream) {}

  /// The stream is about to go. An event at its end stands for it from now on.
  void retire() noexcept;
  /// Whether all its work is known to be done. Never waits, and the caller has no Submission.
  bool is_idle();
  bool is_captured();
  /// Waits for its work so far. A failure is left for its queue to report.
  void wait() noexcept;

private:
  friend class Submission;
  friend class Usage;

  /// An event after all work so far, or null if there is nothing to wait for. The mutex is held.
  std::shared_ptr<const backends::Event> end();
  bool is_finished() const { return retired_.load(std::memory_order_acquire) && (!last_ || last_->ready()); }

  /// Held while work is sent.
  std::mutex mutex_;
  backends::Stream* stream_;
  std::shared_ptr<const backends::Event> last_;
  std::atomic<bool> retired_ = false;
};

/// The queues that have used an allocation since it was last written.
class Usage {
public:
  /// Whether this queue may read and write with no more ado.
  bool belongs_to(const Timeline& timeline) const { return only_user_.load(std::memory_order_relaxed) == &timeline; }
  /// Whether this queue has already waited for every other that uses it.
  bool is_behind(const Timeline& timeline);
  /// Whether no work can still be using it. The caller has no Submission.
  bool is_idle();
  void wait_for_users() noexcept;

private:
  friend class Submission;
  using Timelines = std::vector<std::shared_ptr<Timeline>>;

  Timelines users();
  /// The other queues that `timeline` must wait for before such a use. The mutex is held, as for `note`.
  Timelines conflicts(const Timeline& timeline, bool writes) const;
  void note(Timeline& timeline, bool writes);

  /// The writer, while there is no reader. It changes only while that queue's mutex is held.
  std::atomic<const Timeline*> only_user_ = nullptr;
  std::mutex mutex_;
  std::shared_ptr<Timeline> writer_;
  /// Each has waited for the writer.
  Timelines readers_;
};

/// What buffers share.
struct Allocation {
  backends::Address address = 0;
  std::size_t bytes = 0;
  Usage usage{};
};

/// Grows whenever this thread sends or captures work that writes to a buffer.
inline constinit thread_local std::uint64_t writes_sent = 0;

/// The right to send work that uses these buffers to a queue's stream, which has been made to wait as they require.
class Submission {
public:
  Submission(Timeline& timeline, std::span<const BufferUse> uses) : lock_(timeline.mutex_) {
    for (const BufferUse& use : uses) writes_sent += use.writable ? 1 : 0;
    for (const BufferUse& use : uses) {
      const Allocation* allocation = use.memory->owner.get();
      if (allocation && !allocation->usage.belongs_to(timeline)) [[unlikely]] {
        order(timeline, uses);
        return;
      }
    }
  }
  Submission(Timeline& timeline, std::initializer_list<BufferUse> uses) : Submission(timeline, std::span(uses)) {}

private:
  void order(Timeline& timeline, std::span<const BufferUse> uses);
  static bool try_order(Timeline& timeline, std::span<const BufferUse> uses, Usage::Timelines& locked);

  std::unique_lock<std::mutex> lock_;
};

}  // namespace cubist::detail
