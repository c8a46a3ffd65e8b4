#include "passes/expand/matrix.hpp"

#include "ir/expr.hpp"
#include "ir/matrix.hpp"
#include "ir/walk.hpp"
#include "passes/analysis/uniformity.hpp"
#include "passes/passes.hpp"
#include "support/fail.hpp"

namespace cubist::passes {
namespace {

using namespace ir;

/// The plane, as the 32 lanes that fragments are laid out for.
class Lanes {
public:
  explicit Lanes(Builder& builder)
      : b_(builder),
        size_(std::min(builder.module().facts.plane_size, fragment_lanes)),
        lane_(Expr(builder, builder.emit(Opcode::LanePos)) % fragment_lanes) {}

  unsigned shares() const { return fragment_lanes / size_; }
  /// The lane that one of this lane's shares stands for.
  Expr lane(unsigned share) const { return lane_ + share * size_; }
  Expr in_quad() const { return lane_ % 4; }

  Value* share_of(Value* value, unsigned share) const {
    const unsigned width = value->type.width() / shares();
    return b_.extract(value, share * width, width);
  }
  /// A share of another lane.
  Value* fetch(Value* value, unsigned share, Expr lane) const {
    return b_.emit(Opcode::PlaneShuffle, {share_of(value, share), lane});
  }
  /// The share that stands for any of the 32 lanes.
  Value* fetch(Value* value, Expr lane) const {
    Value* found = fetch(value, 0, lane);
    for (unsigned share = 1; share < shares(); ++share) {
      const Expr wanted = lane / size_ == share;
      found = b_.emit(Opcode::Select, {wanted, fetch(value, share, lane), found});
    }
    return found;
  }
  unsigned size() const { return size_; }

private:
  Builder& b_;
  unsigned size_;
  Expr lane_;
};

/// Works out what another lane has, by repeating its arithmetic. That is mostly the same for each trip of a loop and
/// for neighbouring blocks, and so can be hoisted and merged, which a shuffle cannot.
class OtherLane {
public:
  /// `uniformity` knows the first `known` values.
  OtherLane(Builder& builder, const Uniformity& uniformity, std::uint32_t known, Value* lane)
      : b_(builder), uniformity_(uniformity), known_(known), lane_(lane) {}

  Value* of(Value* value, unsigned depth = 0) {
    value = value->resolved();
    if (value->is_constant() || (value->id < known_ && uniformity_.of(*value) != Uniform::No)) return value;
    if (value->from(Opcode::LanePos)) return lane_;
    if (const auto found = done_.find(value); found != done_.end()) return found->second;
    const Op* op = value->op;
    if (!op || !op->has(Each) || op->effects() != Pure || depth == max_depth) {
      return done_[value] = b_.emit(Opcode::PlaneShuffle, {value, lane_});
    }
    std::vector<Value*> operands;
    operands.reserve(op->operands.size());
    for (Value* operand : op->operands) operands.push_back(of(operand, depth + 1));
    return done_[value] = b_.emit_as(value->type, op->code, operands);
  }

private:
  static constexpr unsigned max_depth = 24;

