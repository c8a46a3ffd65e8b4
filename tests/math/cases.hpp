// Arguments for the math functions, and their results according to MPFR.
#pragma once

#include <vector>

#include <cubist/ir/opcode.hpp>

namespace cubist::test {

/// The operands of one call. Unary functions ignore `y`, and powi takes it as an int.
struct Arguments {
  double x = 0;
  double y = 0;
};

/// Zeros, infinities, NaN, the ends of T's range and small whole numbers; for a binary function, each pair of them.
template <class T>
std::vector<Arguments> special_arguments(ir::Opcode code);

/// Those, the places where the algorithms change course or lose the most, and seeded samples of several scales.
template <class T>
std::vector<Arguments> all_arguments(ir::Opcode code);

/// `count` seeded samples, spread evenly from `low` to `high`.
std::vector<Arguments> uniform_arguments(Arguments low, Arguments high, unsigned count);

/// The result, with 64 bits of precision and a range far wider than a double's.
long double exact_result(ir::Opcode code, Arguments arguments);

/// The error in units in the last place; infinite for a wrong sign or a wrong NaN. Infinity counts as the power of 2
/// after T's greatest number.
template <class T>
double ulp_error(T result, long double exact);

}  // namespace cubist::test
