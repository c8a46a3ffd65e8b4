#include "backends/cuda_like/stream.hpp"

#include <algorithm>
#include <cstring>

#include "backends/cuda_like/graph.hpp"
#include "backends/cuda_like/program.hpp"
#include "support/fail.hpp"

namespace cubist::backends::cuda_like {
namespace {

/// Whether the pattern is copies of its first `period` bytes.
bool repeats(std::span<const std::byte> pattern, std::size_t period) {
  return pattern.size() % period == 0 &&
         std::equal(pattern.begin() + static_cast<std::ptrdiff_t>(period), pattern.end(), pattern.begin());
}

template <class Word>
Word first_word(std::span<const std::byte> pattern) {
  Word word{};
  std::memcpy(&word, pattern.data(), sizeof word);
  return word;
}

class GpuEvent final : public Event {
public:
  GpuEvent(Context context, bool timed) : context_(context) {
    api_.check(api_.create_event(&handle, timed ? 0 : untimed_event), "create an event");
  }
  GpuEvent(const GpuEvent&) = delete;
  GpuEvent& operator=(const GpuEvent&) = delete;
  ~GpuEvent() override {
    const ContextScope scope(context_);
    api_.destroy_event(handle);
  }

  /// After a fault there is nothing more to wait for, and `wait` reports it.
  bool ready() const override {
    const OutsideCapture scope(context_);
    return api_.query_event(handle) != Result::NotReady;
  }

  void wait() const override {
    const OutsideCapture scope(context_);
    api_.check(api_.synchronize_event(handle), "finish the queue's work");
  }

  double seconds_since(const Event& earlier) const override {
    const OutsideCapture scope(context_);
    float milliseconds = 0;
    api_.check(api_.milliseconds_between(&milliseconds, static_cast<const GpuEvent&>(earlier).handle, handle),
               "time events");
    return milliseconds / 1e3;
  }

  EventHandle handle = nullptr;

private:
  Context context_;
  const Api& api_ = context_.api;
};

class GpuStream final : public Stream {
public:
  GpuStream(Context context, StreamHandle stream, bool owned) : context_(context), stream_(stream), owned_(owned) {}

  /// The driver lets queued work finish.
  ~GpuStream() override {
    if (!owned_) return;
    const ContextScope scope(context_);
    api_.destroy_stream(stream_);
  }

  void launch(const Program& program, const Dim3& cubes, std::span<const std::uint64_t> arguments) override {
    const ContextScope scope(context_);
    static_cast<const GpuProgram&>(program).launch(stream_, cubes, arguments);
  }

  void write(Address to, const void* from, std::size_t bytes) override {
    const ContextScope scope(context_);
    start_write(to, from, bytes);
    // The driver has taken a copy of other memory by now, but reads pinned memory only when the copy's turn comes.
    if (api_.is_pinned(from)) wait();
  }

  void read(void* to, Address from, std::size_t bytes) override {
    const OutsideCapture scope(context_);
    start_read(to, from, bytes);
    wait();
  }

  void start_write(Address to, const void* from, std::size_t bytes) override {
    const OutsideCapture scope(context_);
    refuse_captured("write host memory to");
    api_.check(api_.copy_to_device(to, from, bytes, stream_), "write to a buffer");
  }

  void start_read(void* to, Address from, std::size_t bytes) override {
    const OutsideCapture scope(context_);
    refuse_captured("read from");
    api_.check(api_.copy_to_host(to, from, bytes, stream_), "read a buffer");
  }

  void copy(Address to, Address from, std::size_t bytes) override {
    const ContextScope scope(context_);
    api_.check(api_.copy_on_device(to, from, bytes, stream_), "copy a buffer");
  }

  void fill(Address to, std::span<const std::byte> pattern, std::size_t count) override {
    const ContextScope scope(context_);
    const std::size_t bytes = pattern.size() * count;
    constexpr std::string_view action = "fill a buffer";
    if (repeats(pattern, 1))
      return api_.check(api_.fill_8(to, first_word<std::uint8_t>(pattern), bytes, stream_), action);
    if (repeats(pattern, 2) && to % 2 == 0) {
      return api_.check(api_.fill_16(to, first_word<std::uint16_t>(pattern), bytes / 2, stream_), action);
    }
    if (repeats(pattern, 4) && to % 4 == 0) {
      return api_.check(api_.fill_32(to, first_word<std::uint32_t>(pattern), bytes / 4, stream_), action);
    }
    // The first copy is made of fills too, so that a graph can record it.
    const std::size_t word = pattern.size() % 4 == 0 && to % 4 == 0 ? 4 : 1;
    for (std::size_t at = 0; at < pattern.size(); at += word) fill(to + at, pattern.subspan(at, word), 1);
    for (std::size_t done = pattern.size(); done < bytes; done *= 2) copy(to + done, to, std::min(done, bytes - done));
  }

  void wait() override {
    const OutsideCapture scope(context_);
    refuse_captured("wait for");
    api_.check(api_.synchronize_stream(stream_), "finish the queue's work");
  }

  void* native() const override { return stream_; }

  std::unique_ptr<Event> record(bool timed) override {
    const ContextScope scope(context_);
    auto event = std::make_unique<GpuEvent>(context_, timed);
    api_.check(api_.record_event(event->handle, stream_), "record an event");
    return event;
  }

  void wait_for(const Event& event) override {
    const ContextScope scope(context_);
    // A graph cannot depend on an event from outside it.
    if (is_captured()) return event.wait();
    api_.check(api_.wait_for_event(stream_, static_cast<const GpuEvent&>(event).handle, 0), "wait for an event");
  }

  bool is_idle() override {
    const OutsideCapture scope(context_);
    return !is_captured() && api_.query_stream(stream_) == Result::Success;
  }

  bool is_captured() override {
    if (owned_) return false;
    const ContextScope scope(context_);
    int status = 0;
    return api_.capture_status(stream_, &status) == Result::Success && status != 0;
  }

  void replay(const Graph& graph) override {
    const ContextScope scope(context_);
    static_cast<const GpuGraph&>(graph).launch(stream_);
  }

private:
  /// Asking the driver would also spoil the other library's graph.
  void refuse_captured(std::string_view action) {
    if (is_captured()) fail("cannot {} a queue while another library is capturing its stream", action);
  }

  Context context_;
  const Api& api_ = context_.api;
  StreamHandle stream_;
  bool owned_;
};

}  // namespace

std::unique_ptr<Stream> create_stream(Context context) {
  const OutsideCapture scope(context);
  StreamHandle stream = nullptr;
  context.api.check(context.api.create_stream(&stream, non_blocking_stream), "create a stream");
  return std::make_unique<GpuStream>(context, stream, true);
}

std::unique_ptr<Stream> borrow_stream(Context context, StreamHandle stream) {
  const ContextScope scope(context);
  if (context.api.context_of(stream) != context.handle) {
    fail("cannot borrow a stream that is not in this device's primary context");
  }
  return std::make_unique<GpuStream>(context, stream, false);
}

}  // namespace cubist::backends::cuda_like
