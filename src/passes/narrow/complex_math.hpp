// Complex arithmetic and functions, as formulas in the parts. None branches.
#pragma once

#include "ir/expr.hpp"

namespace cubist::passes::narrow {

/// f32 or f64 values of one width.
struct ComplexParts {
  ir::Expr real;
  ir::Expr imag;
};

ComplexParts multiply(ComplexParts z, ComplexParts w);
ComplexParts divide(ComplexParts z, ComplexParts w);
/// Fails where the square of the divisor overflows or underflows.
ComplexParts divide_plainly(ComplexParts z, ComplexParts w);
ComplexParts sqrt(ComplexParts z);
ComplexParts exp(ComplexParts z);
ComplexParts log(ComplexParts z);
ComplexParts pow(ComplexParts z, ComplexParts w);
ComplexParts sin(ComplexParts z);
ComplexParts cos(ComplexParts z);
ComplexParts tanh(ComplexParts z);

}  // namespace cubist::passes::narrow