  Builder& b_;
  const Uniformity& uniformity_;
  std::uint32_t known_;
  Value* lane_;
  std::unordered_map<const Value*, Value*> done_;
};

Value* widened(Builder& b, Value* value, DType to) {
  if (value->type.dtype() != DType::E2M1x2) return b.cast(value, to);
  return b.emit_as(Type::vector(to, 2 * value->type.width()), Opcode::Cast, {value});
}

/// Multiplies each element of a widened fragment by the scale of its block.
Value* scaled(Builder& b, Value* values, Value* given, FragmentLayout layout) {
  const Lanes lanes(b);
  Value* scales = b.cast(given, DType::F32);
  if (given->type.dtype() == DType::E4M3) scales = b.emit(Opcode::Abs, {scales});
  const unsigned blocks = scales->type.width() / lanes.shares();
  const bool is_a = layout.role == MatrixRole::A;
  std::vector<Value*> factors;
  for (unsigned share = 0; share < lanes.shares(); ++share) {
    for (unsigned i = 0; i < layout.size(); i += layout.run) {
      const Cell cell = layout.cell(0, i);
      Value* row = lanes.fetch(scales, share, lanes.lane(0) - lanes.in_quad() + (is_a ? cell.row / 8 : 0));
      const Expr block = (lanes.in_quad() * layout.run + (is_a ? cell.column : cell.row)) / (8 * layout.run / blocks);
      factors.push_back(b.splat(b.emit(Opcode::ExtractDynamic, {row, block}), layout.run));
    }
  }
  return b.emit(Opcode::Mul, {values, b.concat(factors)});
}

/// Adds the terms whose factors are held by lane `part` of each quad.
Value* add_terms(Builder& b, Value* a, Value* other, Value* sum, Expr part, unsigned run) {
  const Lanes lanes(b);
  Value* rows = b.emit(Opcode::PlaneShuffle, {a, lanes.lane(0) - lanes.in_quad() + part});
  std::array<Value*, 2> columns{};
  for (unsigned i = 0; i < 2; ++i) columns[i] = lanes.fetch(other, lanes.in_quad() * 8 + 4 * i + part);
  for (unsigned k = 0; k < 2 * run; ++k) {
    std::vector<Value*> left;
    std::vector<Value*> right;
    for (unsigned i = 0; i < sum->type.width(); ++i) {
      left.push_back(b.extract(rows, (i / 4 * 4 + k / run * 2 + i / 2 % 2) * run + k % run));
      right.push_back(b.extract(columns[i % 2], k));
    }
    const Expr x(b, b.concat(left));
    const Expr y(b, b.concat(right));
    sum = sum->type.is_float() ? fma(x, y, Expr(b, sum)) : x * y + Expr(b, sum);
  }
  return sum;
}

Value* expand_mma(Builder& b, const Op& op) {
  const DType result = op.result()->type.dtype();
  const DType wide = result == DType::F16 ? DType::F32 : result;
  std::array<Value*, 2> factors{};
  unsigned run = 0;
  for (unsigned i = 0; i < 2; ++i) {
    const Type given = op.operands[i]->type;
    FragmentLayout layout(i == 0 ? MatrixRole::A : MatrixRole::B, given.dtype());
    run = layout.run *= given.packing_factor();
    factors[i] = widened(b, op.operands[i], wide);
    if (op.code == Opcode::MmaScaled) factors[i] = scaled(b, factors[i], op.operands[3 + i], layout);
  }
  Value* first = b.cast(op.operands[2], wide);
  Op& loop = b.create_loop({b.constant(DType::U32, 0), first}, {first->type});
  Builder trip = b.at_end(*loop.regions[0]);
  const Expr part(trip, loop.regions[0]->arguments[0]);
  Value* sum = add_terms(trip, factors[0], factors[1], loop.regions[0]->arguments[1], part, run);
  const Op& test = trip.create_if(part < 3);
  trip.at_end(*test.regions[0]).create(Opcode::Yield);
  trip.at_end(*test.regions[1]).jump(Opcode::Break, loop, {sum});
  trip.jump(Opcode::Continue, loop, {part + 1, sum});
  return b.cast(loop.result(), result);
}

Value* expand_blocks(Builder& b, const Op& op, FunctionRef<Value*(Value* value, Value* lane)> in_lane) {
  const Lanes lanes(b);
  const bool loads = op.code == Opcode::LoadMatrix;
  const bool transposed = op.attributes[0] != 0;
  Value* memory = op.operands[0];
  const Type whole = loads ? op.result()->type : op.operands[2]->type;
  const unsigned run = 4 / static_cast<unsigned>(whole.scalar().size());
  const Type piece = whole.with_width(transposed ? 1 : run);
  const unsigned per_share = whole.width() / lanes.shares();
  const Type array = memory->type.inner();
  std::vector<Value*> pieces;
  for (unsigned i = 0; i < whole.width(); i += piece.width()) {
    const Expr quad = lanes.lane(i / per_share) / 4;
    const Expr along = lanes.in_quad() * run + i % run;
    // The eight lanes that give a block's rows are all in one share.
    const unsigned first = i % per_share / run * 8;
    const Op* parts = op.operands[1]->from(Opcode::Concat);
    const unsigned share = first / lanes.size();
    Value* given = parts && parts->operands.size() == lanes.shares() ? parts->operands[share]
                                                                     : lanes.share_of(op.operands[1], share);
    const Expr row(b, in_lane(given, (transposed ? along : quad) + first % lanes.size()));
    const Expr index = row + (transposed ? quad : along);
    Value* inside = array.length() < run ? b.boolean(!array.is_sized()) : index <= array.length() - piece.width();
    if (loads) {
      pieces.push_back(b.emit_as(piece, Opcode::Load, {memory, index, inside}));
    } else {
      b.emit(Opcode::Store, {memory, index, inside, b.extract(op.operands[2], i, piece.width())});
    }
  }
  return loads ? b.concat(pieces) : memory;
}

}  // namespace

void expand_matrix_ops(Module& module, std::string_view target, FunctionRef<bool(const Op&)> native) {
  bool changed = false;
  for (Function* function : module.functions) {
    const auto expands_any = [&] {
      bool found = false;
      walk(*function, [&](const Op& op) { found |= is_matrix_op(op.code) && !native(op); });
      return found;
    };
    const std::uint32_t known = function->value_count();
    const auto uniformity = expands_any() ? std::optional<Uniformity>(*function) : std::nullopt;
    changed |= rewrite(*function, [&](Builder& b, Op& op) -> Value* {
      if ((!is_matrix_op(op.code) && !is_async_op(op.code)) || native(op)) return nullptr;
      if (is_async_op(op.code)) fail_at(op.location, "{} cannot run {}", target, op.info().name);
      if (op.code == Opcode::Mma || op.code == Opcode::MmaScaled) return expand_mma(b, op);
      return expand_blocks(b, op,
                           [&](Value* value, Value* lane) { return OtherLane(b, *uniformity, known, lane).of(value); });
    });
  }
  if (!changed) return;
  verify_after(module, "expand_matrix_ops");
  define(module);
}

void expand_matrix_ops(Module& module, std::string_view target) {
  expand_matrix_ops(module, target, [](const Op&) { return false; });
}

}  // namespace cubist::passes
