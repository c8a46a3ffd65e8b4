#include "passes/math/math.hpp"

namespace cubist::passes {

ir::Value* expand_math_op(ir::Builder& /*builder*/, const ir::Op& /*op*/) { return nullptr; }

bool is_hardware_approximation(const ir::Op& /*op*/) { return false; }

}  // namespace cubist::passes
