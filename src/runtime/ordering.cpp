#include "runtime/ordering.hpp"

#include <algorithm>

#include <cubist/error.hpp>

namespace cubist::detail {
namespace {

bool contains(const std::vector<std::shared_ptr<Timeline>>& timelines, const Timeline* wanted) {
  return std::ranges::any_of(timelines, [&](const auto& timeline) { return timeline.get() == wanted; });
}

}  // namespace

std::shared_ptr<const backends::Event> Timeline::end() {
  if (!stream_) return last_;
  // Work that goes into another library's graph runs when that library says, and is for it to order.
  return stream_->is_captured() ? nullptr : stream_->record(/*timed=*/false);
}

void Timeline::retire() noexcept {
  const std::scoped_lock lock(mutex_);
  try {
    if (weak_from_this().use_count() > 1) last_ = end();
  } catch (const Error&) {
    last_ = nullptr;  // The device has failed or the driver has shut down, so no work is left.
  }
  stream_ = nullptr;
  retired_.store(true, std::memory_order_release);
}

bool Timeline::is_idle() {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  return lock && (stream_ ? stream_->is_idle() : is_finished());
}

bool Timeline::is_captured() {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  return lock && stream_ && stream_->is_captured();
}

void Timeline::wait() noexcept {
  try {
    std::unique_lock lock(mutex_);
    const auto event = end();
    lock.unlock();
    if (event) event->wait();
  } catch (const Error&) {
    return;
  }
}

Usage::Timelines Usage::users() {
  const std::scoped_lock lock(mutex_);
  Timelines all = readers_;
  if (writer_) all.push_back(writer_);
  return all;
}

bool Usage::is_behind(const Timeline& timeline) {
  const std::scoped_lock lock(mutex_);
  return conflicts(timeline, /*writes=*/true).empty();
}

bool Usage::is_idle() {
  const Timelines all = users();
  return std::ranges::all_of(all, [](const auto& user) { return user->is_idle(); });
}

void Usage::wait_for_users() noexcept {
  for (const auto& user : users()) user->wait();
}

Usage::Timelines Usage::conflicts(const Timeline& timeline, bool writes) const {
  Timelines others;
  // The writer counts for a new reader even if its work is done, since its fast path must be shut.
  if (writer_ && writer_.get() != &timeline && !contains(readers_, &timeline)) others.push_back(writer_);
  for (const auto& reader : readers_) {
    if (writes && reader.get() != &timeline) others.push_back(reader);
  }
  return others;
}

void Usage::note(Timeline& timeline, bool writes) {
  if (writes) {
    readers_.clear();
    writer_ = timeline.shared_from_this();
    only_user_.store(&timeline, std::memory_order_relaxed);
  } else if (!belongs_to(timeline) && !contains(readers_, &timeline)) {
    std::erase_if(readers_, [](const auto& reader) { return reader->is_finished(); });
    readers_.push_back(timeline.shared_from_this());
    only_user_.store(nullptr, std::memory_order_relaxed);
  }
}

/// Returns false, having added to `locked`, if it needs a queue whose mutex is not held.
bool Submission::try_order(Timeline& timeline, std::span<const BufferUse> uses, Usage::Timelines& locked) {
  std::vector<const Timeline*> awaited;
  for (const BufferUse& use : uses) {
    if (!use.memory->owner) continue;
    Usage& usage = use.memory->owner->usage;
    const std::scoped_lock lock(usage.mutex_);
    const Usage::Timelines others = usage.conflicts(timeline, use.writable);
    const std::size_t held = locked.size();
    for (const auto& other : others) {
      if (!contains(locked, other.get())) locked.push_back(other);
    }
    if (locked.size() > held) return false;
    for (const auto& other : others) {
      if (std::ranges::contains(awaited, other.get())) continue;
      if (const auto event = other->end()) timeline.stream_->wait_for(*event);
      awaited.push_back(other.get());
    }
    usage.note(timeline, use.writable);
  }
  return true;
}

/// Holding another queue's mutex means that all that it was allowed to send has been sent. Mutexes are taken in the
/// order of their addresses, so that two queues that need each other cannot deadlock.
void Submission::order(Timeline& timeline, std::span<const BufferUse> uses) {
  Usage::Timelines others;
  std::vector<std::unique_lock<std::mutex>> locks;
  while (!try_order(timeline, uses, others)) {
    locks.clear();
    lock_.unlock();
    std::ranges::sort(others);
    for (const auto& other : others) {
      if (!lock_ && std::less<>()(&timeline, other.get())) lock_.lock();
      locks.emplace_back(other->mutex_);
    }
    if (!lock_) lock_.lock();
  }
}

}  // namespace cubist::detail
