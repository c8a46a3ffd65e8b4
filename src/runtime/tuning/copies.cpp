#include "runtime/tuning/copies.hpp"

#include <algorithm>
#include <span>

#include "runtime/device_state.hpp"

namespace cubist::tuning {
namespace {

using detail::Memory;
using detail::TunedBuffer;
using Bytes = Buffer<unsigned char>;

constexpr std::uint64_t kept_alignment = 256;
/// A NaN in most float types.
constexpr unsigned char garbage = 0xff;

/// Points buffers that lie between `start` and `end` at one new allocation.
void move_together(const Queue& queue, std::span<Memory* const> group, std::uint64_t start, std::uint64_t end) {
  const Memory whole = queue.empty<unsigned char>(end - start + kept_alignment).memory();
  const std::uint64_t padding = (start - whole.address) % kept_alignment;
  for (Memory* memory : group) *memory = whole.slice(padding + (memory->address - start), memory->bytes, 1);
}

}  // namespace

Copies::Copies(const Queue& queue, const std::vector<TunedBuffer>& originals)
    : originals_(originals), copies_(originals) {
  std::vector<Memory*> order;
  for (TunedBuffer& copy : copies_) {
    queue.device().state().require_own(copy.memory, "a tuner's argument");
    if (copy.memory.bytes > 0) order.push_back(&copy.memory);
  }
  std::ranges::sort(order, [](const Memory* a, const Memory* b) { return a->address < b->address; });
  for (auto first = order.begin(), last = first; first != order.end(); first = last) {
    const std::uint64_t start = (*first)->address;
    std::uint64_t end = start + 1;
    for (; last != order.end() && (*last)->address < end; ++last)
      end = std::max(end, (*last)->address + (*last)->bytes);
    move_together(queue, {first, last}, start, end);
  }
}

void Copies::reset(const Queue& queue) const {
  // Outputs come first, as one may also be an input.
  for (const TunedBuffer& copy : copies_) {
    if (copy.is_output) queue.fill(Bytes(copy.memory), garbage);
  }
  for (std::size_t i = 0; i < copies_.size(); ++i) {
    if (copies_[i].is_output) continue;
    const Bytes from(originals_[i].memory);
    const Bytes to(copies_[i].memory);
    // A checking device remembers through a copy which bytes were never written, and would refuse to compare them.
    queue.device().state().driver->retraces() ? queue.write(to, queue.read(from)) : queue.copy(from, to);
  }
}

void Copies::assign(const Queue& queue, const Copies& other) const {
  for (std::size_t i = 0; i < copies_.size(); ++i) queue.copy(Bytes(other.copies_[i].memory), Bytes(copies_[i].memory));
}

}  // namespace cubist::tuning
