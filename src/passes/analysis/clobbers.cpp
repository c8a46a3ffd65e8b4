#include "passes/analysis/clobbers.hpp"

#include "ir/walk.hpp"
#include "passes/analysis/memory.hpp"

namespace cubist::passes {
namespace {

using namespace ir;

std::size_t slot(Space space) { return static_cast<std::size_t>(space); }

}  // namespace

Clobbers::Clobbers(const Function& function)
    : parameters_alias_(!function.is_kernel() || function.module().facts.overlap),
      read_only_(find_read_only(function)),
      roots_(function.value_count()) {}

void Clobbers::note(const Op& op) {
  const unsigned effects = op.effects();
  if (!(effects & (Writes | Orders | Asynchronous))) return;
  ++now_;
  if (op.code == Opcode::Store) {
    const Value* root = root_of(op.memory());
    roots_[root->id] = now_;
    if (!root->op) parameters_[slot(root->type.space())] = now_;
  } else if (op.callee || op.code == Opcode::InlinePtx || (effects & Asynchronous)) {
    spaces_.fill(now_);
  } else {
    spaces_[slot(Space::Global)] = spaces_[slot(Space::Shared)] = now_;
  }
}

void Clobbers::note_all(const Block& block) {
  walk(block, [&](Op& op) { note(op); });
}

bool Clobbers::changed_since(Value* pointer, Moment moment) const {
  const Value* root = root_of(pointer);
  if (read_only_[root->id]) return false;
  const std::size_t space = slot(root->type.space());
  return roots_[root->id] > moment || spaces_[space] > moment ||
         (!root->op && parameters_alias_ && parameters_[space] > moment);
}

}  // namespace cubist::passes
