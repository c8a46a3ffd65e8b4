// Plane ops as ballots and shuffles. After the step at distance d, each active lane holds the total (or its prefix) of
// its aligned run of 2d lanes, so the next step may read a run's total from its highest active lane.
#include "passes/expand/plane.hpp"

#include <optional>

#include "ir/expr.hpp"
#include "ir/walk.hpp"
#include "passes/analysis/uniformity.hpp"
#include "passes/expand/expand.hpp"
#include "support/fail.hpp"

namespace cubist::passes {

using namespace ir;

namespace {

struct Reduction {
  enum Form : std::uint8_t { Total, Inclusive, Exclusive };
  Opcode combine;
  Form form;
};

std::optional<Reduction> reduction_of(Opcode code) {
  switch (code) {
  case Opcode::PlaneSum: return Reduction{Opcode::Add, Reduction::Total};
  case Opcode::PlaneProd: return Reduction{Opcode::Mul, Reduction::Total};
  case Opcode::PlaneMin: return Reduction{Opcode::Min, Reduction::Total};
  case Opcode::PlaneMax: return Reduction{Opcode::Max, Reduction::Total};
  case Opcode::PlaneInclusiveSum: return Reduction{Opcode::Add, Reduction::Inclusive};
  case Opcode::PlaneInclusiveProd: return Reduction{Opcode::Mul, Reduction::Inclusive};
  case Opcode::PlaneExclusiveSum: return Reduction{Opcode::Add, Reduction::Exclusive};
  case Opcode::PlaneExclusiveProd: return Reduction{Opcode::Mul, Reduction::Exclusive};
  default: return std::nullopt;
  }
}

/// Emits code about the plane. A set of lanes is an integer with a bit for each.
class Plane {
public:
  explicit Plane(const Builder& builder) : builder_(builder), size_(builder.module().facts.plane_size) {
    if (size_ > 64) fail_at(builder.location, "plane ops need planes of at most 64 units, not {}", size_);
    builder_.flags = 0;
  }

  Expr wrap(Value* value) { return {builder_, value}; }
  Expr lane() { return wrap(builder_.emit(Opcode::LanePos)); }
  Expr active() { return ballot(builder_.boolean(true)); }

  Expr ballot(Value* condition) {
    Value* words = builder_.emit(Opcode::PlaneBallot, {condition});
    return wrap(builder_.reinterpret(builder_.extract(words, 0, size_ > 32 ? 2 : 1), set_type()));
  }

  /// The lanes below this one.
  Expr lower_lanes() { return (set(1) << lane().cast(set_type())) - 1; }

  Value* vote(Value* value, bool all) {
    std::vector<Value*> components;
    for (unsigned i = 0; i < value->type.width(); ++i) {
      const Expr component = wrap(builder_.extract(value, i));
      components.push_back(all ? ballot(!component) == 0 : ballot(component) != 0);
    }
    return builder_.concat(components);
  }

  Expr shuffle(Value* value, Expr source) { return wrap(builder_.emit(Opcode::PlaneShuffle, {value, source})); }

  Expr shuffle_by(Value* value, Value* count, bool up) {
    const Expr own = lane();
    const Expr distance = wrap(count);
    const Expr room = up ? own : (size_ - 1) - own;
    const Expr source = up ? own - distance : own + distance;
    return shuffle(value, select(distance <= room, source, own));
  }

  /// With every lane active.
  Expr reduce_whole(Reduction reduction, Value* value) {
    Expr x = wrap(value);
    if (reduction.form == Reduction::Total) {
      for (unsigned distance = 1; distance < size_; distance *= 2) {
        x = x.apply(reduction.combine, x.apply(Opcode::PlaneShuffleXor, count(distance)));
      }
      return x;
    }
    const Expr own = lane();
    for (unsigned distance = 1; distance < size_; distance *= 2) {
      const Expr combined = shuffle(x, (own & ~(distance - 1)) - 1).apply(reduction.combine, x);
      x = select((own & distance) != 0, combined, x);
    }
    if (reduction.form == Reduction::Inclusive) return x;
    const Expr previous = x.apply(Opcode::PlaneShuffleUp, count(1));
    return select(own != 0, previous, identity(reduction));
  }

