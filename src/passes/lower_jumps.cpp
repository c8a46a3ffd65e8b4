// A jump out of several loops becomes a `break` that raises a flag, and a test of that flag after each loop. The same
// lanes reach each op as before.
#include <algorithm>

#include "ir/evaluate.hpp"
#include "ir/expr.hpp"
#include "ir/walk.hpp"
#include "passes/analysis/loops.hpp"
#include "passes/passes.hpp"

namespace cubist::passes {
namespace {

using namespace ir;

bool may_exit(const Op& call) { return (call.effects() & Exits) != 0; }

void move_ops(const Block& from, Block& to) {
  for (Op& op : from) {
    op.erase();
    to.insert(nullptr, op);
  }
}

/// Replaces a `switch` with a binary search in `if`s.
class Search {
public:
  Search(Function& function, Op& op) {
    const Type tag = op.operands[0]->type;
    for (std::size_t i = 0; i < op.attributes.size(); ++i) {
      cases_.push_back({op.attributes[i] & low_mask(tag.scalar_bits()), op.regions[i]});
    }
    std::ranges::sort(cases_, [](const Case& a, const Case& b) { return a.label < b.label; });
    for (const Value* result : op.results) types_.push_back(result->type);

    Builder builder(function, op);
    tag_ = builder.cast(op.operands[0], tag.size() == 8 ? DType::U64 : DType::U32);
    if (tag.size() < 4) tag_ = Expr(builder, tag_) & low_mask(tag.scalar_bits());
    Op& branch = builder.create_if(has_case(builder), types_);
    fill(builder.at_end(*branch.regions[0]), cases_);
    move_ops(*op.regions.back(), *branch.regions[1]);
    op.replace_with(branch.results);
  }

private:
  struct Case {
    std::uint64_t label;
    const Block* block;
  };

  /// One test for each run of consecutive labels.
  Value* has_case(Builder& builder) const {
    const Expr tag(builder, tag_);
    Value* any = nullptr;
    for (std::size_t first = 0, last = 0; first < cases_.size(); first = ++last) {
      while (last + 1 < cases_.size() && cases_[last + 1].label == cases_[last].label + 1) ++last;
      const std::uint64_t low = cases_[first].label;
      const Expr in_run = first == last ? tag == low : (low == 0 ? tag : tag - low) <= last - first;
      any = any ? Expr(builder, any) | in_run : in_run;
    }
    return any ? any : builder.boolean(false);
  }

  void fill(Builder builder, std::span<const Case> cases) const {
    if (cases.size() == 1) return move_ops(*cases[0].block, builder.block());
    if (cases.empty()) return void(builder.create(Opcode::Unreachable));
    const std::size_t half = cases.size() / 2;
    Op& branch = builder.create_if(Expr(builder, tag_) < cases[half].label, types_);
    fill(builder.at_end(*branch.regions[0]), cases.first(half));
    fill(builder.at_end(*branch.regions[1]), cases.subspan(half));
    builder.create(Opcode::Yield, branch.results);
  }

  Value* tag_ = nullptr;
  std::vector<Case> cases_;
  std::vector<Type> types_;
};

/// In source, `break` would leave the switch instead of its loop. And a switch need not keep together the lanes that
/// reach its last block with different tags.
void lower_switches(Function& function) {
  std::vector<Op*> switches;
  walk(function, [&](Op& op) {
    if (op.code != Opcode::Switch) return;
    if (op.operands[0]->type.size() != 4 || (deep_effects(op) & (Jumps | Convergent)) != 0) switches.push_back(&op);
  });
  for (Op* op : switches) {
    op->resolve_operands();
    const Search search(function, *op);
  }
}

class Lowering {
public:
  explicit Lowering(Function& function) : function_(function) {}

