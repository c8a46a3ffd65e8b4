// What each scalar op means. The constant folder and the `check` device both ask here.
#pragma once

#include <array>
#include <cstdint>

#include "ir/op_info.hpp"

namespace cubist::ir {

/// Scalars travel as their bits, zero-extended.
using ScalarOperands = std::array<std::uint64_t, 3>;

/// Whether `evaluate` defines this op on this type: each pure op with the Each trait that is not Derived, on any
/// type that is not complex and holds one value. A `cast` needs that of its result too.
bool can_evaluate(Opcode code, DType type);

/// One component of an op whose type parameter is `type`. `result` is the result's scalar type.
std::uint64_t evaluate(Opcode code, DType type, DType result, const ScalarOperands& operands);

/// The `cast` op.
std::uint64_t convert(DType from, DType to, std::uint64_t bits);

/// The exact value of a float or minifloat, and the conversion to one from a double.
double decode_float(DType type, std::uint64_t bits);
std::uint64_t encode_float(DType type, double value);

/// The low `bits` bits set.
constexpr std::uint64_t low_mask(unsigned bits) {
  return bits >= 64 ? ~std::uint64_t{0} : (std::uint64_t{1} << bits) - 1;
}
constexpr std::int64_t sign_extend(std::uint64_t value, unsigned bits) {
  return static_cast<std::int64_t>(value << (64 - bits)) >> (64 - bits);
}

}  // namespace cubist::ir
