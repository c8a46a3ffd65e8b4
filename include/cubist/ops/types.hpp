// The element types that operations compute in and give.
#pragma once

#include <algorithm>
#include <tuple>

#include <cubist/any_buffer.hpp>
#include <cubist/numbers.hpp>

namespace cubist::ops {

constexpr bool is_integer(DType type) { return type >= DType::I8 && type <= DType::U64; }
constexpr bool is_unsigned(DType type) { return type >= DType::U8 && type <= DType::U64; }
/// Any real float that holds one value, however narrow.
constexpr bool is_float(DType type) { return type >= DType::F16 && type <= DType::E2M1; }
constexpr bool is_complex(DType type) { return type == DType::C32 || type == DType::C64; }

/// What arithmetic on the type is done in: f32 for narrow floats, and otherwise the type itself.
constexpr DType computed_type(DType type) { return is_float(type) && type != DType::F64 ? DType::F32 : type; }

/// What many values of the type are added up in: as `computed_type`, but with 32 bits for bools and narrow integers.
constexpr DType accumulator_type(DType type) {
  if (type == DType::U8 || type == DType::U16) return DType::U32;
  return type <= DType::I16 ? DType::I32 : computed_type(type);
}

/// The type of a result that has fractions: f32 for bools and integers, and otherwise the type itself.
constexpr DType fractional_type(DType type) { return type <= DType::U64 ? DType::F32 : type; }

/// The type in which tensors of two types meet. Bools give way to integers, those to floats, and those to complex
/// numbers. Within a kind it is the narrowest type that holds both, where two floats meet in f32 or f64.
constexpr DType common_type(DType a, DType b) {
  const DType low = std::min(a, b), high = std::max(a, b);
  if (low == high || low == DType::Bool) return high;
  if (is_integer(high)) {
    if (is_unsigned(low) == is_unsigned(high)) return high;
    const auto holds_unsigned = static_cast<DType>(static_cast<int>(high) - 3);
    return std::max(low, std::min(holds_unsigned, DType::I64));
  }
  if (is_integer(low)) return high;
  const bool is_double = low == DType::F64 || high == DType::F64 || high == DType::C64;
  if (is_complex(high)) return is_double ? DType::C64 : DType::C32;
  return is_double ? DType::F64 : DType::F32;
}

/// The host type of a `DType`.
template <DType Type>
using HostType =
    std::tuple_element_t<static_cast<std::size_t>(Type),
                         std::tuple<bool, std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t,
                                    std::uint16_t, std::uint32_t, std::uint64_t, f16, bf16, tf32, flex32, float, double,
                                    e4m3, e5m2, ue8m0, e3m2, e2m3, e2m1, e2m1x2, c32, c64>>;

namespace impl {
template <auto Rule, class... Ts>
struct RuleResult {
  using type = any_t;
};
template <auto Rule, ElementType... Ts>
struct RuleResult<Rule, Ts...> {
  using type = HostType<Rule(dtype_of<Ts>...)>;
};
}  // namespace impl

/// The element type that a function of `DType`s gives for these, as in `Ruled<accumulator_type, T>`; or `any_t` if one
/// of them is.
template <auto Rule, class... Ts>
using Ruled = typename impl::RuleResult<Rule, Ts...>::type;

}  // namespace cubist::ops
