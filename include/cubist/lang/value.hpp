// Numbers and vectors that live on the device, their operators, and conversions between them.
#pragma once

#include <new>

#include <cubist/lang/operands.hpp>

namespace cubist {

namespace lang {

/// The operators that `Val` and `Vec` share. They are plain friends, which keeps kernels quick to compile.
template <class V>
class Operators {
  using Mask = Shaped<bool, V>;

public:
#define CUBIST_ARITHMETIC(op, code)                                                                                  \
  friend V operator op(Operand<V> a, Operand<V> b) { return V(apply(Opcode::code, {a.handle, b.handle}, a.where)); } \
  V& operator op## = (V operand) { return updated(Opcode::code, operand.handle()); }
  CUBIST_ARITHMETIC(+, Add)
  CUBIST_ARITHMETIC(-, Sub)
  CUBIST_ARITHMETIC(*, Mul)
  CUBIST_ARITHMETIC(/, Div)
  CUBIST_ARITHMETIC(%, Rem)
  CUBIST_ARITHMETIC(&, And)
  CUBIST_ARITHMETIC(|, Or)
  CUBIST_ARITHMETIC(^, Xor)
#undef CUBIST_ARITHMETIC

#define CUBIST_SHIFT(op, code)                                    \
  friend V operator op(Shifted<V> a, ShiftCount<V> b) {           \
    return V(apply(Opcode::code, {a.handle, b.handle}, a.where)); \
  }                                                               \
  V& operator op## = (ShiftCount<V> count) { return updated(Opcode::code, count.handle); }
  CUBIST_SHIFT(<<, ShiftLeft)
  CUBIST_SHIFT(>>, ShiftRight)
#undef CUBIST_SHIFT

#define CUBIST_COMPARISON(op, code, first, second)                            \
  friend Mask operator op(Operand<V> a, Operand<V> b) {                       \
    return Mask(apply(Opcode::code, {first.handle, second.handle}, a.where)); \
  }
  CUBIST_COMPARISON(==, Equal, a, b)
  CUBIST_COMPARISON(!=, NotEqual, a, b)
  CUBIST_COMPARISON(<, Less, a, b)
  CUBIST_COMPARISON(<=, LessEqual, a, b)
  CUBIST_COMPARISON(>, Less, b, a)
  CUBIST_COMPARISON(>=, LessEqual, b, a)
#undef CUBIST_COMPARISON

  friend V operator+(Operand<V> x) { return V(copy(x.handle, x.where)); }
  friend V operator-(Operand<V> x) { return V(apply(Opcode::Neg, {x.handle}, x.where)); }
  friend V operator~(Operand<V> x) {
    static_assert(element_type<V> != DType::Bool, "~ takes an integer: negate a Bool with !");
    return V(apply(Opcode::Not, {x.handle}, x.where));
  }
  friend V operator!(Operand<V> x) {
    static_assert(element_type<V> == DType::Bool, "! takes a Bool: compare a number with 0");
    return V(apply(Opcode::Not, {x.handle}, x.where));
  }

  V& operator++() { return *this += V(1, origin(handle_)); }
  V& operator--() { return *this -= V(1, origin(handle_)); }
  V operator++(int) {
    V old(copy(handle_, origin(handle_)));
    ++*this;
    return old;
  }
  V operator--(int) {
    V old(copy(handle_, origin(handle_)));
    --*this;
    return old;
  }

  /// `(&a[i])[1]` would read the host's memory. Pass a reference, or a slice and an index.
  void operator&() const = delete;

  /// The comptime element type.
  DType type() const
    requires(element_type<V> != index_dtype)
  {
    return known_type(handle_);
  }

  const Handle& handle() const { return handle_; }

protected:
  explicit Operators(const Handle& handle) : handle_(handle) {
    if constexpr (!is_any<V>) handle_.type = element_type<V>;
  }

  Handle handle_;

private:
  V& updated(Opcode code, const Handle& operand) {
    update(code, handle_, operand);
    return static_cast<V&>(*this);
  }
};

}  // namespace lang

/// One number on the device. Each object is its own variable, as an `int` is: a copy is independent, and assignment
/// under `if_` happens only where the condition holds. Outside a kernel it just holds a number, to pass to `launch`.
///
/// It does not convert to `bool`, so native `if`, `while` and `?:` do not compile: use `if_`, `while_` and `select`.
template <class T>
class Val : public lang::Operators<Val<T>> {
  using Base = lang::Operators<Val>;

public:
  /// Zero.
  Val(Location where = Location::here()) : Base(lang::copy({.type = lang::type_of<T>}, where)) {}
  /// From a host number, which must fit; or an Index from a U32.
  template <lang::Source S>
  Val(const S& value, Location where = Location::here()) : Base(lang::copy(lang::as<Val>(value), where)) {}
  Val(const Val& other, Location where = Location::here()) : Base(lang::copy(other.handle_, where)) {}
  explicit Val(const lang::Handle& handle) : Base(handle) {}

