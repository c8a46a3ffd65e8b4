// IR values with C++ operators, for writing expansions as formulas.
#pragma once

#include <concepts>

#include "ir/builder.hpp"

namespace cubist::ir {

/// A value, and the builder that emits ops on it. A number beside an Expr becomes a constant of the Expr's type.
/// Ops are emitted in the order that the host compiler evaluates them, which changes no result.
class Expr {
public:
  Expr(Builder& builder, Value* value) : builder_(&builder), value_(value) {}

  operator Value*() const { return value_; }
  Value* value() const { return value_; }
  Type type() const { return value_->type; }
  Builder& builder() const { return *builder_; }

  /// `x` as a value of this one's type.
  static Expr like(Expr x) { return x; }
  Expr like(std::integral auto x) const { return {*builder_, builder_->integer(type(), static_cast<std::int64_t>(x))}; }
  Expr like(double x) const { return {*builder_, builder_->floating(type(), x)}; }

  /// The op with this value as its first operand.
  template <class... Rest>
  Expr apply(Opcode code, Rest... rest) const {
    return {*builder_, builder_->emit(code, {value_, like(rest).value()...})};
  }
  Expr cast(DType to) const { return {*builder_, builder_->cast(value_, to)}; }
  Expr reinterpret(Type to) const { return {*builder_, builder_->reinterpret(value_, to)}; }

  Expr operator-() const { return apply(Opcode::Neg); }
  Expr operator~() const { return apply(Opcode::Not); }
  Expr operator!() const { return apply(Opcode::Not); }

private:
  Builder* builder_;
  Value* value_;
};

template <class T>
concept ExprOperand = std::same_as<T, Expr> || std::is_arithmetic_v<T>;
template <class A, class B>
concept ExprOperands = ExprOperand<A> && ExprOperand<B> && (std::same_as<A, Expr> || std::same_as<B, Expr>);

template <class A, class B>
  requires ExprOperands<A, B>
Expr binary(Opcode code, A a, B b) {
  if constexpr (std::same_as<A, Expr>) {
    return a.apply(code, b);
  } else {
    return b.like(a).apply(code, b);
  }
}

#define CUBIST_EXPR_BINARY(function, code, first, second) \
  template <class A, class B>                             \
    requires ExprOperands<A, B>                           \
  Expr function(A a, B b) {                               \
    return binary(Opcode::code, first, second);           \
  }
CUBIST_EXPR_BINARY(operator+, Add, a, b)
CUBIST_EXPR_BINARY(operator-, Sub, a, b)
CUBIST_EXPR_BINARY(operator*, Mul, a, b)
CUBIST_EXPR_BINARY(operator/, Div, a, b)
CUBIST_EXPR_BINARY(operator%, Rem, a, b)
CUBIST_EXPR_BINARY(operator&, And, a, b)
CUBIST_EXPR_BINARY(operator|, Or, a, b)
CUBIST_EXPR_BINARY(operator^, Xor, a, b)
CUBIST_EXPR_BINARY(operator<<, ShiftLeft, a, b)
CUBIST_EXPR_BINARY(operator>>, ShiftRight, a, b)
CUBIST_EXPR_BINARY(operator==, Equal, a, b)
CUBIST_EXPR_BINARY(operator!=, NotEqual, a, b)
CUBIST_EXPR_BINARY(operator<, Less, a, b)
CUBIST_EXPR_BINARY(operator<=, LessEqual, a, b)
CUBIST_EXPR_BINARY(operator>, Less, b, a)
CUBIST_EXPR_BINARY(operator>=, LessEqual, b, a)
CUBIST_EXPR_BINARY(min, Min, a, b)
CUBIST_EXPR_BINARY(max, Max, a, b)
#undef CUBIST_EXPR_BINARY

inline Expr abs(Expr x) { return x.apply(Opcode::Abs); }

Expr fma(Expr a, ExprOperand auto b, ExprOperand auto c) { return a.apply(Opcode::Fma, b, c); }

template <class A, class B>
  requires ExprOperands<A, B>
Expr select(Expr condition, A a, B b) {
  if constexpr (std::same_as<A, Expr>) {
    return condition.apply(Opcode::Select, a, a.like(b));
  } else {
    return condition.apply(Opcode::Select, b.like(a), b);
  }
}

}  // namespace cubist::ir
