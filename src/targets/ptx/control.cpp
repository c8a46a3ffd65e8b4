// Structured control flow as labels and branches.
//
// The hardware does not say which lanes belong together, so plane ops get a mask that is carried by ballot: a branch
// divides it, and the end of the branch restores it. The lanes that stay must learn of those that jump away. So such a
// lane notes where it is going and stops at the end of each construct on its way, where all that entered take a vote.
#include <algorithm>

#include "ir/matrix.hpp"
#include "targets/ptx/divergence.hpp"
#include "targets/ptx/emitter.hpp"

namespace cubist::targets::ptx {

using namespace ir;

namespace {

/// An `if`, `switch` or `loop` that is being printed.
struct Scope {
  const Op* op;
  Label head;   ///< Of a loop: the start of a trip.
  Label latch;  ///< Of a loop: where lanes vote on who takes another trip.
  Label end;
  bool votes_at_latch;
  bool votes_at_end;
};

struct Case {
  std::uint64_t value;
  Label label;
};

class BodyPrinter {
public:
  BodyPrinter(Emitter& emitter, Registers results, Operand mask)
      : emitter_(emitter), out_(emitter.out), divergence_(emitter.function), results_(results), mask_(mask) {}

  void print() {
    if (divergence_.needs_masks()) going_ = out_.compute(Kind::B32, {"mov.b32"}, {nowhere});
    print_block(emitter_.function.body(), returned_);
    out_.place(returned_);
  }

private:
  // The values of `going_`.
  static constexpr Operand nowhere = immediate(0);
  static Operand destination(Opcode jump, const Op* loop) {
    return immediate(loop ? 2 * std::uint64_t{loop->id} + (jump == Opcode::Break ? 2 : 3) : 1);
  }

  /// `next` is the label that follows the block, so no branch to it is needed.
  void print_block(const Block& block, std::optional<Label> next) {
    for (const Op& op : block) {
      emitter_.locate(op.location);
      if (op.has(Terminator)) {
        print_terminator(op, next);
      } else {
        print_op(op);
      }
    }
  }

  Operand mask_at(const Op& op) const { return divergence_.is_partial(op) ? mask_ : all_lanes; }

  void print_op(const Op& op) {
    switch (op.code) {
    case Opcode::If:
    case Opcode::Switch:
    case Opcode::Loop: return print_construct(op);
    case Opcode::Cast: return print_cast(emitter_, op);
    case Opcode::Reinterpret:
    case Opcode::Splat:
    case Opcode::Concat:
    case Opcode::Extract:
    case Opcode::Insert: return print_regrouping(emitter_, op);
    case Opcode::UnitPos:
    case Opcode::CubePos:
    case Opcode::CubeCount:
    case Opcode::LanePos: return print_position(emitter_, op);
    case Opcode::Alloc:
    case Opcode::Misalignment:
    case Opcode::View: return print_pointer(emitter_, op);
    case Opcode::Fence: return print_fence(emitter_, op);
    // `bar` is cheaper, but promises that no lane of a plane is elsewhere.
    case Opcode::SyncCube: return out_.line("{}.sync 0", divergence_.is_cube_wide(op) ? "bar" : "barrier");
    case Opcode::Call: return print_call(emitter_, op, mask_at(op));
    case Opcode::InlinePtx: return print_inline_ptx(emitter_, op);
    default: break;
    }
    if (op.has(Access)) return print_access(emitter_, op);
    if (is_matrix_op(op.code)) return print_matrix_op(emitter_, op);
    if (is_async_op(op.code)) return print_async_op(emitter_, op);
    if (takes_mask(op)) return print_plane_op(emitter_, op, mask_at(op));
    if (!op.has(Each)) unexpected(op);
    print_arithmetic(emitter_, op);
  }

