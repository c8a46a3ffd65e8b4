#include "passes/narrow/narrow.hpp"

namespace cubist::passes {

ir::Value* expand_narrow_op(ir::Builder& /*builder*/, const ir::Op& /*op*/) { return nullptr; }

void lower_complex(ir::Module& /*module*/) {}

}  // namespace cubist::passes
