// Tables of the ops that a language writes as one expression. A table also tells `expand_ops` what the language has.
#pragma once

#include <span>
#include <string_view>

#include "ir/module.hpp"

namespace cubist::targets::source {

/// Sets of scalar types, with a bit for each DType.
namespace types {
using Set = std::uint32_t;
constexpr Set of(DType type) { return Set{1} << static_cast<unsigned>(type); }

inline constexpr Set boolean = of(DType::Bool);
inline constexpr Set i32 = of(DType::I32);
inline constexpr Set u32 = of(DType::U32);
inline constexpr Set i64 = of(DType::I64);
inline constexpr Set u64 = of(DType::U64);
inline constexpr Set f16 = of(DType::F16);
inline constexpr Set f32 = of(DType::F32);
inline constexpr Set f64 = of(DType::F64);
inline constexpr Set int32 = i32 | u32;
inline constexpr Set int64 = i64 | u64;
inline constexpr Set small_integers = of(DType::I8) | of(DType::U8) | of(DType::I16) | of(DType::U16);
inline constexpr Set any = ~Set{0};
}  // namespace types

struct Spelling {
  ir::Opcode code;
  /// Those that the op's type parameter may have. An op with none needs `types::any`.
  types::Set types;
  /// $0 to $9 are the operands, and $A is the first attribute. $R names the result's type and $T the type parameter;
  /// $U and $S name the unsigned and the signed integers of its shape.
  std::string_view pattern;
  std::uint8_t flags = 0;           ///< Those that the op must have.
  types::Set results = types::any;  ///< Those that its result may have, for casts.
};

/// The first row that fits the op, or null.
const Spelling* find_spelling(std::span<const Spelling> table, const ir::Op& op);

}  // namespace cubist::targets::source
