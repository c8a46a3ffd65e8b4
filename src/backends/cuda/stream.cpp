#include "backends/cuda/stream.hpp"

#include <algorithm>
#include <cstring>

#include "backends/cuda/program.hpp"
#include "support/fail.hpp"

namespace cubist::backends::cuda {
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

class CudaStream final : public Stream {
public:
  CudaStream(ContextHandle context, StreamHandle stream, bool owned)
      : context_(context), stream_(stream), owned_(owned) {}

  /// The driver lets queued work finish.
  ~CudaStream() override {
    if (!owned_) return;
    const ContextScope scope(api_, context_);
    api_.destroy_stream(stream_);
  }

  void launch(const Program& program, const Dim3& cubes, std::span<const std::uint64_t> arguments) override {
    const ContextScope scope(api_, context_);
    static_cast<const CudaProgram&>(program).launch(stream_, cubes, arguments);
  }

  void write(Address to, const void* from, std::size_t bytes) override {
    const ContextScope scope(api_, context_);
    check(api_.copy_to_device(to, from, bytes, stream_), "write to a buffer");
    wait();  // Page-locked memory is not read until the copy's turn comes.
  }

  void read(void* to, Address from, std::size_t bytes) override {
    const ContextScope scope(api_, context_);
    check(api_.copy_to_host(to, from, bytes, stream_), "read a buffer");
    wait();
  }

  void copy(Address to, Address from, std::size_t bytes) override {
    const ContextScope scope(api_, context_);
    check(api_.copy_on_device(to, from, bytes, stream_), "copy a buffer");
  }

  void fill(Address to, std::span<const std::byte> pattern, std::size_t count) override {
    const ContextScope scope(api_, context_);
    const std::size_t bytes = pattern.size() * count;
    constexpr std::string_view action = "fill a buffer";
    if (repeats(pattern, 1)) return check(api_.fill_8(to, first_word<std::uint8_t>(pattern), bytes, stream_), action);
    if (repeats(pattern, 2) && to % 2 == 0) {
      return check(api_.fill_16(to, first_word<std::uint16_t>(pattern), bytes / 2, stream_), action);
    }
    if (repeats(pattern, 4) && to % 4 == 0) {
      return check(api_.fill_32(to, first_word<std::uint32_t>(pattern), bytes / 4, stream_), action);
    }
    write(to, pattern.data(), pattern.size());
    for (std::size_t done = pattern.size(); done < bytes; done *= 2) copy(to + done, to, std::min(done, bytes - done));
  }

  void wait() override {
    const ContextScope scope(api_, context_);
    check(api_.synchronize_stream(stream_), "finish the queue's work");
  }

  void* native() const override { return stream_; }

private:
  const Api& api_ = api();
  ContextHandle context_;
  StreamHandle stream_;
  bool owned_;
};

}  // namespace

std::unique_ptr<Stream> create_stream(ContextHandle context) {
  const ContextScope scope(api(), context);
  StreamHandle stream = nullptr;
  check(api().create_stream(&stream, non_blocking_stream), "create a stream");
  return std::make_unique<CudaStream>(context, stream, true);
}

std::unique_ptr<Stream> borrow_stream(ContextHandle context, StreamHandle stream) {
  const ContextScope scope(api(), context);
  ContextHandle owner = nullptr;
  check(api().stream_context(stream, &owner), "borrow a stream");
  if (owner != context) fail("cannot borrow a stream that is not in this device's primary context");
  return std::make_unique<CudaStream>(context, stream, false);
}

}  // namespace cubist::backends::cuda
