#include "backends/webgpu/batches.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <set>
#include <utility>

#include "support/fail.hpp"
#include "support/parallel_copy.hpp"

namespace cubist::backends::webgpu {
namespace {

constexpr unsigned max_commands = 128;
constexpr auto max_delay = std::chrono::milliseconds(1);
/// These two bound the host memory that wgpu holds for work in flight.
constexpr std::uint64_t max_running = 4;
constexpr std::size_t chunk_bytes = std::size_t{8} << 20;

constexpr std::size_t stage_bytes = 4 * Batches::max_staged_bytes;
constexpr std::size_t least_mappable_bytes = 4096;
constexpr std::size_t max_spare_mappables = 8;

/// Drivers do not survive being unloaded with work in flight, so all of it is finished when the process exits.
class ExitGuard {
public:
  static ExitGuard& get() {
    static auto* const guard = new ExitGuard;
    return *guard;
  }

  void watch(Batches& batches, bool watched) {
    const std::scoped_lock lock(mutex_);
    if (watched) {
      all_.insert(&batches);
    } else {
      all_.erase(&batches);
    }
  }

private:
  ExitGuard() {
    std::atexit([] { get().finish_all(); });
  }

  void finish_all() {
    const std::scoped_lock lock(mutex_);
    for (Batches* batches : all_) batches->settle();
  }