  /// With any lanes active. It tests for a whole plane, which is usual and takes a third of the work.
  Value* reduce(Reduction reduction, Value* value) {
    const Expr lanes = active();
    Op& choice = builder_.create_if(lanes == set(~std::uint64_t{0} >> (64 - size_)), {value->type});
    Plane whole(builder_.at_end(*choice.regions[0]));
    whole.builder_.create(Opcode::Yield, {whole.reduce_whole(reduction, value)});
    Plane part(builder_.at_end(*choice.regions[1]));
    part.builder_.create(Opcode::Yield, {part.reduce_part(reduction, part.wrap(value), part.wrap(lanes))});
    return choice.result();
  }

private:
  DType set_type() const { return size_ > 32 ? DType::U64 : DType::U32; }
  Expr set(std::uint64_t bits) { return wrap(builder_.constant(set_type(), bits)); }
  Expr count(unsigned value) { return wrap(builder_.constant(DType::U32, value)); }
  static int identity(Reduction reduction) { return reduction.combine == Opcode::Mul ? 1 : 0; }

  Expr from_highest(Expr x, Expr lanes) {
    return shuffle(x, (lanes.type().scalar_bits() - 1) - lanes.apply(Opcode::LeadingZeros));
  }

  Expr reduce_part(Reduction reduction, Expr x, Expr lanes) {
    const Expr own = lane();
    // A scan takes only from lower lanes, so the lower run of each pair finds no partner.
    const Expr partners = reduction.form == Reduction::Total ? lanes : lanes & lower_lanes();
    for (unsigned distance = 1; distance < size_; distance *= 2) {
      const Expr other_start = ((own ^ distance) & ~(distance - 1)).cast(set_type());
      const Expr other_run = partners & (set((std::uint64_t{1} << distance) - 1) << other_start);
      const Expr combined = from_highest(x, other_run).apply(reduction.combine, x);
      x = select(other_run != 0, combined, x);
    }
    if (reduction.form != Reduction::Exclusive) return x;
    const Expr previous = from_highest(x, partners);
    return select(partners != 0, previous, identity(reduction));
  }

  Builder builder_;
  unsigned size_;
};

}  // namespace

Value* expand_plane_op(Builder& builder, const Op& op) {
  if ((op.info().effects & Convergent) == 0) return nullptr;
  Plane plane(builder);
  if (const auto reduction = reduction_of(op.code)) return plane.reduce(*reduction, op.operands[0]);
  switch (op.code) {
  case Opcode::PlaneAll: return plane.vote(op.operands[0], true);
  case Opcode::PlaneAny: return plane.vote(op.operands[0], false);
  case Opcode::PlaneElect: {
    const Expr active = plane.active();
    return (active & plane.lower_lanes()) == 0;
  }
  case Opcode::PlaneBroadcast:
    return plane.shuffle(op.operands[0], plane.wrap(builder.integer(DType::U32, op.attributes[0])));
  case Opcode::PlaneShuffleXor: return plane.shuffle(op.operands[0], plane.lane() ^ plane.wrap(op.operands[1]));
  case Opcode::PlaneShuffleUp: return plane.shuffle_by(op.operands[0], op.operands[1], true);
  case Opcode::PlaneShuffleDown: return plane.shuffle_by(op.operands[0], op.operands[1], false);
  default: return nullptr;
  }
}

bool expand_plane_reductions(Function& function, FunctionRef<bool(const Op&)> native) {
  const auto wanted = [&](const Op& op) { return reduction_of(op.code) && !native(op); };
  bool found = false;
  walk(function, [&](Op& op) { found = found || wanted(op); });
  if (!found) return false;

  const LaunchFacts& facts = function.module().facts;
  const bool whole_planes = facts.units.count() % facts.plane_size == 0;
  const Uniformity uniformity(function);
  return rewrite(function, [&](Builder& builder, Op& op) -> Value* {
    if (!wanted(op)) return nullptr;
    if (!whole_planes || uniformity.control(op) == Uniform::No) return expand_plane_op(builder, op);
    return Plane(builder).reduce_whole(*reduction_of(op.code), op.operands[0]);
  });
}

}  // namespace cubist::passes
