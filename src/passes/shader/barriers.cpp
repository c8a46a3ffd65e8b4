// The barriers, and the branches and loops around them, are the kernel's spine. The code between them is cut into
// numbered segments, which are laid out in order with the barriers between. Each unit holds the number of the segment
// that it runs next, and skips the others. A loop of the spine repeats while any unit of the cube wants it to.
#include <unordered_map>

#include "ir/expr.hpp"
#include "ir/walk.hpp"
#include "passes/analysis/edges.hpp"
#include "passes/analysis/uniformity.hpp"
#include "passes/passes.hpp"
#include "passes/shader/shader.hpp"

namespace cubist::passes {
namespace {

using namespace ir;
using Variables = std::vector<Value*>;

constexpr std::uint32_t ended = 0;
constexpr std::uint32_t entry = 1;

class Layout {
public:
  Layout(Function& kernel, std::span<const Op* const> barriers) : kernel_(kernel), edges_(kernel) {
    for (const Op* barrier : barriers) {
      for (const Op* op = barrier; op && spine_.try_emplace(op).second;) op = op->parent->owner;
    }
  }

  void run() {
    Block& body = kernel_.body();
    const Op* const original = body.first;
    body.first = body.last = nullptr;

    Builder out(kernel_);
    next_ = out.emit(Opcode::Variable, {number(entry)});
    if (std::ranges::any_of(spine_, [&](const auto& each) { return repeats(*each.first); })) {
      prepare_votes(out);
    }
    lay_out(out, original, entry);
    out.create(Opcode::Return);
  }

private:
  /// An op of the spine. Its blocks start with the segments from `first` on, and the segment `after` follows it.
  struct Joint {
    std::uint32_t first = 0;
    std::uint32_t after = 0;
    Variables arguments;
    Variables results;
  };

  Value* number(std::uint32_t value) const { return kernel_.constant(DType::U32, value); }
  bool repeats(const Op& op) const { return !edges_.repeats(op).empty(); }
  Expr is_next(Builder& out, std::uint32_t segment) const {
    return Expr(out, out.emit(Opcode::Get, {next_})) == segment;
  }

  Variables declare(Builder& out, std::span<Value* const> values) const {
    Variables variables;
    for (const Value* value : values) variables.push_back(out.emit(Opcode::Variable, {out.constant(value->type, 0)}));
    return variables;
  }

  void assign(Builder& out, const Variables& variables, std::span<Value* const> values) const {
    for (std::size_t i = 0; i < values.size(); ++i)
      out.emit(Opcode::Set, {variables[i], cloner_.lookup(out, values[i])});
  }

  /// Makes later copies take the values from their variables.
  void recall(Builder& out, const Variables& variables, std::span<Value* const> values) {
    for (std::size_t i = 0; i < values.size(); ++i) cloner_.map(values[i], out.emit(Opcode::Get, {variables[i]}));
  }

  /// The ops from `first` to the end of their block.
  void lay_out(Builder& out, const Op* first, std::uint32_t segment) {
    for (const Op* op = first; op; op = op->next) {
      const auto found = spine_.find(op);
      if (found == spine_.end()) continue;
      Joint& joint = found->second;
      joint.first = segment_count_;
      joint.after = joint.first + static_cast<std::uint32_t>(op->regions.size());
      segment_count_ = joint.after + 1;
      joint.results = declare(out, op->results);
      if (op->code == Opcode::Loop) joint.arguments = declare(out, op->regions[0]->arguments);

      add_segment(out, segment, first, op);
      add_joint(out, *op, joint);
      recall(out, joint.results, op->results);
      first = op->next;
      segment = joint.after;
    }
    add_segment(out, segment, first, nullptr);
  }

  void add_joint(Builder& out, const Op& op, const Joint& joint) {
    if (op.code == Opcode::SyncCube) {
      cloner_.clone(out, op);
    } else if (repeats(op)) {
      add_loop(out, op, joint);
    } else {
      for (std::uint32_t i = 0; i < op.regions.size(); ++i) add_block(out, *op.regions[i], joint, i);
    }
  }

  void add_block(Builder& out, const Block& block, const Joint& joint, std::uint32_t position) {
    recall(out, joint.arguments, block.arguments);
    lay_out(out, block.first, joint.first + position);
  }

  void add_loop(Builder& out, const Op& op, const Joint& joint) {
    Op& loop = out.create_loop();
    Builder trip = out.at_end(*loop.regions[0]);
    add_block(trip, *op.regions[0], joint, 0);
    const Op& test = trip.create_if(vote(trip, is_next(trip, joint.first)));
    trip.at_end(*test.regions[0]).create(Opcode::Yield);
    trip.at_end(*test.regions[1]).jump(Opcode::Break, loop);
    trip.jump(Opcode::Continue, loop);
  }