  std::mutex mutex_;
  std::set<Batches*> all_;
};

}  // namespace

Batches::Batches(Device* device)
    : device_(device),
      queue_(api().queue(device)),
      allocations_(device),
      stage_(allocations_.add(stage_bytes)),
      timer_([this](const std::stop_token& stop) { submit_late_batches(stop); }) {
  ExitGuard::get().watch(*this, true);
}

Batches::~Batches() {
  ExitGuard::get().watch(*this, false);
  settle();
}

void Batches::settle() noexcept {
  try {
    const auto held = lock();
    finish_all();
  } catch (const Error&) {
    return;  // A failed device has no work left.
  }
}

void Batches::release(Address address) noexcept {
  if (allocations_[address].last_batch > submitted_) submit();
  allocations_.remove(address);
}

void Batches::reserve_command() {
  const bool is_full = open_.commands >= max_commands || open_.moved_bytes >= chunk_bytes ||
                       open_.time_count == max_times || staged_.size() + max_staged_bytes > stage_bytes;
  if (is_full) submit();
  require_health();
  is_reserved_ = true;
}

std::uint64_t Batches::begin_command() {
  if (!is_reserved_) reserve_command();
  is_reserved_ = false;
  if (open_.commands++ == 0) opened_.notify_one();
  return submitted_ + 1;
}

Allocation& Batches::use(Address address) {
  Allocation& allocation = allocations_[address];
  allocation.last_batch = submitted_ + 1;
  allocation.is_only_written = false;
  return allocation;
}

Encoder* Batches::encoder() {
  end_pass();
  if (!encoder_) encoder_.reset(api().create_encoder(device_, nullptr));
  return encoder_.get();
}

Pass* Batches::pass() {
  if (!pass_) pass_.reset(api().begin_pass(encoder(), nullptr));
  return pass_.get();
}

void Batches::end_pass() {
  if (pass_) api().end_pass(pass_.get());
  pass_.reset();
}

Address Batches::stage(std::span<const std::byte> bytes) {
  const std::size_t start = staged_.size();
  staged_.insert(staged_.end(), bytes.begin(), bytes.end());
  staged_.resize((staged_.size() + 3) / 4 * 4);
  return stage_ + start;
}

std::uint64_t Batches::write_words(Address to, const std::byte* from, std::size_t bytes) {
  // The queue does a write before all of the batch that it goes with.
  if (allocations_[to].last_batch > submitted_ && !allocations_[to].is_only_written) submit();
  for (std::size_t done = 0; done < bytes; done += chunk_bytes) {
    const std::size_t size = std::min(chunk_bytes, bytes - done);
    begin_command();
    Allocation& allocation = use(to);
    allocation.is_only_written = true;
    open_.moved_bytes += size;
    api().write_buffer(queue(), allocation.buffer.get(), offset_of(to) + done, from + done, size);
    check("copy to the device");
  }
  return submitted_ + 1;
}

std::uint64_t Batches::read(std::byte* to, Address from, std::size_t bytes) {
  for (std::size_t done = 0; done < bytes;) {
    const std::size_t size = std::min(chunk_bytes - (from + done) % 4, bytes - done);
    begin_command();
    try {
      add_readback(to + done, use(from).buffer.get(), offset_of(from) + done, size);
    } catch (const Error&) {
      finish_all();  // The earlier chunks must not arrive once the caller has left.
      throw;
    }
    done += size;
  }
  return submitted_ + 1;
}

std::uint64_t Batches::read_clock(std::shared_ptr<const std::uint64_t>& ticks) {
  if (!queries_) {
    const QuerySetDescriptor descriptor{.type = timestamp_queries, .count = max_times};
    resolved_queries_ = create_buffer(device_, QueryResolve | CopySource, sizeof(Times));
    queries_ = checked(api().create_query_set(device_, &descriptor), "record an event");
  }
  const std::uint64_t batch = begin_command();
  if (!open_.times) open_.times = std::make_shared<Times>();
  ticks = {open_.times, &(*open_.times)[open_.time_count]};
  const TimestampWrites writes{.set = queries_.get(), .at_end = open_.time_count++};
  const PassDescriptor descriptor{.timestamps = &writes};
  pass_.reset(api().begin_pass(encoder(), &descriptor));
  end_pass();
  return batch;
}

void Batches::add_readback(std::byte* to, Buffer* from, std::size_t offset, std::size_t bytes) {
  Readback readback{.to = to, .skipped = offset % 4, .bytes = bytes};
  const std::size_t size = std::bit_ceil(std::max(readback.mapped_bytes(), least_mappable_bytes));
  const auto spare = std::ranges::find(spare_mappables_, size, &Mappable::bytes);
  if (spare == spare_mappables_.end()) {
    readback.through = {create_buffer(device_, MapRead | CopyDestination, size), size};
  } else {
    readback.through = std::move(*spare);
    spare_mappables_.erase(spare);
  }
  api().copy(encoder(), from, offset - readback.skipped, readback.through.buffer.get(), 0, readback.mapped_bytes());
  open_.moved_bytes += bytes;
  open_.readbacks.push_back(std::move(readback));
}

/// A failure loses work that was promised, so it is kept, for each later call to throw.
void Batches::submit() noexcept {
  is_reserved_ = false;
  try {
    if (failure_.empty()) send();
  } catch (const Error& error) {
    failure_ = error.what();
  }
  retire(std::max(done_, submitted_ - std::min(submitted_, max_running)));
}

void Batches::send() {
  if (open_.time_count > 0) {
    api().resolve_queries(encoder(), queries_.get(), 0, open_.time_count, resolved_queries_.get(), 0);
    add_readback(reinterpret_cast<std::byte*>(open_.times.get()), resolved_queries_.get(), 0,
                 open_.time_count * sizeof(std::uint64_t));
  }
  if (!staged_.empty())
    api().write_buffer(queue(), allocations_[stage_].buffer.get(), 0, staged_.data(), staged_.size());
  staged_.clear();
  // wgpu-native ends the process if it is given faulty commands, so they are checked first.
  const Owned<CommandBuffer> commands = checked(api().finish(encoder(), nullptr), "run queued work");
  encoder_.reset();
  CommandBuffer* const list[] = {commands.get()};
  open_.submission = api().submit(queue(), 1, list);
  ++submitted_;

  const auto count_done = [](std::uint32_t, void* done, void*) { ++*static_cast<std::uint64_t*>(done); };
  const auto note_mapped = [](std::uint32_t status, Text, void* is_mapped, void*) {
    *static_cast<bool*>(is_mapped) = status == success;
  };
  api().when_done(queue(), {.function = count_done, .data = &done_});
  for (Readback& readback : running_.emplace_back(std::exchange(open_, {})).readbacks) {
    api().map(readback.through.buffer.get(), MapRead, 0, readback.mapped_bytes(),
              {.function = note_mapped, .data = &readback.is_mapped});
  }
}

void Batches::retire_oldest() {
  Batch& batch = running_.front();
  if (retired_ >= done_ || !batch.readbacks.empty()) api().poll(device_, true, &batch.submission);
  check("run queued work");
  for (Readback& readback : batch.readbacks) {
    if (!readback.is_mapped) fail<DeviceError>("cannot copy from the device: it has been lost");
    Buffer* buffer = readback.through.buffer.get();
    const auto* mapped = static_cast<const std::byte*>(api().mapped_range(buffer, 0, readback.mapped_bytes()));
    parallel_copy(readback.to, mapped + readback.skipped, readback.bytes);
    api().unmap(buffer);
    if (spare_mappables_.size() == max_spare_mappables) spare_mappables_.erase(spare_mappables_.begin());
    spare_mappables_.push_back(std::move(readback.through));
  }
  running_.pop_front();
  ++retired_;
}

void Batches::retire(std::uint64_t last) noexcept {
  try {
    while (failure_.empty() && !running_.empty() && retired_ < last) retire_oldest();
  } catch (const Error& error) {
    failure_ = error.what();
  }
}

void Batches::finish(std::uint64_t batch) {
  if (batch > submitted_) submit();
  retire(batch);
  require_health();
}

bool Batches::is_finished(std::uint64_t batch) {
  if (batch <= retired_) return true;
  const std::unique_lock held(mutex_, std::try_to_lock);
  if (!held) return false;
  if (failure_.empty() && batch > done_ && batch <= submitted_) api().poll(device_, false, nullptr);
  retire(done_);
  require_health();
  return batch <= retired_;
}

void Batches::require_health() const {
  if (!failure_.empty()) throw DeviceError(failure_);
}

void Batches::submit_late_batches(const std::stop_token& stop) {
  auto held = lock();
  while (opened_.wait(held, stop, [&] { return is_open() && failure_.empty(); }) && !stop.stop_requested()) {
    const std::uint64_t before = submitted_;
    if (!opened_.wait_for(held, stop, max_delay, [&] { return submitted_ != before; })) submit();
  }
}

}  // namespace cubist::backends::webgpu
