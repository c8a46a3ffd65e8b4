#include "targets/ptx/lower.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "ir/evaluate.hpp"
#include "ir/expr.hpp"
#include "ir/walk.hpp"
#include "passes/exact/exact.hpp"
#include "passes/vectors/pieces.hpp"
#include "targets/ptx/features.hpp"

namespace cubist::targets::ptx {

using namespace ir;

namespace {

constexpr double moderate = passes::moderate_magnitude;

/// Rounding a quotient to f64 and then to f32 is as good as rounding it once.
Expr divide_any(Expr narrow, double divisor) {
  const Expr x = narrow.cast(DType::F64);
  const Expr guess = x * (1 / divisor);
  const Expr remainder = fma(guess, -divisor, x);
  // A zero must keep its sign, and an infinity leaves a remainder of NaN.
  const Expr corrected = fma(remainder, 1 / divisor, guess);
  return select(abs(remainder) > 0.0, corrected, guess).cast(narrow.type().dtype());
}

Value* divide(Builder& builder, Value* dividend, float divisor) {
  Value* extreme = nullptr;
  for (unsigned i = 0; i < dividend->type.width(); ++i) {
    const Expr size = abs(Expr(builder, passes::slice(builder, dividend, {i, 1})));
    const Expr small = size < 1 / moderate;
    const Expr outside = small | (size > moderate);
    extreme = extreme ? (Expr(builder, extreme) | outside) : outside;
  }
  Op& branch = builder.create_if(extreme, {dividend->type});
  branch.attributes[0] = 1;
  Builder rare = builder.at_end(*branch.regions[0]);
  rare.create(Opcode::Yield, {divide_any({rare, dividend}, divisor)});
  Builder usual = builder.at_end(*branch.regions[1]);
  usual.create(Opcode::Yield, {passes::divide_by_constant({usual, dividend}, divisor)});
  return branch.result();
}

bool is_one(const Value* value) { return value->is_constant() && decode_float(value->type.dtype(), value->bits) == 1; }

/// Whether the value is the `max` of something and a constant that is not NaN.
bool is_never_nan(const Value* value) {
  const Op* max = value->from(Opcode::Max);
  return max && max->operands[1]->is_constant() &&
         !std::isnan(decode_float(value->type.dtype(), max->operands[1]->bits));
}

Value* hide_one(Builder& builder, const Op& op) {
  const bool one_is_first = is_one(op.operands[0]);
  Value* one = op.operands[one_is_first ? 0 : 1];
  Value* x = op.operands[one_is_first ? 1 : 0];
  if (!is_one(one) || is_never_nan(x)) return nullptr;
  Value* below = builder.constant(one->type, one->bits - 1);
  Value* above = builder.constant(one->type, one->bits + 1);
  if (op.code == Opcode::Min)
    return builder.emit(Opcode::Select, {builder.emit(Opcode::LessEqual, {x, below}), x, one});
  if (op.code == Opcode::Less)
    return builder.emit(Opcode::LessEqual, {one_is_first ? above : x, one_is_first ? x : below});
  return builder.emit(Opcode::Less, {one_is_first ? below : x, one_is_first ? x : above});
}

}  // namespace

void lower_division_by_constants(Function& function) {
  rewrite(function, [](Builder& builder, Op& op) -> Value* {
    if (op.code != Opcode::Div || !is_f32(op.result()->type) || !op.operands[1]->is_constant()) return nullptr;
    const double divisor = decode_float(DType::F32, op.operands[1]->bits);
    const bool is_moderate = std::abs(divisor) >= 1 / moderate && std::abs(divisor) <= moderate;
    if (!is_moderate || (op.flags & Approximate) != 0) return nullptr;
    builder.flags = 0;
    return divide(builder, op.operands[0], static_cast<float>(divisor));
  });
}

void hide_bounds_of_one(Function& function) {
  rewrite(function, [](Builder& builder, Op& op) -> Value* {
    if (op.code != Opcode::Min && op.code != Opcode::Less && op.code != Opcode::LessEqual) return nullptr;
    // Pairs and bf16 have no such saturation.
    const Type type = op.operands[0]->type;
    if (!type.is_float() || type.is_vector() || type == DType::BF16 || (op.flags & NoNan) != 0) return nullptr;
    return hide_one(builder, op);
  });
}

void join_half_products(Function& function) {
  using Factors = std::tuple<const Block*, Value*, Value*>;
  const auto factors_of = [](const Op& op) {
    const auto [first, second] = std::minmax({op.operands[0], op.operands[1]}, std::less());
    return Factors(op.parent, first, second);
  };
  std::map<Factors, Op*> upper_halves;
  walk(function, [&](Op& op) {
    if (op.code == Opcode::MulHi && op.result()->type.scalar_bits() == 32) upper_halves.emplace(factors_of(op), &op);
  });
  if (upper_halves.empty()) return;

  // Each op of a pair gets the pair's upper half, and the first of them to be rewritten makes their product.
  std::map<const Op*, const Op*> pairs;
  walk(function, [&](Op& op) {
    const auto upper = op.code == Opcode::Mul ? upper_halves.find(factors_of(op)) : upper_halves.end();
    if (upper != upper_halves.end()) pairs[&op] = pairs[upper->second] = upper->second;
  });
  std::map<const Op*, Value*> products;
  rewrite(function, [&](Builder& builder, Op& op) -> Value* {
    if (!pairs.contains(&op)) return nullptr;
    const Type type = op.result()->type;
    const DType wide = type.is_signed() ? DType::I64 : DType::U64;
    Value*& product = products[pairs[&op]];
    if (!product) {
      const Expr first = Expr(builder, op.operands[0]).cast(wide);
      product = first * Expr(builder, op.operands[1]).cast(wide);
    }
    const Expr whole(builder, product);
    return (op.code == Opcode::Mul ? whole : whole >> 32).cast(type.dtype());
  });
}

void lower_fp8_casts(Function& function) {
  rewrite(function, [](Builder& builder, Op& op) -> Value* {
    if (op.code != Opcode::Cast || !is_fp8(op.operands[0]->type) || !is_f32(op.result()->type)) return nullptr;
    return builder.cast(builder.cast(op.operands[0], DType::F16), op.result()->type.dtype());
  });
}

}  // namespace cubist::targets::ptx