  void visit(const Block& block) {
    for (Op& op : block) {
      op.resolve_operands();
      if (op.code == Opcode::Exit) op.code = Opcode::Return;
      if (op.code == Opcode::Unreachable) end_plainly(op);
      if (op.target) note(op);
      if (op.code == Opcode::Loop) loops_.push_back({&op, {}, {}});
      for (const Block* region : op.regions) visit(*region);
      if (op.code == Opcode::Loop) finish_loop();
    }
  }

private:
  /// The jumps out of a loop that have the same code and the same target.
  using Route = std::vector<Op*>;

  struct Frame {
    Op* loop;
    std::vector<Op*> breaks;
    std::vector<Route> routes;
  };

  /// Makes the op the terminator that leaves just its block.
  void end_plainly(Op& op) const {
    Op* owner = op.parent->owner;
    op.code = !owner ? Opcode::Return : owner->code == Opcode::Loop ? Opcode::Break : Opcode::Yield;
    if (op.code == Opcode::Break) op.target = owner;
    if (owner) return pad(op, *owner);
    for (const Type type : function_.result_types) op.operands.push_back(function_.constant(type, 0));
  }

  /// Gives zeros for the results of `receiver` that the terminator has no operand for yet.
  void pad(Op& terminator, const Op& receiver) const {
    while (terminator.operands.size() < receiver.results.size()) {
      terminator.operands.push_back(function_.constant(receiver.results[terminator.operands.size()]->type, 0));
    }
  }

  void note(Op& jump) {
    Frame& frame = loops_.back();
    if (jump.target == frame.loop) {
      if (jump.code == Opcode::Break) frame.breaks.push_back(&jump);
      return;
    }
    for (Route& route : frame.routes) {
      if (route[0]->code == jump.code && route[0]->target == jump.target) return route.push_back(&jump);
    }
    frame.routes.push_back({&jump});
  }

  void finish_loop() {
    Frame frame = std::move(loops_.back());
    loops_.pop_back();
    for (const Route& route : frame.routes) {
      note(reroute(*frame.loop, route));
      frame.breaks.insert(frame.breaks.end(), route.begin(), route.end());
    }
    for (Op* jump : frame.breaks) pad(*jump, *frame.loop);
  }

  /// Turns the jumps into breaks of `loop`, which gains results for a flag and for their operands. Returns the one jump
  /// after the loop that takes their place.
  Op& reroute(Op& loop, const Route& route) const {
    const Opcode code = route[0]->code;
    Op& target = *route[0]->target;
    std::vector<Value*> passed(route[0]->operands.begin(), route[0]->operands.end());
    std::vector<std::size_t> carried;
    for (std::size_t i = 0; i < passed.size(); ++i) {
      const auto agrees = [&](const Op* jump) { return jump->operands[i] == passed[i]; };
      if (!is_invariant(passed[i], loop) || !std::ranges::all_of(route, agrees)) carried.push_back(i);
    }

    Builder after(function_, *loop.next);
    after.location = route[0]->location;
    for (Op* jump : route) {
      const List<Value*> operands = jump->operands;
      jump->code = Opcode::Break;
      jump->target = &loop;
      jump->operands.clear();
      pad(*jump, loop);
      jump->operands.push_back(after.boolean(true));
      for (const std::size_t i : carried) jump->operands.push_back(operands[i]);
    }
    Op& test = after.create_if(function_.add_result(loop, DType::Bool));
    for (const std::size_t i : carried) passed[i] = function_.add_result(loop, passed[i]->type);
    after.at_end(*test.regions[1]).create(Opcode::Yield);
    return after.at_end(*test.regions[0]).jump(code, target, passed);
  }

  Function& function_;
  std::vector<Frame> loops_;
};

}  // namespace

void lower_jumps(Module& module) {
  inline_calls(module, may_exit);
  for (Function* function : module.functions) {
    lower_switches(*function);
    Lowering(*function).visit(function->body());
  }
  verify_after(module, "lower_jumps");
}

}  // namespace cubist::passes
