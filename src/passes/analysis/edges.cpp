#include "passes/analysis/edges.hpp"

#include <numeric>
#include <ranges>

#include "ir/walk.hpp"

namespace cubist::passes {

using namespace ir;

Edges::Edges(const Function& function) : starts_(std::size_t{2} * function.op_count() + 1) {
  const auto key = [](const Op& op) {
    return op.target ? 2 * op.target->id + (op.code == Opcode::Continue ? 1 : 0) : 2 * op.parent->owner->id;
  };
  std::vector<Op*> found;
  walk(function, [&](Op& op) {
    if (!op.target && op.code != Opcode::Yield) return;
    found.push_back(&op);
    ++starts_[key(op)];
  });
  // A counting sort: each key's start comes down from its end as its run is filled.
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  terminators_.resize(found.size());
  for (auto* op : std::views::reverse(found)) terminators_[--starts_[key(*op)]] = op;
}

}  // namespace cubist::passes
