#include "targets/llvm/unit_loops.hpp"

#include <algorithm>

#include "ir/expr.hpp"
#include "ir/walk.hpp"
#include "passes/analysis/loops.hpp"
#include "passes/analysis/ranges.hpp"
#include "passes/analysis/uniformity.hpp"

namespace cubist::targets::llvm {
namespace {

using ir::Opcode;

struct CountedLoop {
  ir::Op* loop;
  ir::Op* test;
  std::size_t position;  ///< Of the counter among the loop's arguments.
  ir::Value* end;
  ir::Op* update;

  ir::Value* counter() const { return loop->regions[0]->arguments[position]; }
  ir::Value* step() const { return update->operands[update->operands[0] == counter() ? 1 : 0]; }
};

/// Whether the test is the only way out, and nothing that it gives depends on the counter or has effects.
bool leaves_only_at_test(const ir::Op& loop, const ir::Op& test, const ir::Value* counter) {
  const ir::Block& body = *loop.regions[0];
  const ir::Op& leave = *test.regions[1]->first;
  if (!test.results.empty() || test.regions[0]->first->code != Opcode::Yield) return false;
  if (leave.code != Opcode::Break || leave.target != &loop) return false;
  if (body.last->code != Opcode::Continue || body.last->target != &loop) return false;
  const auto is_kept = [&](ir::Value* value) {
    return value != counter && (value->block == &body || passes::is_invariant(value, loop));
  };
  unsigned forbidden = ~0U;
  for (const ir::Op* op = body.first; op != body.last; op = op->next) {
    if (op == &test) {
      forbidden = ir::Jumps | ir::Exits;
    } else if ((deep_effects(*op) & forbidden) != 0) {
      return false;
    }
  }
  return std::ranges::all_of(leave.operands, is_kept);
}

std::optional<CountedLoop> match(ir::Op& loop) {
  const std::optional<passes::LoopTest> test = passes::find_loop_test(loop);
  const ir::Op* less = test && test->stays ? test->condition()->from(Opcode::Less) : nullptr;
  const ir::Block& body = *loop.regions[0];
  if (!less || less->operands[0]->block != &body || !less->operands[0]->type.is(ir::Unsigned)) return {};
  ir::Value* counter = less->operands[0];
  if (!leaves_only_at_test(loop, *test->branch, counter)) return {};
  const auto position = static_cast<std::size_t>(std::ranges::find(body.arguments, counter) - body.arguments.begin());
  ir::Op* update = body.last->operands[position]->op;
  if (!update || (update->code != Opcode::Add && update->code != Opcode::SaturatingAdd)) return {};
  if (update->operands[0] != counter && update->operands[1] != counter) return {};
  const CountedLoop found{&loop, test->branch, position, less->operands[1], update};
  if (!passes::is_invariant(found.end, loop) || !passes::is_invariant(found.step(), loop)) return {};
  return found;
}

class Rewriter {
public:
  explicit Rewriter(ir::Function& function) : function_(function), ranges_(function), uniformity_(function) {}

  /// The op that adds the unit's position to the loop's start, if the loop can be made uniform.
  const ir::Op* find_position(const CountedLoop& counted) const;
  bool streams(const ir::Op& loop) const;
  void rewrite(const CountedLoop& counted, const ir::Op& position, bool adds_barrier);

private:
  bool is_uniform(const ir::Value* value) const { return uniformity_.of(*value) == passes::Uniform::Cube; }
  const ir::Op* position_in(const ir::Value& start) const;
  ir::Value* without_position(ir::Builder& builder, ir::Value* start) const;

