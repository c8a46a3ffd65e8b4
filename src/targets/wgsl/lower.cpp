#include "targets/wgsl/lower.hpp"

#include <map>

#include "ir/walk.hpp"

namespace cubist::targets::wgsl {

using namespace ir;

namespace {

/// The ops' places in time. All those of a loop have the same one.
void number_ops(const Block& block, unsigned& time, bool in_loop, FunctionRef<void(const Op&, unsigned)> visit) {
  for (const Op& op : block) {
    if (!in_loop) ++time;
    visit(op, time);
    for (const Block* region : op.regions) number_ops(*region, time, in_loop || op.code == Opcode::Loop, visit);
  }
}

}  // namespace

void skip_hardware_float_adds(Function& function) {
  walk(function, [](Op& op) {
    if (op.code == Opcode::AtomicAdd && op.result()->type.is_float()) op.flags |= InDomain;
  });
}

void drop_plane_barriers(Function& function) {
  walk(function, [](Op& op) {
    if (op.code == Opcode::SyncPlane) op.erase();
  });
}

std::unordered_set<const Op*> find_storage_barriers(const Function& kernel) {
  struct Span {
    unsigned first;
    unsigned last = 0;
    bool is_written = false;
  };
  std::map<std::uint32_t, Span> buffers;
  std::vector<std::pair<const Op*, unsigned>> barriers;
  unsigned clock = 0;
  number_ops(kernel.body(), clock, false, [&](const Op& op, unsigned time) {
    if (op.code == Opcode::SyncCube) barriers.emplace_back(&op, time);
    if (!op.has(Access) || op.memory()->type.space() != Space::Global) return;
    Span& span = buffers.try_emplace(op.memory()->id, Span{time}).first->second;
    span.last = time;
    span.is_written |= (op.effects() & Writes) != 0;
  });

  std::unordered_set<const Op*> found;
  for (const auto& [id, span] : buffers) {
    for (const auto& [barrier, time] : barriers) {
      if (span.is_written && span.first <= time && time <= span.last) found.insert(barrier);
    }
  }
  return found;
}

}  // namespace cubist::targets::wgsl
