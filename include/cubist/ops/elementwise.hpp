// Operators and functions on whole tensors. Each gives a lazy expression. docs/library/map.md is the guide.
#pragma once

#include <array>
#include <numbers>

#include <cubist/ops/expression.hpp>

namespace cubist::ops {

/// A tensor, an expression or a host number.
template <class X>
concept InputOrNumber = Input<X> || ElementType<X>;
/// The same, but not all numbers.
template <class... Xs>
concept Inputs = (InputOrNumber<Xs> && ...) && (Input<Xs> || ...);

/// One of those, with its C++ type forgotten. A number takes the type of the tensors that it meets.
class Term {
public:
  template <Input X>
  Term(const X& input) : expression_(input) {}
  template <ElementType T>
  Term(T number) : number_(cast(number, dtype_of<T>)) {
    if constexpr (std::is_integral_v<T>) whole_ = number;
  }

  bool is_number() const { return number_.has_value(); }
  DType type() const { return number_ ? number_->type() : expression_.type(); }
  /// A number becomes a scalar of `type`, and an Error is thrown if it is an integer that does not fit.
  Expression expression(DType type) const;

private:
  Expression expression_;
  std::optional<Any> number_;
  long double whole_ = 0;
};

/// The type in which tensors of one type meet a host number: theirs, unless the number is of a higher kind.
constexpr DType type_with_number(DType tensors, DType number) {
  if (is_complex(number)) return common_type(tensors, DType::C32);
  if (is_float(number)) return fractional_type(tensors);
  return is_integer(number) && tensors == DType::Bool ? DType::I32 : tensors;
}

/// The type in which all of these meet.
DType meeting_type(std::span<const Term> terms);

// clang-format off
/// The built-in functions: each one's name, how many operands it takes, the types that it takes, and its result's type.
#define CUBIST_TENSOR_FUNCTIONS(row)    \
  row(abs, 1, Number, Part)             \
  row(real, 1, Number, Part)            \
  row(imag, 1, Number, Part)            \
  row(conj, 1, Number, Same)            \
  row(floor, 1, Real, Same)             \
  row(ceil, 1, Real, Same)              \
  row(round, 1, Real, Same)             \
  row(trunc, 1, Real, Same)             \
  row(isnan, 1, Real, Bool)             \
  row(isinf, 1, Real, Bool)             \
  row(sqrt, 1, Number, Fractional)      \
  row(rsqrt, 1, Real, Fractional)       \
  row(recip, 1, Real, Fractional)       \
  row(exp, 1, Number, Fractional)       \
  row(exp2, 1, Real, Fractional)        \
  row(expm1, 1, Real, Fractional)       \
  row(log, 1, Number, Fractional)       \
  row(log2, 1, Real, Fractional)        \
  row(log1p, 1, Real, Fractional)       \
  row(sin, 1, Number, Fractional)       \
  row(cos, 1, Number, Fractional)       \
  row(tan, 1, Real, Fractional)         \
  row(asin, 1, Real, Fractional)        \
  row(acos, 1, Real, Fractional)        \
  row(atan, 1, Real, Fractional)        \
  row(sinh, 1, Real, Fractional)        \
  row(cosh, 1, Real, Fractional)        \
  row(tanh, 1, Number, Fractional)      \
  row(asinh, 1, Real, Fractional)       \
  row(acosh, 1, Real, Fractional)       \
  row(atanh, 1, Real, Fractional)       \
  row(erf, 1, Real, Fractional)         \
  row(gelu, 1, Real, Fractional)        \
  row(sigmoid, 1, Real, Fractional)     \
  row(silu, 1, Real, Fractional)        \
  row(relu, 1, Real, Arithmetic)        \
  row(pow, 2, Number, Fractional)       \
  row(atan2, 2, Real, Fractional)       \
  row(hypot, 2, Real, Fractional)       \
  row(copysign, 2, Real, Fractional)    \
  row(minimum, 2, Real, Same)           \
  row(maximum, 2, Real, Same)           \
  row(clamp, 3, Real, Arithmetic)       \
  row(where, 3, Number, Same)
/// The same for operators, with each one's symbol.
#define CUBIST_TENSOR_OPERATORS(row)       \
  row(negate, 1, Number, Arithmetic, -)    \
  row(invert, 1, Bits, Same, ~)            \
  row(is_zero, 1, Number, Bool, !)         \
  row(add, 2, Number, Arithmetic, +)       \
  row(subtract, 2, Number, Arithmetic, -)  \
  row(multiply, 2, Number, Arithmetic, *)  \
  row(divide, 2, Number, Arithmetic, /)    \
  row(remainder, 2, Real, Arithmetic, %)   \
  row(bit_and, 2, Bits, Same, &)           \
  row(bit_or, 2, Bits, Same, |)            \
  row(bit_xor, 2, Bits, Same, ^)           \
  row(shift_left, 2, Bits, Arithmetic, <<) \
  row(shift_right, 2, Bits, Arithmetic, >>) \
  row(equal, 2, Number, Bool, ==)          \
  row(not_equal, 2, Number, Bool, !=)      \
  row(less, 2, Real, Bool, <)              \
  row(less_equal, 2, Real, Bool, <=)       \
  row(greater, 2, Real, Bool, >)           \
  row(greater_equal, 2, Real, Bool, >=)
// clang-format on

#define CUBIST_ROW(name, ...) name,
enum class Elementwise : std::uint8_t { CUBIST_TENSOR_FUNCTIONS(CUBIST_ROW) CUBIST_TENSOR_OPERATORS(CUBIST_ROW) };
#undef CUBIST_ROW

/// The type of a function's result, when its operands meet in `type`.
constexpr DType result_type(Elementwise function, DType type) {
  enum Rule : std::uint8_t { Same, Arithmetic, Fractional, Part, Bool };
#define CUBIST_ROW(name, count, takes, rule, ...) rule,
  constexpr Rule rules[] = {CUBIST_TENSOR_FUNCTIONS(CUBIST_ROW) CUBIST_TENSOR_OPERATORS(CUBIST_ROW)};
#undef CUBIST_ROW
  switch (rules[static_cast<std::size_t>(function)]) {
  case Arithmetic: return type == DType::Bool ? DType::I32 : type;
  case Fractional: return fractional_type(type);
  case Part: return type == DType::C32 ? DType::F32 : type == DType::C64 ? DType::F64 : type;
  case Bool: return DType::Bool;
  default: return type;
  }
}

/// A built-in function that is chosen at run time. Throws an Error for operands that it does not take.
Expression elementwise(Elementwise function, std::span<const Term> terms);

/// The elements, cast to `type`. Unlike other results of a narrow float type, these are rounded at once.
Expression converted(const Expression& input, DType type);

namespace impl {

template <class X>
struct TermElement : std::type_identity<X> {};
template <Input X>
struct TermElement<X> : std::type_identity<ElementOf<X>> {};

struct TermType {
  DType type;
  bool is_number;
};

/// `type_of(term)` gives a TermType.
template <class Terms, class TypeOf>
constexpr DType meet(const Terms& terms, TypeOf type_of) {
  DType met = DType::Bool;
  for (const auto& term : terms) {
    if (const TermType own = type_of(term); !own.is_number) met = common_type(met, own.type);
  }
  for (const auto& term : terms) {
    if (const TermType own = type_of(term); own.is_number) met = type_with_number(met, own.type);
  }
  return met;
}

template <class... Xs>
constexpr auto met() {
  if constexpr ((ElementType<typename TermElement<Xs>::type> && ...)) {
    constexpr std::array terms{TermType{dtype_of<typename TermElement<Xs>::type>, !Input<Xs>}...};
    return std::type_identity<HostType<meet(terms, [](TermType term) { return term; })>>();
  } else {
    return std::type_identity<any_t>();
  }
}

/// The element type in which these meet, or `any_t`.
template <class... Xs>
using Met = typename decltype(met<Xs...>())::type;

template <Elementwise F>
constexpr DType result_of(DType type) {
  return result_type(F, type);
}

template <Elementwise F, class T, class... Xs>
auto apply(const Xs&... operands) {
  const Term terms[] = {operands...};
  if constexpr (result_of<F>(DType::F32) == DType::Bool) {
    return Lazy<bool>(elementwise(F, terms));
  } else {
    return Lazy<Ruled<result_of<F>, T>>(elementwise(F, terms));
  }
}

}  // namespace impl
}  // namespace cubist::ops

