// Keys as unsigned integers. The ops move a key's bits and never the number, which keeps each NaN's payload.
#pragma once

#include <cubist/ops/cube_sort.hpp>

namespace cubist::ops::sorting {

inline constexpr unsigned digit_bits = 8;
inline constexpr unsigned radix = 1U << digit_bits;

/// The unsigned integer type of the same size.
DType bits_type(DType type);

/// How keys of one type are ordered.
struct KeyOrder {
  DType type = DType::U32;
  Direction direction = Direction::Ascending;

  /// Throws an Error, with the op's name, for a type that has no order.
  void check(const char* op) const;
  unsigned digits() const { return static_cast<unsigned>(element_bytes(type)); }
  DType wide_type() const { return digits() == 8 ? DType::U64 : DType::U32; }
  /// The `radix_key` of the key with these bits.
  AnyVec operator()(const AnyVec& bits) const;
  Any operator()(const Any& bits) const { return (*this)(AnyVec(bits))[0]; }
};

/// The digit of a `radix_key` that starts at bit `shift`.
U32 digit_of(const Any& key, const U32& shift);

}  // namespace cubist::ops::sorting
