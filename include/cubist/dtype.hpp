// Element types as run-time values.
#pragma once

#include <cstdint>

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

}  // namespace cubist
