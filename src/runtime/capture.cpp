#include "runtime/capture.hpp"

#include "support/fail.hpp"

namespace cubist::detail {

Capture::Capture(QueueState& queue) : queue_(queue), outer_(innermost) { innermost = this; }

void Capture::refuse(const QueueState& queue, std::string_view action) {
  if (of(queue)) fail("cannot {} a queue while it is being captured, since its work has not run", action);
}

void Capture::count_holds() {
  std::vector<BufferUse> uses;
  for (; counted_steps_ < steps_.size(); ++counted_steps_) steps_[counted_steps_].list_uses(uses);
  for (const BufferUse& use : uses) ++holds_[use.memory->owner.get()];
}

Memory Capture::allocate(std::size_t bytes) {
  count_holds();
  for (const Memory& memory : scratch_) {
    const bool fits = memory.bytes >= bytes && memory.bytes / 2 <= bytes;
    if (fits && memory.owner.use_count() == 1 + holds_[memory.owner.get()]) return memory.slice(0, bytes, 1);
  }
  return scratch_.emplace_back(queue_.allocate(bytes));
}

}  // namespace cubist::detail
