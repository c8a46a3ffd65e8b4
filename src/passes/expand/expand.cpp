#include "passes/expand/expand.hpp"

#include <array>

#include "passes/exact/exact.hpp"
#include "passes/math/math.hpp"
#include "passes/narrow/narrow.hpp"
#include "passes/passes.hpp"
#include "support/fail.hpp"

namespace cubist::passes {
namespace {

using namespace ir;

constexpr std::array expansions{expand_narrow_op, expand_integer_op, expand_float_op, expand_vector_op,
                                expand_position,  expand_plane_op,   expand_math_op,  expand_exact_op};

class Expander {
public:
  Expander(Function& function, std::string_view target, FunctionRef<bool(const Op&)> native)
      : function_(function), target_(target), native_(native) {}

  /// Takes the ops from `first` up to, but without, `end`.
  void expand(Op* first, const Op* end, unsigned depth) {
    for (Op* op = first; op != end;) {
      Op* const next = op->next;
      op->resolve_operands();
      if (native_(*op)) {
        for (const Block* region : op->regions) expand(region->first, nullptr, depth);
      } else {
        replace(*op, depth);
      }
      op = next;
    }
  }

private:
  /// Deeper than this, expansions are taken to need each other.
  static constexpr unsigned max_depth = 32;

  void replace(Op& op, unsigned depth) {
    const Op* const before = op.previous;
    Builder builder(function_, op);
    builder.flags &= ~InDomain;
    for (Expansion* expansion : expansions) {
      Value* value = depth < max_depth ? expansion(builder, op) : nullptr;
      if (!value) continue;
      expand(before ? before->next : op.parent->first, &op, depth + 1);
      return op.replace_with(value);
    }
    if (op.code == Opcode::InlinePtx) {
      fail_at(op.location, "inline_ptx needs a CUDA device, and this kernel is compiled for {}", target_);
    }
    const Type type = op.type_parameter();
    fail_at(op.location, "{} cannot run {}{}", target_, op.info().name, type ? " on " + type.text() : "");
  }

  Function& function_;
  std::string_view target_;
  FunctionRef<bool(const Op&)> native_;
};

}  // namespace

void expand_ops(Module& module, std::string_view target, FunctionRef<bool(const Op&)> native) {
  // NOLINTNEXTLINE(modernize-loop-convert): expansions add functions
  for (std::size_t i = 0; i < module.functions.size(); ++i) {
    Function& function = *module.functions[i];
    Expander(function, target, native).expand(function.body().first, nullptr, 0);
  }
  verify_after(module, "expand_ops");
}

}  // namespace cubist::passes
