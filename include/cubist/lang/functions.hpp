// Arithmetic, math and vector functions. Each takes scalars or vectors of any width, and host numbers beside them.
// docs/ops.md gives each one's meaning and the types that it accepts.
#pragma once

#include <vector>

#include <cubist/lang/value.hpp>

namespace cubist {

#define CUBIST_UNARY_AS(name, code, ...)                                      \
  template <lang::Traced V>                                                   \
  __VA_ARGS__ name(const V& x, Location where = Location::here()) {           \
    return __VA_ARGS__(lang::apply(lang::Opcode::code, {x.handle()}, where)); \
  }
#define CUBIST_UNARY(name, code) CUBIST_UNARY_AS(name, code, V)

#define CUBIST_BINARY(name, code)                                                       \
  template <class A, class B>                                                           \
    requires lang::AnyTraced<A, B>                                                      \
  lang::Common<A, B> name(const A& a, const B& b, Location where = Location::here()) {  \
    using V = lang::Common<A, B>;                                                       \
    return V(lang::apply(lang::Opcode::code, {lang::as<V>(a), lang::as<V>(b)}, where)); \
  }

#define CUBIST_TERNARY(name, code)                                                                      \
  template <class A, class B, class C>                                                                  \
    requires lang::AnyTraced<A, B, C>                                                                   \
  lang::Common<A, B, C> name(const A& a, const B& b, const C& c, Location where = Location::here()) {   \
    using V = lang::Common<A, B, C>;                                                                    \
    return V(lang::apply(lang::Opcode::code, {lang::as<V>(a), lang::as<V>(b), lang::as<V>(c)}, where)); \
  }

// Any number. `min` and `max` ignore a lone NaN, and `clamp(x, lo, hi)` keeps one; their neighbours do the opposite.
CUBIST_BINARY(min, Min)
CUBIST_BINARY(max, Max)
CUBIST_BINARY(fmin, Min)
CUBIST_BINARY(fmax, Max)
CUBIST_BINARY(min_nan, MinNan)
CUBIST_BINARY(max_nan, MaxNan)
CUBIST_TERNARY(clamp, Clamp)
CUBIST_TERNARY(clamp_number, ClampNumber)
CUBIST_BINARY(mod_floor, ModFloor)

// Integers. Counts of bits are u32, whatever the operand.
CUBIST_BINARY(mul_hi, MulHi)
CUBIST_BINARY(saturating_add, SaturatingAdd)
CUBIST_BINARY(saturating_sub, SaturatingSub)
CUBIST_UNARY_AS(count_ones, CountOnes, lang::Shaped<unsigned, V>)
CUBIST_UNARY_AS(leading_zeros, LeadingZeros, lang::Shaped<unsigned, V>)
CUBIST_UNARY_AS(trailing_zeros, TrailingZeros, lang::Shaped<unsigned, V>)
CUBIST_UNARY_AS(popcount, CountOnes, lang::Shaped<unsigned, V>)
CUBIST_UNARY_AS(countl_zero, LeadingZeros, lang::Shaped<unsigned, V>)
CUBIST_UNARY_AS(countr_zero, TrailingZeros, lang::Shaped<unsigned, V>)
CUBIST_UNARY_AS(find_first_set, FindFirstSet, lang::Shaped<unsigned, V>)
CUBIST_UNARY(reverse_bits, ReverseBits)
CUBIST_TERNARY(dp4a, Dp4a)

// Floats. Unlike `std::round`, `round` sends ties to even.
CUBIST_TERNARY(fma, Fma)
CUBIST_UNARY(fabs, Abs)
CUBIST_UNARY(round, Round)
CUBIST_UNARY(floor, Floor)
CUBIST_UNARY(ceil, Ceil)
CUBIST_UNARY(trunc, Trunc)
CUBIST_BINARY(copysign, CopySign)
CUBIST_UNARY(recip, Recip)
CUBIST_UNARY_AS(isnan, IsNan, lang::Shaped<bool, V>)
CUBIST_UNARY_AS(isinf, IsInf, lang::Shaped<bool, V>)
CUBIST_UNARY(degrees, Degrees)
CUBIST_UNARY(radians, Radians)

// The math library. sqrt, exp, log, pow, sin, cos and tanh take complex numbers too.
CUBIST_UNARY(sqrt, Sqrt)
CUBIST_UNARY(rsqrt, Rsqrt)
CUBIST_BINARY(fmod, Fmod)
CUBIST_UNARY(exp, Exp)
CUBIST_UNARY(exp2, Exp2)
CUBIST_UNARY(expm1, Expm1)
CUBIST_UNARY(log, Log)
CUBIST_UNARY(log2, Log2)
CUBIST_UNARY(log1p, Log1p)
CUBIST_BINARY(pow, Pow)
CUBIST_UNARY(sin, Sin)
CUBIST_UNARY(cos, Cos)
CUBIST_UNARY(tan, Tan)
CUBIST_UNARY(asin, Asin)
CUBIST_UNARY(acos, Acos)
CUBIST_UNARY(atan, Atan)
CUBIST_BINARY(atan2, Atan2)
CUBIST_UNARY(sinh, Sinh)
CUBIST_UNARY(cosh, Cosh)
CUBIST_UNARY(tanh, Tanh)
CUBIST_UNARY(asinh, Asinh)
CUBIST_UNARY(acosh, Acosh)
CUBIST_UNARY(atanh, Atanh)
CUBIST_BINARY(hypot, Hypot)
CUBIST_BINARY(rhypot, Rhypot)
CUBIST_UNARY(erf, Erf)

/// `x` to an i32 power.
template <lang::Traced V, lang::Source N>
auto powi(const V& x, const N& power, Location where = Location::here()) {
  using Result = lang::Shaped<lang::ElementOf<V>, V, N>;
  return Result(lang::apply(lang::Opcode::Powi, {x.handle(), lang::as<Vec<int>>(power)}, where));
}

namespace lang {

/// The parts of a complex value; any other value is its own.
template <class V>
using PartOf = std::conditional_t<is_complex(element_type<V>),
                                  Shaped<std::conditional_t<element_type<V> == DType::C32, float, double>, V>, V>;

}  // namespace lang

// Complex numbers.
CUBIST_UNARY_AS(real, Real, lang::PartOf<V>)
CUBIST_UNARY_AS(imag, Imag, lang::PartOf<V>)
CUBIST_UNARY_AS(modulus, Modulus, lang::PartOf<V>)
CUBIST_UNARY(conj, Conj)

/// The complex number with these f32 or f64 parts.
template <class A, class B>
  requires lang::AnyTraced<A, B>
auto make_complex(const A& real_part, const B& imaginary_part, Location where = Location::here()) {
  using V = lang::Common<A, B>;
  static_assert(std::is_floating_point_v<lang::ElementOf<V>>, "the parts of a complex number are f32 or f64");
  using Result = lang::Shaped<ComplexOf<lang::ElementOf<V>>, V>;
  return Result(lang::apply(lang::Opcode::MakeComplex, {lang::as<V>(real_part), lang::as<V>(imaginary_part)}, where));
}

/// The magnitude of a real number, or the modulus of a complex one.
template <lang::Traced V>
lang::PartOf<V> abs(const V& x, Location where = Location::here()) {
  const auto code = lang::is_complex(lang::element_type<V>) ? lang::Opcode::Modulus : lang::Opcode::Abs;
  return lang::PartOf<V>(lang::apply(code, {x.handle()}, where));
}

/// The device's `condition ? a : b`, except that both are evaluated. A vector condition chooses each component.
template <class Condition, class A, class B>
  requires lang::AnyTraced<Condition, A, B>
auto select(const Condition& condition, const A& a, const B& b, Location where = Location::here()) {
  static_assert(lang::AnyTraced<A, B> || std::is_same_v<A, B>, "two literals in a select must have the same type");
  using V = lang::Shaped<lang::ElementOf<lang::Common<A, B>>, Condition, A, B>;
  return V(lang::apply(lang::Opcode::Select, {lang::as<Vec<bool>>(condition), lang::as<V>(a), lang::as<V>(b)}, where));
}

// Whole vectors.
CUBIST_UNARY_AS(vector_sum, VectorSum, Val<lang::ElementOf<V>>)
CUBIST_UNARY_AS(magnitude, Magnitude, Val<lang::ElementOf<V>>)
CUBIST_UNARY(normalize, Normalize)

template <class A, class B>
  requires lang::AnyTraced<A, B>
auto dot(const A& a, const B& b, Location where = Location::here()) {
  using V = lang::Common<A, B>;
  return Val<lang::ElementOf<V>>(lang::apply(lang::Opcode::Dot, {lang::as<V>(a), lang::as<V>(b)}, where));
}

/// A vector with `value` in each of its `width` components. Name the type of a literal: `splat<float>(0, 4)`.
template <class T = void, lang::Source S>
auto splat(const S& value, std::int64_t width, Location where = Location::here()) {
  using Element = lang::ElementOf<std::conditional_t<std::is_void_v<T>, S, T>>;
  return Vec<Element>(lang::splat(lang::as<Val<Element>>(value), width, where));
}

/// The vector of these scalars and vectors, in order.
template <class... Parts>
  requires lang::AnyTraced<Parts...>
auto concat(const Parts&... parts) {
  using V = Vec<lang::ElementOf<lang::Common<Parts...>>>;
  const lang::Handle handles[] = {lang::as<V>(parts)...};
  return V(lang::concat(handles, sizeof...(Parts), {}));
}

/// The same for a host container of them.
template <class Parts>
  requires lang::Traced<typename Parts::value_type>
auto concat(const Parts& parts, Location where = Location::here()) {
  std::vector<lang::Handle> handles;
  handles.reserve(parts.size());
  for (const auto& part : parts) handles.push_back(part.handle());
  return Vec<lang::ElementOf<typename Parts::value_type>>(lang::concat(handles.data(), handles.size(), where));
}

/// The `count` components from `first` on.
template <class T>
Vec<T> extract(const Vec<T>& vector, std::int64_t first, std::int64_t count, Location where = Location::here()) {
  return Vec<T>(lang::extract(vector.handle(), first, count, where));
}

/// `vector[index]`, for a host or a device index.
template <class T>
Val<T> extract(const Vec<T>& vector, lang::Integer index) {
  return {vector[index], index.where};
}

/// A copy of `vector` with `value` at `index`.
template <class T>
Vec<T> insert(Vec<T> vector, std::type_identity_t<Val<T>> value, lang::Integer index) {
  vector[index] = {value, index.where};
  return {vector, index.where};
}

#undef CUBIST_TERNARY
#undef CUBIST_BINARY
#undef CUBIST_UNARY
#undef CUBIST_UNARY_AS

}  // namespace cubist