  /// By value, so that the right side is read before the left is evaluated, as in C++.
  Val& operator=(Val other) {
    lang::assign(this->handle_, other.handle_);
    return *this;
  }
};

using Bool = Val<bool>;
using I8 = Val<std::int8_t>;
using I16 = Val<std::int16_t>;
using I32 = Val<std::int32_t>;
using I64 = Val<std::int64_t>;
using U8 = Val<std::uint8_t>;
using U16 = Val<std::uint16_t>;
using U32 = Val<std::uint32_t>;
using U64 = Val<std::uint64_t>;
using F16 = Val<f16>;
using BF16 = Val<bf16>;
using F32 = Val<float>;
using F64 = Val<double>;
using C32 = Val<c32>;
using C64 = Val<c64>;
/// Unsigned: 32 bits if the launch's lengths, Index arguments and grid are all under 2^31, and 64 otherwise.
using Index = Val<index_t>;
/// A number whose type is a comptime `DType`, so that one C++ function serves every type. It keeps the type that it was
/// made with, as in `Any sum = cast(0, type)`, and types that do not mix are refused when the kernel is traced.
using Any = Val<any_t>;

/// Several numbers in one unit, with a comptime width. Operators act on each component, and a scalar mixes with a
/// vector of any width. One that is made from a scalar, as in `Vec<float> sum = 0`, takes the width that it is
/// assigned.
template <class T>
class Vec : public lang::Operators<Vec<T>> {
  using Base = lang::Operators<Vec>;

public:
  /// Zeros.
  Vec(Location where = Location::here()) : Base(lang::copy_as_vector({.type = lang::type_of<T>}, true, where)) {}
  template <lang::Source S>
  Vec(const S& value, Location where = Location::here())
      : Base(lang::copy_as_vector(lang::as<Vec>(value), !lang::Traits<S>::vector, where)) {}
  Vec(const Vec& other, Location where = Location::here()) : Base(lang::copy_as_vector(other.handle_, false, where)) {}
  explicit Vec(const lang::Handle& handle) : Base(handle) {}

  Vec& operator=(Vec other) {
    lang::assign(this->handle_, other.handle_);
    return *this;
  }

  unsigned width() const { return lang::width(this->handle_); }

  /// A component. A host index must be in range; past the end, a device index reads 0 and drops writes.
  Val<T>& operator[](lang::Integer index) { return component(index); }
  const Val<T>& operator[](lang::Integer index) const { return component(index); }

private:
  Val<T>& component(const lang::Integer& index) const {
    const lang::Handle place = lang::component(this->handle_, index.handle, index.where);
    return *new (lang::allocate(sizeof(Val<T>), alignof(Val<T>))) Val<T>(place);
  }
};

using AnyVec = Vec<any_t>;

namespace lang {

/// Reports operands that do not mix, where the compiler would only list the candidates.
#define CUBIST_MISMATCH(op)                                                                       \
  template <Traced A, Traced B>                                                                   \
    requires(!Converts<A, B> && !Converts<B, A>)                                                  \
  auto operator op(const A&, const B& b) {                                                        \
    static_assert(Converts<A, B>, "device values of different types do not mix: use cast<T>(x)"); \
    return b;                                                                                     \
  }
CUBIST_MISMATCH(+)
CUBIST_MISMATCH(-)
CUBIST_MISMATCH(*)
CUBIST_MISMATCH(/)
CUBIST_MISMATCH(%)
CUBIST_MISMATCH(&)
CUBIST_MISMATCH(|)
CUBIST_MISMATCH(^)
CUBIST_MISMATCH(==)
CUBIST_MISMATCH(!=)
CUBIST_MISMATCH(<)
CUBIST_MISMATCH(<=)
CUBIST_MISMATCH(>)
CUBIST_MISMATCH(>=)
#undef CUBIST_MISMATCH

template <class T>
inline constexpr std::size_t size_of = sizeof(T);
/// Unknown until the launch, and so unlike any other.
template <>
inline constexpr std::size_t size_of<index_t> = 0;

}  // namespace lang

/// Converts each component to `To`, which is an element type or a device type: `cast<float>(i)`, `cast<Index>(i)`.
/// Floats round once; to an integer they truncate and saturate, and NaN gives 0. One e2m1x2 is two components.
template <class To, lang::Source From>
auto cast(const From& value, Location where = Location::here()) {
  using T = lang::ElementOf<To>;
  constexpr bool unpacks = lang::element_type<From> == DType::E2M1x2 && lang::type_of<T> != DType::E2M1x2;
  using Result = std::conditional_t<unpacks, Vec<T>, lang::Shaped<T, From>>;
  return Result(lang::convert(lang::as_is(value), lang::type_of<T>, where));
}

/// The same for a comptime type, which gives an `Any` or an `AnyVec`. Outside a kernel it converts a host number.
template <lang::Source From>
auto cast(const From& value, DType to, Location where = Location::here()) {
  return lang::Shaped<any_t, From>(lang::convert(lang::as_is(value), to, where));
}

/// The same bytes, little-endian, as `To`. The result is a `Vec` unless one scalar becomes one of the same size, which
/// an `Any` must.
template <class To, lang::Traced From>
auto reinterpret(const From& value, Location where = Location::here()) {
  using T = lang::ElementOf<To>;
  constexpr std::size_t from_size = lang::size_of<std::conditional_t<lang::is_any<From>, T, lang::ElementOf<From>>>;
  static_assert(lang::size_of<T> != 0 && from_size != 0,
                "the size of an Index depends on the launch: cast it to U32 or U64");
  using Result = std::conditional_t<sizeof(T) == from_size, lang::Shaped<T, From>, Vec<T>>;
  return Result(lang::reinterpret(value.handle(), lang::type_of<T>, where, !lang::Traits<Result>::vector));
}
/// The same for a comptime type. A scalar must keep its size.
template <lang::Converts<AnyVec> From>
auto reinterpret(const From& value, DType to, Location where = Location::here()) {
  return lang::Shaped<any_t, From>(lang::reinterpret(value.handle(), to, where, !lang::Traits<From>::vector));
}

}  // namespace cubist
