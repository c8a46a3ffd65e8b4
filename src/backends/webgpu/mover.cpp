#include "backends/webgpu/mover.hpp"

#include <algorithm>
#include <numeric>

#include "ir/text.hpp"

namespace cubist::backends::webgpu {
namespace {

constexpr unsigned units = 256;
/// A launch has at most this many cubes, so that it is one command, during which its staged pattern lasts.
constexpr std::size_t max_cubes = 65535;

/// Unit k writes word k of the range, from the source's bytes at `source + 4 * (k % period)`. A word that is only
/// partly in the range may take bytes from outside the source's allocation, which WebGPU makes harmless, and drops
/// them. `head` and `tail` mask the bytes that the first and the last word keep.
constexpr std::string_view kernel = R"(cubist 1
launch units(256, 1, 1) plane(1)

kernel "move"(%to: ptr<global, [u32]>, %from: ptr<global, [u32]>, %last: u32, %source: u32, %period: u32, %head: u32, %tail: u32) {
  %k = absolute_pos
  %inside = less_equal %k, %last
  %step = rem %k, %period
  %start = shift_right %source, u32(2)
  %unwrapped = add %start, %step
  %at = and %unwrapped, u32(0x3fffffff)
  %after = add %unwrapped, u32(1)
  %next = and %after, u32(0x3fffffff)
  %skipped = shift_left %source, u32(3)
  %shift = and %skipped, u32(24)
  %straddles = not_equal %shift, u32(0)
  %needs_next = and %inside, %straddles
  %low = load %from, %at, %inside : u32
  %high = load %from, %next, %needs_next : u32
  %back = neg %shift
  %low_part = shift_right %low, %shift
  %high_part = shift_left %high, %back
  %word = or %low_part, %high_part

  %is_first = equal %k, u32(0)
  %is_last = equal %k, %last
  %before = select %is_first, %head, u32(0)
  %beyond = select %is_last, %tail, u32(0)
  %kept = or %before, %beyond
  %is_partial = not_equal %kept, u32(0)
  %old = load %to, %k, %is_partial : u32
  %difference = xor %old, %word
  %undone = and %difference, %kept
  %new = xor %word, %undone
  store %to, %k, %inside, %new
  return
}
)";

/// The lowest `count` bytes of a word.
std::uint32_t low_bytes(std::size_t count) { return static_cast<std::uint32_t>((std::uint64_t{1} << 8 * count) - 1); }

}  // namespace

std::uint64_t Mover::write(Address to, std::span<const std::byte> bytes) {
  const std::size_t head = std::min(-to % 4, bytes.size());
  const std::size_t tail = (bytes.size() - head) % 4;
  const std::size_t middle = bytes.size() - head - tail;
  std::uint64_t batch = 0;
  if (middle > 0) batch = batches_.write_words(to + head, &bytes[head], middle);
  if (head > 0) batch = repeat(to, bytes.first(head), head);
  if (tail > 0) batch = repeat(to + head + middle, bytes.last(tail), tail);
  return batch;
}

std::uint64_t Mover::copy(Address to, Address from, std::size_t bytes) {
  if ((to | from | bytes) % 4 != 0 || start_of(to) == start_of(from)) return launch(to, bytes, from, UINT32_MAX);
  const std::uint64_t batch = batches_.begin_command();
  api().copy(batches_.encoder(), batches_.use(from).buffer.get(), offset_of(from), batches_.use(to).buffer.get(),
             offset_of(to), bytes);
  return batch;
}

std::uint64_t Mover::fill(Address to, std::span<const std::byte> pattern, std::size_t count) {
  const std::size_t bytes = pattern.size() * count;
  if ((to | bytes) % 4 == 0 && std::ranges::all_of(pattern, [](std::byte each) { return each == std::byte{0}; })) {
    const std::uint64_t batch = batches_.begin_command();
    api().clear(batches_.encoder(), batches_.use(to).buffer.get(), offset_of(to), bytes);
    return batch;
  }
  if (4 * pattern.size() <= Batches::max_staged_bytes) return repeat(to, pattern, bytes);
  std::uint64_t batch = write(to, pattern);
  for (std::size_t done = pattern.size(); done < bytes; done *= 2)
    batch = copy(to + done, to, std::min(done, bytes - done));
  return batch;
}

std::uint64_t Mover::repeat(Address to, std::span<const std::byte> pattern, std::size_t bytes) {
  std::vector<std::byte> words(std::lcm(pattern.size(), 4));
  std::uint64_t batch = 0;
  for (std::size_t done = 0; done < bytes;) {
    const std::size_t lead = (to + done) % 4;
    const std::size_t size = std::min(bytes - done, max_cubes * units * 4 - lead);
    for (std::size_t i = 0; i < words.size(); ++i)
      words[i] = pattern[(done + i + words.size() - lead) % pattern.size()];
    batches_.reserve_command();
    batch = launch(to + done, size, batches_.stage(words) + lead, static_cast<std::uint32_t>(words.size() / 4));
    done += size;
  }
  return batch;
}

std::uint64_t Mover::launch(Address to, std::size_t bytes, Address from, std::uint32_t period) {
  const std::size_t lead = to % 4;
  const std::size_t last = (lead + bytes - 1) / 4;
  const std::uint32_t source = offset_of(from) - static_cast<std::uint32_t>(lead);
  const std::uint64_t arguments[] = {
      to - lead, start_of(from), last, source, period, low_bytes(lead), ~low_bytes(lead + bytes - 4 * last)};
  if (!program_) program_ = driver_.load(driver_.translate(*ir::parse(kernel)));
  return static_cast<const WebgpuProgram&>(*program_).launch(batches_, static_cast<std::int64_t>(last / units + 1),
                                                             arguments);
}

}  // namespace cubist::backends::webgpu
