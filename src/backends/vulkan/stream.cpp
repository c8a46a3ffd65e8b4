#include "backends/vulkan/stream.hpp"

#include <array>
#include <cstring>

#include <cubist/detail/kernel_cache.hpp>

#include "backends/vulkan/program.hpp"
#include "ir/evaluate.hpp"
#include "passes/shader/shader.hpp"

namespace cubist::backends::vulkan {
namespace {

using Session = Recorder::Session;
using targets::spirv::Parameter;
using targets::spirv::Signature;

/// A pattern is repeated on the host up to about this size, and from there on by copies.
constexpr std::size_t seed_bytes = std::size_t{64} << 10;

class VulkanEvent final : public Event {
public:
  VulkanEvent(const Gpu& gpu, Recorder& source, bool timed) : recorder(source), gpu_(gpu) {
    if (timed) query_ = Session(recorder).stamp();
    batch = recorder.end();
  }
  VulkanEvent(const VulkanEvent&) = delete;
  VulkanEvent& operator=(const VulkanEvent&) = delete;
  ~VulkanEvent() override {
    if (query_) recorder.recycle(*query_);
  }

  bool ready() const override { return recorder.is_done(batch); }
  void wait() const override { recorder.wait(batch); }

  double seconds_since(const Event& earlier) const override {
    const Adapter& adapter = gpu_.adapter;
    const std::uint64_t elapsed = ticks() - static_cast<const VulkanEvent&>(earlier).ticks();
    return static_cast<double>(ir::sign_extend(elapsed, adapter.tick_bits)) * adapter.seconds_per_tick;
  }

  Recorder& recorder;
  std::uint64_t batch = 0;

private:
  std::uint64_t ticks() const {
    std::uint64_t count = 0;
    check(gpu_.api.GetQueryPoolResults(gpu_.api.device, query_->pool, query_->index, 1, sizeof count, &count,
                                       sizeof count, VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
          "time events");
    return count;
  }

  const Gpu& gpu_;
  std::optional<Query> query_;
};

class VulkanStream final : public Stream {
public:
  explicit VulkanStream(Gpu& gpu) : gpu_(gpu), api_(gpu.api), recorder_(gpu.take_recorder()) {}
  VulkanStream(const VulkanStream&) = delete;
  VulkanStream& operator=(const VulkanStream&) = delete;

  /// Queued work goes on.
  ~VulkanStream() override {
    gpu_.give_back(recorder_);
    if (spilled_ && gpu_.finish_all_work()) gpu_.device_memory.release(spilled_);
  }

  void launch(const Program& program, const Dim3& cubes, std::span<const std::uint64_t> arguments) override {
    const auto& kernel = static_cast<const VulkanProgram&>(program);
    const Signature& signature = kernel.signature;
    Session session(recorder_);
    note_buffers(signature, arguments);
    VkCommandBuffer commands = session.command(uses_);
    session.bind(kernel.pipeline());
    passes::for_each_tile(cubes, gpu_.adapter.max_dispatch, [&](const Dim3& first, const Dim3& counts) {
      pack_arguments(signature, arguments, {first.x, first.y, first.z, cubes.x, cubes.y, cubes.z, 0});
      const std::span<const std::byte> pushed = signature.is_pushed ? packed_ : spill_arguments(session);
      if (!pushed.empty()) {
        api_.CmdPushConstants(commands, gpu_.layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, pushed.size(), pushed.data());
      }
      api_.CmdDispatch(commands, counts.x, counts.y, counts.z);
    });
  }

  void write(Address to, const void* from, std::size_t bytes) override {
    Session session(recorder_);
    write(session, to, from, bytes);
  }

  void read(void* to, Address from, std::size_t bytes) override {
    const auto release = [this](void* block) { gpu_.host_memory.release(reinterpret_cast<Address>(block)); };
    const std::unique_ptr<void, decltype(release)> staged(reinterpret_cast<void*>(gpu_.host_memory.allocate(bytes)),
                                                          release);
    start_read(staged.get(), from, bytes);
    wait();
    std::memcpy(to, staged.get(), bytes);
  }

  void start_write(Address to, const void* from, std::size_t bytes) override {
    Session session(recorder_);
    transfer(session, gpu_.device_memory, to, gpu_.host_memory, reinterpret_cast<Address>(from), bytes);
  }

  void start_read(void* to, Address from, std::size_t bytes) override {
    Session session(recorder_);
    transfer(session, gpu_.host_memory, reinterpret_cast<Address>(to), gpu_.device_memory, from, bytes);
    session.expect_reader();
  }

  void copy(Address to, Address from, std::size_t bytes) override {
    Session session(recorder_);
    transfer(session, gpu_.device_memory, to, gpu_.device_memory, from, bytes);
  }

