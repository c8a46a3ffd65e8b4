// The math library's functions, for the tests, the sweep and the benchmark.
#pragma once

#include <cubist/cubist.hpp>

#include "ir/op_info.hpp"

namespace cubist::test {

/// The rows of the op table from rsqrt to erf.
inline std::span<const ir::OpInfo> math_functions() {
  return {&ir::info(ir::Opcode::Rsqrt), &ir::info(ir::Opcode::Erf) + 1};
}

inline bool is_unary(ir::Opcode code) { return ir::info(code).operands.size() == 1; }

/// The function of x, of x and y, or, for powi, of x and n.
template <class T>
Vec<T> apply_function(ir::Opcode code, const Vec<T>& x, const Vec<T>& y, const Vec<int>& n) {
  if (code == ir::Opcode::Powi) return powi(x, n);
  if (is_unary(code)) return Vec<T>(lang::apply(code, {x.handle()}, Location::here()));
  return Vec<T>(lang::apply(code, {x.handle(), y.handle()}, Location::here()));
}

/// The promised error, in units in the last place.
template <class T>
double ulp_bound(ir::Opcode code) {
  if (code == ir::Opcode::Fmod) return 0;
  if (code == ir::Opcode::Pow || code == ir::Opcode::Powi) return sizeof(T) == 4 ? 1 : 2;
  return sizeof(T) == 4 ? 2 : 4;
}

}  // namespace cubist::test
