// Visiting and copying ops.
#pragma once

#include "ir/builder.hpp"
#include "support/function_ref.hpp"

namespace cubist::ir {

/// Visits each op in order, and then the ops in its regions unless the visit erased it. Operands are resolved before
/// the visit, which may replace or erase its op and insert others before it; those are not visited.
void walk(const Block& block, FunctionRef<void(Op&)> visit);
inline void walk(const Function& function, FunctionRef<void(Op&)> visit) { walk(function.body(), visit); }

/// Walks the function and replaces each op for which `replace`, given a builder before the op, returns a value.
/// Returns whether any was.
bool rewrite(Function& function, FunctionRef<Value*(Builder&, Op&)> replace);

/// How many operands name each value, by id.
std::vector<std::uint32_t> count_uses(const Function& function);

/// The Effect bits of the op and of all inside it. A jump that stays inside it does not count.
unsigned deep_effects(const Op& op);

/// The module's functions that the kernel reaches, each after all that it calls.
std::vector<Function*> callees_first(const Module& module);

/// Removes the functions that the kernel does not reach.
void drop_uncalled_functions(Module& module);

/// Copies ops, within a function or between functions of one module.
class Cloner {
public:
  /// Copies use `to` where the originals use `from`. An unmapped value stands for itself.
  void map(const Value* from, Value* to) { values_[from] = to; }
  /// Copied jumps to the loop `from` go to `to`.
  void map(const Op* from, Op* to) { loops_[from] = to; }
  Value* lookup(Builder& builder, Value* value) const;

  /// Copies the op with its regions, location and flags, and maps its results.
  Op& clone(Builder& builder, const Op& op);

private:
  std::unordered_map<const Value*, Value*> values_;
  std::unordered_map<const Op*, Op*> loops_;
};

}  // namespace cubist::ir
