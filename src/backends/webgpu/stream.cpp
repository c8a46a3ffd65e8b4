#include "backends/webgpu/stream.hpp"

namespace cubist::backends::webgpu {
namespace {

class WebgpuEvent final : public Event {
public:
  WebgpuEvent(Batches& batches, std::uint64_t batch, std::shared_ptr<const std::uint64_t> ticks = nullptr)
      : batches_(batches), batch_(batch), ticks_(std::move(ticks)) {}

  std::uint64_t batch() const { return batch_; }
  bool ready() const override { return batches_.is_finished(batch_); }

  void wait() const override {
    const auto held = batches_.lock();
    batches_.finish(batch_);
  }

  double seconds_since(const Event& earlier) const override {
    if (!ticks_) return Event::seconds_since(earlier);
    const auto ticks = static_cast<std::int64_t>(*ticks_ - *static_cast<const WebgpuEvent&>(earlier).ticks_);
    return static_cast<double>(ticks) * api().nanoseconds_per_tick(batches_.queue()) * 1e-9;
  }

private:
  Batches& batches_;
  std::uint64_t batch_;
  std::shared_ptr<const std::uint64_t> ticks_;
};

/// All streams of a device run in one order, so a stream is only the number of its last batch.
class WebgpuStream final : public Stream {
public:
  WebgpuStream(Batches& batches, Mover& mover, bool has_timestamps)
      : batches_(batches), mover_(mover), has_timestamps_(has_timestamps) {}

  void launch(const Program& program, const Dim3& cubes, std::span<const std::uint64_t> arguments) override {
    add([&] { return static_cast<const WebgpuProgram&>(program).launch(batches_, cubes, arguments); });
  }

  void write(Address to, const void* from, std::size_t bytes) override {
    add([&] { return mover_.write(to, {static_cast<const std::byte*>(from), bytes}); });
  }

  void start_read(void* to, Address from, std::size_t bytes) override {
    add([&] { return batches_.read(static_cast<std::byte*>(to), from, bytes); });
  }

  void read(void* to, Address from, std::size_t bytes) override {
    start_read(to, from, bytes);
    wait();
  }

  void copy(Address to, Address from, std::size_t bytes) override {
    add([&] { return mover_.copy(to, from, bytes); });
  }

  void fill(Address to, std::span<const std::byte> pattern, std::size_t count) override {
    add([&] { return mover_.fill(to, pattern, count); });
  }

  void wait() override { WebgpuEvent(batches_, last_batch_).wait(); }
  bool is_idle() override { return WebgpuEvent(batches_, last_batch_).ready(); }
  void* native() const override { return batches_.device(); }

  std::unique_ptr<Event> record(bool timed) override {
    std::shared_ptr<const std::uint64_t> ticks;
    if (timed && has_timestamps_) add([&] { return batches_.read_clock(ticks); });
    if (timed && !has_timestamps_) wait();
    return std::make_unique<WebgpuEvent>(batches_, last_batch_, std::move(ticks));
  }

  void wait_for(const Event& event) override {
    add([&] { return std::max<std::uint64_t>(last_batch_, static_cast<const WebgpuEvent&>(event).batch()); });
  }

private:
  template <class Commands>
  void add(Commands commands) {
    const auto held = batches_.lock();
    last_batch_.store(commands(), std::memory_order_release);
  }

  Batches& batches_;
  Mover& mover_;
  bool has_timestamps_;
  std::atomic<std::uint64_t> last_batch_ = 0;
};

}  // namespace

std::unique_ptr<Stream> create_stream(Batches& batches, Mover& mover, bool has_timestamps) {
  return std::make_unique<WebgpuStream>(batches, mover, has_timestamps);
}

}  // namespace cubist::backends::webgpu