  void print_construct(const Op& op) {
    const bool among_masks = scopes_.empty() ? divergence_.needs_masks() : divergence_.is_tracked(*scopes_.back().op);
    const Scope scope{.op = &op,
                      .head = out_.new_label(),
                      .latch = out_.new_label(),
                      .end = out_.new_label(),
                      .votes_at_latch = op.code == Opcode::Loop && divergence_.is_tracked(op) && divergence_.splits(op),
                      .votes_at_end = among_masks && divergence_.leaks(op)};
    for (const Value* result : op.results) emitter_.define(result);
    const Operand entered = mask_ = mask_at(op);
    scopes_.push_back(scope);
    if (op.code == Opcode::If) {
      print_if(scope);
    } else if (op.code == Opcode::Switch) {
      print_switch(scope);
    } else {
      print_loop(scope);
    }
    scopes_.pop_back();
    out_.place(scope.end);
    mask_ = entered;
    if (!scope.votes_at_end) return;

    const Operand stays = is_going(nowhere);
    mask_ = ballot(out_, stays, entered);
    out_.when(stays, false);
    out_.branch(scopes_.empty()                 ? returned_
                : scopes_.back().votes_at_latch ? scopes_.back().latch
                                                : scopes_.back().end);
  }

  /// Takes those of `voters` for which `condition` holds out of `mask_`, and returns them.
  Operand divide_lanes(const Op& op, Operand condition, Operand voters) {
    if (!divergence_.is_tracked(op) || !divergence_.differs(*op.operands[0])) return mask_;
    const Operand taken = ballot(out_, condition, voters);
    mask_ = out_.compute(Kind::B32, {"xor.b32"}, {mask_, taken});
    return taken;
  }

  static bool does_nothing(const Block& block) {
    return block.first->code == Opcode::Yield && block.first->operands.empty();
  }

  void print_if(const Scope& scope) {
    const Op& op = *scope.op;
    const Operand condition = emitter_.typed(op.operands[0]);
    const Operand taken = divide_lanes(op, condition, mask_);
    const std::array masks{taken, mask_};
    // The arm that comes first is reached without a branch. A rare one comes second.
    const bool swapped = does_nothing(*op.regions[0]) || (op.attributes[0] != 0 && !does_nothing(*op.regions[1]));
    const unsigned first = swapped ? 1 : 0;
    const bool one_arm = does_nothing(*op.regions[1 - first]);
    const Label other = one_arm ? scope.end : out_.new_label();
    out_.when(condition, swapped);
    out_.branch(other);
    mask_ = masks[first];
    print_block(*op.regions[first], other);
    if (one_arm) return;
    out_.place(other);
    mask_ = masks[1 - first];
    print_block(*op.regions[1 - first], scope.end);
  }

  void print_switch(const Scope& scope) {
    const Op& op = *scope.op;
    const Type type = op.operands[0]->type;
    const std::uint64_t bits = ~std::uint64_t{0} >> (64 - type.scalar_bits());
    Operand tag = out_.in_register(emitter_.one(op.operands[0]));
    if (type.size() == 1) tag = out_.compute(tag.kind, {"and.b16"}, {tag, immediate(bits)});

    const Operand entered = mask_;
    std::vector<Case> cases;
    std::vector<Operand> masks;
    for (const std::int64_t value : op.attributes) {
      cases.push_back({static_cast<std::uint64_t>(value) & bits, out_.new_label()});
      masks.push_back(divergence_.is_tracked(op) ? divide_lanes(op, compare("eq", tag, cases.back().value), entered)
                                                 : mask_);
    }
    cases.push_back({0, out_.new_label()});
    masks.push_back(mask_);

    std::vector<Case> sorted(cases.begin(), cases.end() - 1);
    std::ranges::sort(sorted, [](const Case& a, const Case& b) { return a.value < b.value; });
    search(tag, sorted, cases.back().label);
    for (std::size_t i = 0; i < cases.size(); ++i) {
      out_.place(cases[i].label);
      mask_ = masks[i];
      print_block(*op.regions[i], i + 1 == cases.size() ? std::optional(scope.end) : std::nullopt);
    }
  }

  void search(Operand tag, std::span<const Case> cases, Label otherwise) {
    while (cases.size() > 3) {
      const std::size_t middle = cases.size() / 2;
      const Label upper = out_.new_label();
      out_.when(compare("ge", tag, cases[middle].value));
      out_.branch(upper);
      search(tag, cases.first(middle), otherwise);
      out_.place(upper);
      cases = cases.subspan(middle);
    }
    for (const Case& each : cases) {
      out_.when(compare("eq", tag, each.value));
      out_.branch(each.label);
    }
    out_.branch(otherwise);
  }

