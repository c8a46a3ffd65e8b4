// What the tests of matmul and conv share.
#pragma once

#include <cubist/ops/matmul.hpp>

#include "ops/common.hpp"
#include "support.hpp"

namespace cubist::test {

/// Values from -2 to 2, or for an integer type its whole range up to 8 bits.
inline HostTensor factor_values(Cases& cases, const Dims& shape, DType type) {
  if (!ops::is_integer(type)) return cases.values(shape);
  return ops::is_unsigned(type) ? cases.integers(shape, 0, 255) : cases.integers(shape, -128, 127);
}

/// For sums of `depth` products of such values, in any order. Each addition is off by at most an epsilon of a partial
/// sum, which with random signs stays under 6 sqrt(depth); and errors of random signs add up as sqrt(depth) does.
inline Tolerance product_tolerance(DType a, DType b, std::int64_t depth) {
  // Tensor cores keep 14 bits of a short sum of fp8 products.
  const bool is_fp8 = std::min(a, b) >= DType::E4M3;
  const double each = is_fp8 ? 0x1p-13 : epsilon(ops::computed_type(ops::product_type(a, b)));
  return {.ulps = 1, .absolute = 8 * each * static_cast<double>(depth)};
}

}  // namespace cubist::test
