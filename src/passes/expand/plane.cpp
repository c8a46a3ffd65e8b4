#include "passes/expand/expand.hpp"

namespace cubist::passes {

ir::Value* expand_plane_op(ir::Builder& /*builder*/, const ir::Op& /*op*/) { return nullptr; }

}  // namespace cubist::passes
