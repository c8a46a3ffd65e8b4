// In `loop { if (done) { plane_sum(x); break; } }` the sum is in no cycle of the graph, so a compiler may run it once,
// after the loop, for the lanes of all trips together. A `continue` before the `break` puts it back in the cycle. That
// `continue` is taken if no lane is active, which is never, but no compiler knows so.
#include <algorithm>

#include "ir/expr.hpp"
#include "ir/walk.hpp"
#include "passes/analysis/edges.hpp"
#include "passes/analysis/uniformity.hpp"
#include "passes/passes.hpp"

namespace cubist::passes {
namespace {

using namespace ir;

struct Pin {
  Op* jump;
  Op* loop;
};

class Finder {
public:
  explicit Finder(const Function& function) : edges_(function) { visit(function.body()); }

  std::vector<Pin> pins;

private:
  /// Returns whether the block has a Convergent op, at any depth.
  bool visit(const Block& block) {
    const std::size_t first_inside = jumps_.size();
    bool is_convergent = false;
    for (Op& op : block) {
      is_convergent |= (op.effects() & Convergent) != 0;
      for (const Block* region : op.regions) is_convergent |= visit(*region);
      if ((op.effects() & Jumps) != 0) jumps_.push_back(&op);
    }
    if (!is_convergent || block.last->code == Opcode::Yield) return is_convergent;
    // A block that is never left by its end is left by the jumps inside it.
    if (block.last->code != Opcode::Unreachable) pin(*block.last, block);
    for (std::size_t i = first_inside; i < jumps_.size() && block.last->code == Opcode::Unreachable; ++i) {
      pin(*jumps_[i], block);
    }
    return true;
  }

  /// Notes each loop around `block` that the jump leaves.
  void pin(Op& jump, const Block& block) {
    if (jump.target && (!block.owner || jump.target->is_inside(*block.owner))) return;
    for (Op* outer = block.owner; outer; outer = outer->parent->owner) {
      if (outer == jump.target && jump.code == Opcode::Continue) return;
      if (!edges_.repeats(*outer).empty()) pins.push_back({&jump, outer});
      if (outer == jump.target) return;
    }
  }

  Edges edges_;
  std::vector<Op*> jumps_;
};

Value* no_lane_is_active(Builder& builder) {
  Value* words = builder.emit(Opcode::PlaneBallot, {builder.boolean(true)});
  Expr lanes(builder, builder.extract(words, 0));
  for (unsigned i = 1; 32 * i < builder.module().facts.plane_size; ++i) {
    lanes = lanes | Expr(builder, builder.extract(words, i));
  }
  return lanes == 0;
}

}  // namespace

bool pin_plane_ops(Function& function) {
  std::vector<Pin> pins = Finder(function).pins;
  if (pins.empty()) return false;
  const Uniformity uniformity(function);
  std::erase_if(pins, [&](Pin pin) { return uniformity.control(*pin.jump) != Uniform::No; });
  for (const auto [jump, loop] : pins) {
    Builder builder(function, *jump);
    Op& never = builder.create_if(no_lane_is_active(builder));
    builder.at_end(*never.regions[0]).jump(Opcode::Continue, *loop, loop->regions[0]->arguments);
    builder.at_end(*never.regions[1]).create(Opcode::Yield);
  }
  return !pins.empty();
}

}  // namespace cubist::passes
