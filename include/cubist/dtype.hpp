// Element types as run-time values.
#pragma once

#include <concepts>
#include <cstdint>
#include <type_traits>

namespace cubist {

/// Every scalar type that a kernel can name.
enum class DType : std::uint8_t {
  Bool,
  I8,
  I16,
  I32,
  I64,
  U8,
  U16,
  U32,
  U64,
  F16,
  BF16,
  TF32,
  Flex32,
  F32,
  F64,
  E4M3,
  E5M2,
  UE8M0,
  E3M2,
  E2M3,
  E2M1,
  E2M1x2,
  C32,  ///< Two f32: real, then imaginary.
  C64,  ///< Two f64.
};
inline constexpr unsigned dtype_count = static_cast<unsigned>(DType::C64) + 1;

/// The type's name in IR text and in messages, such as "f32".
const char* name(DType type);

namespace detail {

/// Matches `std::complex` without its header, and our own complex types.
template <class T>
concept ComplexNumber = requires(const T& z) {
  typename T::value_type;
  { z.real() } -> std::same_as<typename T::value_type>;
  { z.imag() } -> std::same_as<typename T::value_type>;
} && std::is_floating_point_v<typename T::value_type> && sizeof(T) == 2 * sizeof(typename T::value_type);

template <class T>
concept BuiltInNumber = std::is_arithmetic_v<T> && sizeof(T) <= 8 && !std::is_same_v<T, long double>;

/// Has a `value` for each element type. <cubist/numbers.hpp> adds the types that it defines.
template <class T>
struct DTypeOf {};

template <BuiltInNumber T>
struct DTypeOf<T> {
  static constexpr DType value = [] {
    if (std::is_same_v<T, bool>) return DType::Bool;
    if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? DType::F32 : DType::F64;
    if (sizeof(T) == 1) return std::is_signed_v<T> ? DType::I8 : DType::U8;
    if (sizeof(T) == 2) return std::is_signed_v<T> ? DType::I16 : DType::U16;
    if (sizeof(T) == 4) return std::is_signed_v<T> ? DType::I32 : DType::U32;
    return std::is_signed_v<T> ? DType::I64 : DType::U64;
  }();
};

template <ComplexNumber T>
  requires BuiltInNumber<typename T::value_type>
struct DTypeOf<T> {
  static constexpr DType value = sizeof(T) == 8 ? DType::C32 : DType::C64;
};

}  // namespace detail

/// A host type that is one scalar on a device: `bool`, a built-in integer, `float`, `double`, `std::complex` of either,
/// or a type of <cubist/numbers.hpp>.
template <class T>
concept ElementType = requires { detail::DTypeOf<std::remove_cv_t<T>>::value; };

/// Host types with the same layout and meaning, such as `long` and `long long`, share a DType.
template <ElementType T>
inline constexpr DType dtype_of = detail::DTypeOf<std::remove_cv_t<T>>::value;

}  // namespace cubist