  ir::Function& function_;
  const passes::Ranges ranges_;
  const passes::Uniformity uniformity_;
};

const ir::Op* Rewriter::position_in(const ir::Value& start) const {
  const ir::Op* op = start.op;
  if (!op) return nullptr;
  const Dim3& units = function_.module().facts.units;
  if (op->code == Opcode::UnitPos) return op;
  if (op->code == Opcode::AbsolutePos) {
    return static_cast<ir::Axis>(op->attributes[0]) != ir::Axis::Linear || units.x == units.count() ? op : nullptr;
  }
  if (op->code == Opcode::Cast && op->operands[0]->from(Opcode::UnitPos) && start.type.size() >= 4)
    return op->operands[0]->op;
  if (op->code != Opcode::Add || !ranges_.never_wraps(*op)) return nullptr;
  const unsigned varying = is_uniform(op->operands[0]) ? 1 : 0;
  // Sums are short, and a bound keeps the recursion so.
  const ir::Op* inner = op->operands[varying]->from(Opcode::Add);
  if (inner && (inner->operands[0]->from(Opcode::Add) || inner->operands[1]->from(Opcode::Add))) return nullptr;
  return is_uniform(op->operands[1 - varying]) ? position_in(*op->operands[varying]) : nullptr;
}

const ir::Op* Rewriter::find_position(const CountedLoop& counted) const {
  const ir::Value* start = counted.loop->operands[counted.position];
  if (is_uniform(start) || !is_uniform(counted.end) || !is_uniform(counted.step())) return nullptr;
  if (counted.update->code == Opcode::Add && !ranges_.never_wraps(*counted.update)) return nullptr;
  return position_in(*start);
}

bool Rewriter::streams(const ir::Op& loop) const {
  bool reaches_global = false;
  bool is_innermost = true;
  walk(*loop.regions[0], [&](const ir::Op& op) {
    reaches_global |= op.has(ir::Access) && op.memory()->type.space() == ir::Space::Global;
    is_innermost &= op.code != Opcode::Continue || op.target == &loop;
  });
  return function_.is_kernel() && reaches_global && is_innermost &&
         uniformity_.live_control(loop) == passes::Uniform::Cube;
}

ir::Value* Rewriter::without_position(ir::Builder& builder, ir::Value* start) const {
  const ir::Op& op = *start->op;
  if (op.code == Opcode::AbsolutePos) {
    const auto axis = static_cast<unsigned>(op.attributes[0]) % 3;
    const ir::Expr cube(builder, builder.emit_as(start->type, Opcode::CubePos, {}, op.attributes));
    return cube * function_.module().facts.units[axis];
  }
  if (op.code != Opcode::Add) return builder.integer(start->type, 0);
  const unsigned varying = is_uniform(op.operands[0]) ? 1 : 0;
  return builder.emit(Opcode::Add, {without_position(builder, op.operands[varying]), op.operands[1 - varying]});
}

void Rewriter::rewrite(const CountedLoop& counted, const ir::Op& position, bool adds_barrier) {
  ir::Op& loop = *counted.loop;
  ir::Block& body = *loop.regions[0];
  ir::Op& repeat = *body.last;
  ir::Value* const counter = counted.counter();
  ir::Value* const step = counted.step();
  ir::Builder before(function_, loop);
  loop.operands[counted.position] = without_position(before, loop.operands[counted.position]);
  ir::Value* unit = before.cast(before.emit(Opcode::UnitPos, {}, position.attributes), counter->type.dtype());

  ir::Value* base = function_.add_argument(body, counter->type);
  body.arguments.pop_back();
  body.arguments[counted.position] = base;
  ir::Builder top(function_, *body.first);
  counter->replacement = top.emit(Opcode::Add, {base, unit});
  counted.test->operands[0] = top.emit(Opcode::Less, {base, counted.end});

  // The counter stays out of the branch, which would make it vary.
  std::vector<ir::Value*> next(repeat.operands.begin(), repeat.operands.end());
  std::vector<ir::Value*> kept(body.arguments.begin(), body.arguments.end());
  next.erase(next.begin() + static_cast<std::ptrdiff_t>(counted.position));
  kept.erase(kept.begin() + static_cast<std::ptrdiff_t>(counted.position));
  std::vector<ir::Type> types;
  types.reserve(kept.size());
  for (const ir::Value* value : kept) types.push_back(value->type);

  ir::Builder bottom(function_, repeat);
  ir::Op* const last = repeat.previous;
  ir::Op& branch =
      bottom.create_if(bottom.emit(Opcode::Less, {unit, bottom.emit(Opcode::Sub, {counted.end, base})}), types);
  for (bool done = last == counted.test; !done;) {
    ir::Op& moved = *counted.test->next;
    done = &moved == last;
    moved.erase();
    branch.regions[0]->insert(nullptr, moved);
  }
  bottom.at_end(*branch.regions[0]).create(Opcode::Yield, next);
  bottom.at_end(*branch.regions[1]).create(Opcode::Yield, kept);
  repeat.operands.assign(branch.results.begin(), branch.results.end());
  repeat.operands.insert(repeat.operands.begin() + static_cast<std::ptrdiff_t>(counted.position),
                         bottom.emit(Opcode::SaturatingAdd, {base, step}));
  if (adds_barrier) bottom.create(Opcode::SyncCube);
}

}  // namespace

bool even_out_unit_loops(ir::Function& function) {
  std::vector<ir::Op*> loops;
  walk(function, [&](ir::Op& op) {
    if (op.code == Opcode::Loop) loops.push_back(&op);
  });
  std::vector<CountedLoop> counted;
  for (ir::Op* loop : loops) {
    const std::optional<CountedLoop> found = match(*loop);
    if (found && !loop->operands[found->position]->is_constant()) counted.push_back(*found);
  }
  if (counted.empty()) return false;

  // The analyses describe the function as it was, so all is decided before anything changes.
  Rewriter rewriter(function);
  std::vector<std::pair<const ir::Op*, bool>> plans;
  plans.reserve(counted.size());
  for (const CountedLoop& each : counted)
    plans.emplace_back(rewriter.find_position(each), rewriter.streams(*each.loop));
  bool changed = false;
  for (std::size_t i = 0; i < counted.size(); ++i) {
    if (!plans[i].first) continue;
    rewriter.rewrite(counted[i], *plans[i].first, plans[i].second);
    changed = true;
  }
  return changed;
}

}  // namespace cubist::targets::llvm