  /// The ops from `first` up to `joint`, or to the end of their block if that is null.
  void add_segment(Builder& out, std::uint32_t segment, const Op* first, const Op* joint) {
    const auto gives_memory = [](const Op& op) { return op.code == Opcode::Alloc || op.code == Opcode::View; };
    std::vector<Value*> defined;
    for (const Op* op = first; joint && op != joint; op = op->next) {
      if (!gives_memory(*op)) defined.insert(defined.end(), op->results.begin(), op->results.end());
    }
    for (const Op* op = first; op != joint; op = op->next) {
      if (gives_memory(*op)) cloner_.clone(out, *op);
    }
    const Variables variables = declare(out, defined);

    const Op& test = out.create_if(is_next(out, segment));
    Builder taken = out.at_end(*test.regions[0]);
    Op& scope = taken.create_loop();
    taken.create(Opcode::Yield);
    out.at_end(*test.regions[1]).create(Opcode::Yield);

    Builder inside = out.at_end(*scope.regions[0]);
    for (const Op* op = first; op != joint; op = op->next) {
      if (!gives_memory(*op)) cloner_.clone(inside, *op);
    }
    if (joint) {
      assign(inside, variables, defined);
      enter(inside, *joint);
      inside.jump(Opcode::Break, scope);
    }
    walk(*scope.regions[0], [&](Op& op) { redirect(op, scope, first->parent->owner); });
    recall(out, variables, defined);
  }

  void enter(Builder& inside, const Op& op) const {
    const Joint& joint = spine_.at(&op);
    Expr segment(inside, number(op.regions.empty() ? joint.after : joint.after - 1));
    if (op.code == Opcode::Loop) {
      assign(inside, joint.arguments, op.operands);
    } else if (!op.regions.empty()) {
      const Expr tag(inside, cloner_.lookup(inside, op.operands[0]));
      for (std::uint32_t i = 0; i + 1 < op.regions.size(); ++i) {
        segment = select(op.code == Opcode::If ? tag : tag == op.attributes[i], joint.first + i, segment);
      }
    }
    inside.emit(Opcode::Set, {next_, segment.value()});
  }

  /// A terminator that leaves the segment, whose block belongs to `owner`, now only says where the unit goes on.
  void redirect(Op& op, Op& scope, const Op* owner) const {
    const bool ends_unit = op.code == Opcode::Return || op.code == Opcode::Exit;
    const auto found = spine_.find(op.code == Opcode::Yield && op.parent->owner == &scope ? owner : op.target);
    if (!ends_unit && found == spine_.end()) return;
    Builder before(kernel_, op);
    std::uint32_t segment = ended;
    if (!ends_unit) {
      const Joint& joint = found->second;
      const bool continues = op.code == Opcode::Continue;
      assign(before, continues ? joint.arguments : joint.results, op.operands);
      segment = continues ? joint.first : joint.after;
    }
    before.emit(Opcode::Set, {next_, number(segment)});
    before.jump(Opcode::Break, scope);
    op.erase();
  }

  void prepare_votes(Builder& out) {
    ballots_ = out.emit_as(Type::pointer(Type::array(DType::U32, 2), Space::Shared), Opcode::Alloc);
    votes_ = out.emit(Opcode::Variable, {number(0)});
    const Expr is_first = Expr(out, out.emit(Opcode::UnitPos, {}, {static_cast<std::int64_t>(Axis::Linear)})) == 0;
    for (const unsigned box : {0, 1}) out.emit(Opcode::Store, {ballots_, number(box), is_first.value(), number(0)});
    out.create(Opcode::SyncCube);
  }

  /// Whether `wish` holds in any unit. Those for it write the vote's number. Votes take turns between two words, so
  /// that the next one's barrier is all that it takes to keep a word until everyone has read it.
  Value* vote(Builder& out, Value* wish) const {
    const Expr round = Expr(out, out.emit(Opcode::Get, {votes_})) + 1;
    out.emit(Opcode::Set, {votes_, round.value()});
    Value* box = round & 1;
    out.emit(Opcode::AtomicStore, {ballots_, box, wish, round.value()}, {0, 0, static_cast<std::int64_t>(Scope::Cube)});
    out.create(Opcode::SyncCube);
    return Expr(out, out.emit_as(DType::U32, Opcode::Load, {ballots_, box, out.boolean(true)})) == round;
  }

  Function& kernel_;
  const Edges edges_;
  std::unordered_map<const Op*, Joint> spine_;
  Cloner cloner_;
  std::uint32_t segment_count_ = entry + 1;
  Value* next_ = nullptr;
  Value* ballots_ = nullptr;
  Value* votes_ = nullptr;
};

}  // namespace

bool keep_units_for_barriers(Module& module) {
  Function& kernel = module.kernel();
  std::vector<const Op*> barriers;
  walk(kernel, [&](const Op& op) {
    if (op.code == Opcode::SyncCube) barriers.push_back(&op);
  });
  if (barriers.empty()) return false;
  const Uniformity uniformity(kernel);
  const auto all_reach = [&](const Op* barrier) { return uniformity.control(*barrier) == Uniform::Cube; };
  if (std::ranges::all_of(barriers, all_reach)) return false;

  Layout(kernel, barriers).run();
  verify_after(module, "keep_units_for_barriers");
  run(module, "promote_variables", promote_variables);
  return true;
}

}  // namespace cubist::passes
