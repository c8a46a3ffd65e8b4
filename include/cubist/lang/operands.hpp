// Which values mix in one operation, and the type that they take.
#pragma once

#include <bit>
#include <type_traits>

#include <cubist/lang/trace.hpp>
#include <cubist/numbers.hpp>

namespace cubist {

template <class T>
class Val;
template <class T>
class Vec;

/// The element type of `Index`.
struct index_t {};
/// The element type of `Any`.
struct any_t;

namespace lang {

template <class T>
inline constexpr DType type_of = dtype_of<T>;
template <>
inline constexpr DType type_of<index_t> = index_dtype;
template <>
inline constexpr DType type_of<any_t> = any_dtype;

constexpr bool is_signed(DType type) { return type >= DType::I8 && type <= DType::I64; }
constexpr bool is_integer(DType type) { return (type >= DType::I8 && type <= DType::U64) || type == index_dtype; }
constexpr bool is_complex(DType type) { return type == DType::C32 || type == DType::C64; }

/// Tells device values from host ones, and gives the element type of either.
template <class T>
struct Traits {
  using element = T;
  static constexpr bool traced = false;
  static constexpr bool vector = false;
};
template <class T>
struct Traits<Val<T>> {
  using element = T;
  static constexpr bool traced = true;
  static constexpr bool vector = false;
};
template <class T>
struct Traits<Vec<T>> {
  using element = T;
  static constexpr bool traced = true;
  static constexpr bool vector = true;
};

template <class T>
using ElementOf = typename Traits<T>::element;
template <class T>
inline constexpr DType element_type = type_of<ElementOf<T>>;
/// Whether the element type is known only when the kernel is traced.
template <class T>
inline constexpr bool is_any = std::is_same_v<ElementOf<std::remove_const_t<T>>, any_t>;

/// A `Val` or a `Vec`.
template <class T>
concept Traced = Traits<T>::traced;
/// A device value or a host number.
template <class T>
concept Source = Traced<T> || ElementType<T>;
template <class... Ts>
concept AnyTraced = (Traced<Ts> || ...) && (Source<Ts> && ...);

/// The only conversions between device values that need no `cast` are U32 to Index, all but Index to Any, and scalar to
/// vector.
template <class From, class To>
concept Converts =
    Traced<From> && (Traits<To>::vector || !Traits<From>::vector) &&
    (element_type<From> == element_type<To> || (element_type<From> == DType::U32 && element_type<To> == index_dtype) ||
     (is_any<To> && element_type<From> != index_dtype));

/// A `Vec<T>` if any of `Like` is a vector, else a `Val<T>`.
template <class T, class... Like>
using Shaped = std::conditional_t<(Traits<Like>::vector || ...), Vec<T>, Val<T>>;

template <class First, class... Rest>
struct Leader {
  using type = First;
};
template <class A, class B, class... Rest>
struct Leader<A, B, Rest...>
    : Leader<std::conditional_t<Traced<B> && (!Traced<A> || element_type<B> >= any_dtype), B, A>, Rest...> {};

/// The type of an op on these operands: that of the device values among them, if there are any.
template <class... Ts>
using Common = Shaped<ElementOf<typename Leader<Ts...>::type>, Ts...>;

template <class T>
constexpr std::uint64_t bits_of(T value) {
  if constexpr (sizeof(T) == 1) return std::bit_cast<std::uint8_t>(value);
  if constexpr (sizeof(T) == 2) return std::bit_cast<std::uint16_t>(value);
  if constexpr (sizeof(T) == 4) return std::bit_cast<std::uint32_t>(value);
  if constexpr (sizeof(T) == 8) return std::bit_cast<std::uint64_t>(value);
}

template <DType Type, class T>
Handle literal(T value) {
  static_assert(Type != DType::Bool || std::is_same_v<T, bool>, "a Bool is made from true or false, not a number");
  static_assert(!is_integer(Type) || std::is_integral_v<T>,
                "a fractional literal does not mix with an integer: cast<float>(x) first");
  static_assert(is_complex(Type) || !is_complex(dtype_of<T>), "a complex literal mixes only with complex values");
  Handle handle;
  handle.type = Type;
  if constexpr (is_complex(dtype_of<T>)) {
    handle.kind = Handle::Kind::Float;
    handle.bits[0] = bits_of(static_cast<double>(value.real()));
    handle.bits[1] = bits_of(static_cast<double>(value.imag()));
  } else if constexpr (dtype_of<T> == Type) {
    handle.bits[0] = bits_of(value);
  } else if constexpr (std::is_integral_v<T>) {
    handle.kind =
        std::is_signed_v<T> ? (sizeof(T) == 4 ? Handle::Kind::Int : Handle::Kind::Signed) : Handle::Kind::Unsigned;
    handle.bits[0] = static_cast<std::uint64_t>(+value);
  } else {
    handle.kind = Handle::Kind::Float;
    handle.bits[0] = bits_of(static_cast<double>(value));
  }
  return handle;
}

/// `value`, to be read as a `V`.
template <class V, class S>
Handle as(const S& value) {
  if constexpr (Traced<S>) {
    static_assert(Traits<V>::vector || !Traits<S>::vector, "a Vec is not a scalar: take a component, as in v[0]");
    static_assert(Converts<Val<ElementOf<S>>, V>, "device values of different types do not mix: use cast<T>(x)");
    Handle handle = value.handle();
    if constexpr (!is_any<V>) handle.type = element_type<V>;
    return handle;
  } else {
    return literal<element_type<V>>(value);
  }
}

/// `value` in its own type, even if it is a host number.
template <class S>
Handle as_is(const S& value) {
  return as<Common<S>>(value);
}

/// An operator cannot have a default argument, so its operands bring the caller's line.
template <class V>
struct Operand {
  template <class S>
    requires Converts<S, V> || ElementType<S>
  Operand(const S& value, Location location = Location::here()) : handle(as<V>(value)), where(location) {}

  Handle handle;
  Location where;
};

/// One integer of any type, on the device or the host.
struct Integer {
  template <Source S>
  Integer(const S& value, Location location = Location::here()) : handle(as_is(value)), where(location) {
    static_assert(is_integer(element_type<S>) && !Traits<S>::vector, "an index or a count is one integer");
  }

  Handle handle;
  Location where;
};

/// The left side of a shift, which C++ reads before it evaluates the right.
template <class V>
struct Shifted {
  template <class S>
    requires(Converts<S, V> && element_type<S> == element_type<V>) || ElementType<S>
  Shifted(const S& value, Location location = Location::here())
      : handle(copy(as<V>(value), location)), where(location) {}

  Handle handle;
  Location where;
};

/// The right side of a shift, which may be an integer of any type.
template <class V>
struct ShiftCount {
  template <Source S>
    requires(Traits<V>::vector || !Traits<S>::vector)
  ShiftCount(const S& value, Location where = Location::here())
      : handle(is_any<V> ? as_is(value) : convert(as_is(value), element_type<V>, where)) {
    static_assert(is_integer(element_type<S>) || is_any<S>, "a shift count is an integer");
  }

  Handle handle;
};

}  // namespace lang
}  // namespace cubist
