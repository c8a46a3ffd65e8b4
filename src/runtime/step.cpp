#include "runtime/step.hpp"

#include <algorithm>

#include "support/fail.hpp"

namespace cubist::detail {

Step Step::launch(std::shared_ptr<const CompiledKernel> kernel, const Grid& grid, std::span<const std::uint64_t> slots,
                  std::span<const BufferUse> buffers, Placement placement) {
  if (grid.counts.bytes == 0) kernel->require_whole_clusters(grid.cubes);
  Step step;
  step.kernel_ = std::move(kernel);
  step.cubes_ = grid.cubes;
  step.units_ = grid.units;
  step.slots_.assign(slots.begin(), slots.end());
  step.placement_ = placement;
  for (const BufferUse& use : buffers) step.operands_.push_back({*use.memory, use.writable, use.slot});
  step.buffer_count_ = buffers.size();
  return step;
}

Step Step::fill(const Memory& to, std::span<const std::byte> pattern) {
  Step step;
  step.operands_ = {{to, true, no_slot}};
  step.pattern_.assign(pattern.begin(), pattern.end());
  return step;
}

Step Step::copy(const Memory& to, const Memory& from) {
  Step step;
  step.operands_ = {{to, true, no_slot}, {from, false, no_slot}};
  return step;
}

void Step::count_on_host(const Memory& counts) {
  operands_.push_back({counts, false, no_slot});
  counted_on_host_ = true;
}

void Step::count_on_device(const Memory& counts, const Dim3& cubes) {
  operands_.push_back({counts, false, static_cast<unsigned>(slots_.size())});
  slots_.push_back(counts.address);
  cubes_ = cubes;
}

void Step::list_uses(std::vector<BufferUse>& uses) const {
  for (const Operand& operand : operands_) uses.push_back({&operand.memory, operand.writable});
}

void Step::send_plain(backends::Stream& stream) const {
  if (kernel_) return stream.launch(kernel_->program(), cubes_, slots_);
  const Memory& to = operands_[0].memory;
  pattern_.empty() ? stream.copy(to.address, operands_[1].memory.address, to.bytes)
                   : stream.fill(to.address, pattern_, to.bytes / pattern_.size());
}

void Step::send(QueueState& queue) const {
  if (!kernel_) return send_plain(queue.stream);
  const Dim3 cubes = counted_on_host_ ? read_counts(queue, operands_.back().memory, units_) : cubes_;
  if (cubes.count() > 0) kernel_->launch(queue, cubes, slots_);
}

void Step::run(QueueState& queue) const {
  std::vector<BufferUse> uses;
  list_uses(uses);
  const Submission submission(*queue.timeline, uses);
  send(queue);
}

bool Step::rebind(const Memory& from, const Memory& to) {
  bool used = false;
  for (Operand& operand : operands_) {
    Memory& memory = operand.memory;
    if (!overlap(memory, from)) continue;
    if (memory.address < from.address || memory.address + memory.bytes > from.address + from.bytes) {
      fail("cannot rebind a buffer that is only a part of one that the graph uses");
    }
    memory = to.slice(memory.address - from.address, memory.bytes, 1);
    if (operand.slot != no_slot) slots_[operand.slot] = memory.address;
    used = true;
  }
  if (used) require_placement();
  return used;
}

void Step::require_placement() const {
  constexpr std::string_view advice = "recapture the graph instead";
  if (!kernel_) {
    if (overlap(operands_.front().memory, operands_.back().memory) && pattern_.empty()) {
      fail("cannot rebind so that the two sides of a copy overlap; {}", advice);
    }
    return;
  }
  std::vector<BufferUse> uses;
  list_uses(uses);
  const std::span buffers = std::span(uses).first(buffer_count_);
  const Placement now = placement_of(buffers);
  if (placement_.aligned && !now.aligned) {
    fail("cannot rebind: {} was compiled for buffers that start at multiples of 16 bytes; {}", kernel_->name(), advice);
  }
  const auto writes_counts = [&](const BufferUse& use) {
    return use.writable && overlap(*use.memory, *uses.back().memory);
  };
  const bool reads_counts = uses.size() > buffer_count_ && !counted_on_host_;
  if ((now.overlap && !placement_.overlap) || (reads_counts && std::ranges::any_of(buffers, writes_counts))) {
    fail("cannot rebind: {} was compiled for buffers that do not overlap; {}", kernel_->name(), advice);
  }
}

}  // namespace cubist::detail