  void fill(Address to, std::span<const std::byte> pattern, std::size_t count) override {
    const std::size_t bytes = pattern.size() * count;
    const bool is_word =
        pattern.size() < 4 ? 4 % pattern.size() == 0
                           : pattern.size() % 4 == 0 && std::equal(pattern.begin() + 4, pattern.end(), pattern.begin());
    if (is_word && to % 4 == 0 && bytes >= 4) return fill_words(to, pattern, bytes);

    std::vector<std::byte> seed;
    while (seed.size() < std::min(bytes, seed_bytes)) seed.insert(seed.end(), pattern.begin(), pattern.end());
    write(to, seed.data(), seed.size());
    for (std::size_t done = seed.size(); done < bytes; done *= 2) copy(to + done, to, std::min(done, bytes - done));
  }

  void wait() override { recorder_.wait(recorder_.end()); }
  void* native() const override { return nullptr; }

  std::unique_ptr<Event> record(bool timed) override { return std::make_unique<VulkanEvent>(gpu_, recorder_, timed); }

  void wait_for(const Event& event) override {
    const auto& other = static_cast<const VulkanEvent&>(event);
    if (&other.recorder == &recorder_) return;
    // Recorders share queues, so a wait for work that came later would never end.
    other.recorder.submit_through(other.batch);
    Session(recorder_).follow(other.recorder, other.batch);
  }

  bool is_idle() override { return recorder_.is_done(recorder_.end()); }

private:
  /// A kernel is taken to touch a buffer from its start to the end of its allocation.
  void note_buffers(const Signature& signature, std::span<const std::uint64_t> arguments) {
    uses_.clear();
    for (const Signature::Field& field : signature.fields) {
      const bool writes = field.kind == Parameter::WrittenBuffer;
      if (!writes && field.kind != Parameter::ReadBuffer) continue;
      const Address start = arguments[field.slot];
      // An empty buffer may have any address.
      if (const auto place = gpu_.device_memory.find(start)) uses_.push_back({start / 4 * 4, place->block_end, writes});
    }
  }

  void pack_arguments(const Signature& signature, std::span<const std::uint64_t> arguments,
                      const std::array<std::int64_t, passes::tile_parameters + 1>& added) {
    packed_.resize(signature.bytes);
    for (const Signature::Field& field : signature.fields) {
      const std::uint64_t bits =
          field.slot < arguments.size() ? arguments[field.slot] : added[field.slot - arguments.size()];
      std::memcpy(&packed_[field.offset], &bits, field.bytes());
    }
  }

  /// Puts the packed arguments in the device's memory, and returns the bytes of their address.
  std::span<const std::byte> spill_arguments(Session& session) {
    constexpr std::size_t room = 8 * (detail::LaunchRecord::max_slots + 2 * passes::tile_parameters);
    if (!spilled_) spilled_ = gpu_.device_memory.allocate(room);
    write(session, spilled_, packed_.data(), packed_.size());
    uses_.push_back({spilled_, spilled_ + room, false});
    session.command(uses_);
    uses_.pop_back();
    return std::as_bytes(std::span(&spilled_, 1));
  }

  void write(Session& session, Address to, const void* from, std::size_t bytes) {
    const Address staged = session.stage(bytes);
    std::memcpy(reinterpret_cast<void*>(staged), from, bytes);
    transfer(session, gpu_.device_memory, to, gpu_.host_memory, staged, bytes);
  }

  /// Host and device addresses are taken for one space, which can only cost a needless barrier.
  void transfer(Session& session, const Heap& to_heap, Address to, const Heap& from_heap, Address from,
                std::size_t bytes) {
    const Place source = from_heap.locate(from);
    const Place target = to_heap.locate(to);
    const VkBufferCopy region{source.offset, target.offset, bytes};
    const std::array uses{Use{from, from + bytes, false}, Use{to, to + bytes, true}};
    api_.CmdCopyBuffer(session.command(uses), source.buffer, target.buffer, 1, &region);
  }

  void fill_words(Address to, std::span<const std::byte> pattern, std::size_t bytes) {
    std::uint32_t word = 0;
    for (std::size_t i = 0; i < 4; ++i) word |= std::to_integer<std::uint32_t>(pattern[i % pattern.size()]) << 8 * i;
    const std::size_t whole = bytes / 4 * 4;
    const Place place = gpu_.device_memory.locate(to);
    const std::array uses{Use{to, to + whole, true}};
    Session session(recorder_);
    api_.CmdFillBuffer(session.command(uses), place.buffer, place.offset, whole, word);
    if (whole < bytes) write(session, to + whole, &word, bytes - whole);
  }

  Gpu& gpu_;
  const Api& api_;
  Recorder& recorder_;
  // A session guards these.
  std::vector<Use> uses_;
  std::vector<std::byte> packed_;
  Address spilled_ = 0;
};

}  // namespace

std::unique_ptr<Stream> create_stream(Gpu& gpu) { return std::make_unique<VulkanStream>(gpu); }

}  // namespace cubist::backends::vulkan