// These stand beside the functions of the same names on device values, where a call on a Tensor finds them.
namespace cubist {

#define CUBIST_OF_1(function, name)                                        \
  template <ops::Input X>                                                  \
  auto function(const X& x) {                                              \
    return ops::impl::apply<ops::Elementwise::name, ops::ElementOf<X>>(x); \
  }
#define CUBIST_OF_2(function, name)                                              \
  template <class A, class B>                                                    \
    requires ops::Inputs<A, B>                                                   \
  auto function(const A& a, const B& b) {                                        \
    return ops::impl::apply<ops::Elementwise::name, ops::impl::Met<A, B>>(a, b); \
  }
#define CUBIST_OF_3(function, name)
#define CUBIST_FUNCTION(name, count, takes, rule) CUBIST_OF_##count(name, name)
#define CUBIST_OPERATOR(name, count, takes, rule, symbol) CUBIST_OF_##count(operator symbol, name)
CUBIST_TENSOR_FUNCTIONS(CUBIST_FUNCTION)
CUBIST_TENSOR_OPERATORS(CUBIST_OPERATOR)
#undef CUBIST_OPERATOR
#undef CUBIST_FUNCTION
#undef CUBIST_OF_3
#undef CUBIST_OF_2
#undef CUBIST_OF_1

/// NaN if any of them is.
template <ops::Input X, ops::InputOrNumber Low, ops::InputOrNumber High>
auto clamp(const X& x, const Low& low, const High& high) {
  return ops::impl::apply<ops::Elementwise::clamp, ops::impl::Met<X, Low, High>>(x, low, high);
}

/// `a` where the condition is not zero, and `b` elsewhere.
template <ops::Input Condition, ops::InputOrNumber A, ops::InputOrNumber B>
auto where(const Condition& condition, const A& a, const B& b) {
  return ops::impl::apply<ops::Elementwise::where, ops::impl::Met<A, B>>(condition, a, b);
}

template <ElementType To, ops::Input X>
ops::Lazy<To> cast(const X& x) {
  return ops::Lazy<To>(ops::converted(x, dtype_of<To>));
}
template <ops::Input X>
ops::Expression cast(const X& x, DType to) {
  return ops::converted(x, to);
}

namespace ops {

using cubist::gelu, cubist::relu, cubist::sigmoid, cubist::silu, cubist::maximum, cubist::minimum, cubist::where;

// The activations on device values, for kernels and maps.

/// The exact form, with `erf`.
template <lang::Traced V>
V gelu(const V& x) {
  const V half = x * 0.5;
  return fma(half, erf(x * (std::numbers::sqrt2 / 2)), half);
}
template <lang::Traced V>
V sigmoid(const V& x) {
  return 1 / (1 + exp(-x));
}
template <lang::Traced V>
V silu(const V& x) {
  return x / (1 + exp(-x));
}
/// Keeps a NaN.
template <lang::Traced V>
V relu(const V& x) {
  return is_float(x.type()) ? cubist::max_nan(x, 0) : cubist::max(x, 0);
}

}  // namespace ops
}  // namespace cubist
