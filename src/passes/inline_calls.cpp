#include "ir/walk.hpp"
#include "passes/passes.hpp"

namespace cubist::passes {
namespace {

using namespace ir;

bool is_shared_alloc(const Op& op) { return op.code == Opcode::Alloc && op.result()->type.space() == Space::Shared; }

/// A function's shared array is one array however often the function is called, so it must not be copied with the
/// body. Each moves to the kernel, and comes down as a parameter.
void move_shared_to_kernel(Module& module) {
  Function& kernel = module.kernel();
  std::unordered_map<const Function*, std::vector<Value*>> needs;
  for (Function* function : callees_first(module)) {
    std::unordered_map<const Value*, Value*> parameters;
    const auto import = [&](Value* array) {
      if (function == &kernel) return array;
      Value*& parameter = parameters[array];
      if (!parameter) {
        parameter = function->add_argument(function->body(), array->type);
        needs[function].push_back(array);
      }
      return parameter;
    };
    walk(*function, [&](Op& op) {
      if (op.callee) {
        for (Value* array : needs[op.callee]) op.operands.push_back(import(array));
      } else if (function != &kernel && is_shared_alloc(op)) {
        Builder at_start(kernel, *kernel.body().first);
        op.replace_with(import(Cloner().clone(at_start, op).result()));
      }
    });
  }
}

/// The body goes into a scope, and its returns become breaks.
void inline_call(Function& caller, Op& call) {
  const Function& callee = *call.callee;
  Cloner cloner;
  for (std::size_t i = 0; i < call.operands.size(); ++i) cloner.map(callee.parameters()[i], call.operands[i]);
  Builder builder(caller, call);
  Op& scope = builder.create_loop({}, callee.result_types);
  Builder inside = builder.at_end(*scope.regions[0]);
  for (const Op& op : callee.body()) cloner.clone(inside, op);
  walk(*scope.regions[0], [&](Op& op) {
    if (op.code != Opcode::Return) return;
    op.code = Opcode::Break;
    op.target = &scope;
  });
  call.replace_with(scope.results);
}

}  // namespace

void inline_calls(Module& module, bool (&wanted)(const Op& call)) {
  if (module.functions.size() == 1) return;
  drop_uncalled_functions(module);
  move_shared_to_kernel(module);
  for (Function* function : callees_first(module)) {
    walk(*function, [&](Op& op) {
      if (op.callee && wanted(op)) inline_call(*function, op);
    });
  }
  drop_uncalled_functions(module);
  verify_after(module, "inline_calls");
}

}  // namespace cubist::passes
