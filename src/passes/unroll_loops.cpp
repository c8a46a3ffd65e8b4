#include <algorithm>

#include "ir/evaluate.hpp"
#include "ir/walk.hpp"
#include "passes/analysis/loops.hpp"
#include "passes/passes.hpp"

namespace cubist::passes {
namespace {

using namespace ir;

// A loop is unrolled unasked while the copies stay within this many ops, each vector component counting as one.
constexpr std::size_t automatic_size = 320;
/// Indexing a local array is worth more, since constant indices put the array in registers.
constexpr std::size_t size_with_arrays = 2048;
constexpr std::size_t automatic_trips = 64;
constexpr std::size_t requested_size = 1 << 20;

/// Runs the part of a loop that decides its test, on constants.
class TripCounter {
public:
  TripCounter(const Op& loop, const Edges& edges) : loop_(loop), edges_(edges) {
    for (const Value* first : loop.operands)
      arguments_.push_back(first->is_constant() ? Known(first->bits) : std::nullopt);
  }

  /// How often the test passes, if that is known and at most `limit`.
  std::optional<std::size_t> count(const LoopTest& test, std::size_t limit) {
    for (std::size_t trips = 0; trips <= limit; ++trips) {
      const Known condition = value_of(test.condition(), 0);
      if (!condition) break;
      if ((*condition != 0) != test.stays) return trips;
      std::vector<Known> next(arguments_.size());
      for (std::size_t i = 0; i < next.size(); ++i) {
        Value* value = arguments_[i] ? next_value(loop_, i, edges_) : nullptr;
        if (value) next[i] = value_of(value, 0);
      }
      arguments_ = std::move(next);
    }
    return std::nullopt;
  }

private:
  using Known = std::optional<std::uint64_t>;
  static constexpr unsigned max_depth = 5;

  Known value_of(Value* value, unsigned depth) const {
    value = value->resolved();
    if (value->is_constant()) return value->bits;
    const List<Value*>& arguments = loop_.regions[0]->arguments;
    for (std::size_t i = 0; !value->op && i < arguments.size(); ++i) {
      if (arguments[i] == value) return arguments_[i];
    }
    const Op* op = value->op;
    if (!op || depth == max_depth || !op->has(Each) || !can_evaluate(op->code, op->type_parameter().dtype()))
      return std::nullopt;
    ScalarOperands operands{};
    for (std::size_t i = 0; i < op->operands.size(); ++i) {
      const Known operand = value_of(op->operands[i], depth + 1);
      if (!operand) return std::nullopt;
      operands[i] = *operand;
    }
    return evaluate(op->code, op->type_parameter().dtype(), value->type.dtype(), operands);
  }

  const Op& loop_;
  const Edges& edges_;
  std::vector<Known> arguments_;
};

std::size_t trip_limit(const Op& loop) {
  std::size_t size = 0;
  bool indexes_array = false;
  walk(*loop.regions[0], [&](Op& op) {
    size += op.has(Each) ? (op.result()->type.width() + 3) / 4 : 1;
    indexes_array |= op.has(Access) && op.memory()->type.space() == Space::Local && !op.index()->is_constant();
  });
  if (static_cast<Unroll>(loop.attributes[0]) == Unroll::Full) return requested_size / size;
  return std::clamp<std::size_t>((indexes_array ? size_with_arrays : automatic_size) / size, 1, automatic_trips);
}

std::vector<Type> types_of(const List<Value*>& values) {
  std::vector<Type> types;
  types.reserve(values.size());
  for (const Value* value : values) types.push_back(value->type);
  return types;
}

/// An outer scope takes the loop's breaks, and a scope for each trip takes its `continue`s.
void unroll(Function& function, Op& loop, const LoopTest& test, std::size_t trips) {
  const Block& body = *loop.regions[0];
  Builder before(function, loop);
  Op& outer = before.create_loop({}, types_of(loop.results));
  Builder b = before.at_end(*outer.regions[0]);
  Cloner cloner;
  cloner.map(&loop, &outer);
  const auto start_trip = [&](const List<Value*>& values) {
    for (std::size_t i = 0; i < values.size(); ++i) cloner.map(body.arguments[i], values[i]);
  };

  start_trip(loop.operands);
  for (std::size_t i = 0; i < trips; ++i) {
    Op& trip = b.create_loop({}, types_of(body.arguments));
    Builder inside = b.at_end(*trip.regions[0]);
    for (const Op& op : body) cloner.clone(inside, op);
    walk(*trip.regions[0], [&](Op& op) {
      if (op.code != Opcode::Continue || op.target != &outer) return;
      op.code = Opcode::Break;
      op.target = &trip;
    });
    start_trip(trip.results);
  }
  for (const Op* op = body.first; op != test.branch; op = op->next) cloner.clone(b, *op);
  for (const Op& op : test.leaving_arm()) cloner.clone(b, op);
  loop.replace_with(outer.results);
}

bool has_shared_array(const Op& loop) {
  bool found = false;
  walk(*loop.regions[0],
       [&](Op& op) { found |= op.code == Opcode::Alloc && op.result()->type.space() == Space::Shared; });
  return found;
}

/// Returns whether it unrolled any. A loop around one that did waits for the next round, when its size is known.
bool unroll_in(Function& function, const Block& block, const Edges& edges) {
  bool changed = false;
  for (Op& op : block) {
    op.resolve_operands();
    bool inner_changed = false;
    for (const Block* region : op.regions) inner_changed |= unroll_in(function, *region, edges);
    changed |= inner_changed;
    if (inner_changed || edges.repeats(op).empty() || static_cast<Unroll>(op.attributes[0]) == Unroll::Never) continue;
    const std::optional<LoopTest> test = find_loop_test(op);
    const auto trips = test ? TripCounter(op, edges).count(*test, trip_limit(op)) : std::nullopt;
    // Each copy of a shared array would take memory of its own.
    if (!trips || has_shared_array(op)) continue;
    unroll(function, op, *test, *trips);
    changed = true;
  }
  return changed;
}

}  // namespace

bool unroll_loops(Function& function) { return unroll_in(function, function.body(), Edges(function)); }

}  // namespace cubist::passes