  void print_loop(const Scope& scope) {
    const Op& op = *scope.op;
    const Block& body = *op.regions[0];
    for (const Value* argument : body.arguments) emitter_.define(argument);
    assign(registers_of(body.arguments), op);
    if (scope.votes_at_latch) mask_ = out_.compute(Kind::B32, {"mov.b32"}, {mask_});
    const Operand on_this_trip = mask_;

    out_.place(scope.head);
    if (static_cast<Unroll>(op.attributes[0]) == Unroll::Never) out_.line(".pragma \"nounroll\"");
    print_block(body, scope.votes_at_latch ? scope.latch : scope.end);
    if (!scope.votes_at_latch) return;

    out_.place(scope.latch);
    const Operand again = is_going(destination(Opcode::Continue, &op));
    const Operand arrived =
        out_.compute(Kind::Predicate, {"or.pred"}, {again, is_going(destination(Opcode::Break, &op))});
    out_.move(on_this_trip, ballot(out_, again, on_this_trip));
    out_.when(arrived);
    out_.move(going_, nowhere);
    out_.when(again);
    out_.branch(scope.head);
  }

  void print_terminator(const Op& op, std::optional<Label> next) {
    if (op.code == Opcode::Exit || op.code == Opcode::Unreachable ||
        (op.code == Opcode::Return && emitter_.function.is_kernel())) {
      return out_.line("exit");
    }
    Label label = returned_;
    if (op.code == Opcode::Yield) {
      assign(registers_of(scopes_.back().op->results), op);
      label = scopes_.back().end;
    } else if (op.code == Opcode::Return) {
      assign(results_, op);
      label = first_stop(op);
    } else {
      assign(registers_of(op.code == Opcode::Break ? op.target->results : op.target->regions[0]->arguments), op);
      label = first_stop(op);
    }
    if (label != next) out_.branch(label);
  }

  /// The jump's own destination, or else the first vote on its way, for which it notes the destination.
  Label first_stop(const Op& jump) {
    const bool partial = divergence_.is_partial(jump);
    for (std::size_t depth = scopes_.size(); depth > 0; --depth) {
      const Scope& scope = scopes_[depth - 1];
      const bool is_target = scope.op == jump.target;
      if (partial && (scope.votes_at_latch || (scope.votes_at_end && !is_target))) {
        out_.move(going_, destination(jump.code, jump.target));
        return scope.votes_at_latch ? scope.latch : scope.end;
      }
      if (is_target) return jump.code == Opcode::Break ? scope.end : scope.head;
    }
    return returned_;
  }

  std::vector<Operand> registers_of(std::span<Value* const> values) {
    std::vector<Operand> all;
    for (const Value* value : values) {
      const Registers registers = emitter_.of(value);
      all.insert(all.end(), registers.begin(), registers.end());
    }
    return all;
  }

  /// Copies the op's operands, all at once: a loop may hand its arguments back in another order.
  void assign(Registers targets, const Op& op) {
    std::vector<Operand> sources = registers_of(op.operands);
    if (op.code == Opcode::Continue) {
      for (std::size_t i = 1; i < sources.size(); ++i) {
        const Registers written = targets.first(i);
        if (!std::ranges::contains(written, sources[i])) continue;
        sources[i] = out_.compute(sources[i].kind, {"mov", name(sources[i].kind)}, {sources[i]});
      }
    }
    for (std::size_t i = 0; i < sources.size(); ++i) out_.move(targets[i], sources[i]);
  }

  Operand compare(std::string_view relation, Operand tag, std::uint64_t value) {
    const std::string_view type = tag.kind == Kind::B16 ? "u16" : tag.kind == Kind::B32 ? "u32" : "u64";
    return out_.compute(Kind::Predicate, {"setp", relation, type}, {tag, immediate(value)});
  }
  Operand is_going(Operand where) { return compare("eq", going_, where.value); }

  Emitter& emitter_;
  Writer& out_;
  Divergence divergence_;
  Registers results_;
  Label returned_ = out_.new_label();
  std::vector<Scope> scopes_;
  /// The lanes that are here, wherever an op may need it.
  Operand mask_;
  /// Where this lane is jumping to.
  Operand going_;
};

}  // namespace

void print_body(Emitter& emitter, Registers results, Operand mask) { BodyPrinter(emitter, results, mask).print(); }

}  // namespace cubist::targets::ptx
