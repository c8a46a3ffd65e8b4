#include <algorithm>
#include <bit>

#include "ir/builder.hpp"
#include "passes/analysis/clobbers.hpp"
#include "passes/passes.hpp"

namespace cubist::passes {
namespace {

using namespace ir;

/// A store counts as the load that would read it back.
bool is_plain_access(const Op& op) { return op.code == Opcode::Load || op.code == Opcode::Store; }
std::size_t compared_operands(const Op& op) { return is_plain_access(op) ? 3 : op.operands.size(); }

std::uint64_t hash(const Op& op) {
  constexpr std::uint64_t mixer = 0x9e3779b97f4a7c15;
  std::uint64_t sum = static_cast<unsigned>(is_plain_access(op) ? Opcode::Load : op.code);
  for (std::size_t i = 0; i < compared_operands(op); ++i) {
    const std::uint64_t id = (op.operands[i]->id + 1) * mixer;
    sum = (i == 1 && op.has(Commutative) ? sum : sum * 31) + (id ^ id >> 29);
  }
  for (const std::int64_t attribute : op.attributes) sum = sum * mixer + static_cast<std::uint64_t>(attribute);
  return sum * mixer;
}

bool are_alike(const Op& a, const Op& b) {
  if (a.attributes != b.attributes) return false;
  if (is_plain_access(a) && is_plain_access(b)) {
    return std::equal(a.operands.begin(), a.operands.begin() + 3, b.operands.begin()) &&
           a.type_parameter() == b.type_parameter();
  }
  const auto same_type = [](const Value* x, const Value* y) { return x->type == y->type; };
  if (a.code != b.code || a.flags != b.flags || a.callee != b.callee || a.text != b.text ||
      !std::equal(a.results.begin(), a.results.end(), b.results.begin(), b.results.end(), same_type)) {
    return false;
  }
  return a.operands == b.operands ||
         (a.has(Commutative) && a.operands[0] == b.operands[1] && a.operands[1] == b.operands[0]);
}

class Merger {
public:
  explicit Merger(Function& function)
      : function_(function), clobbers_(function), table_(std::bit_ceil(2 * std::size_t{function.op_count()} + 2)) {}

  bool visit(const Block& block) {
    const auto scope = static_cast<std::uint32_t>(open_.size());
    open_.push_back(true);
    for (Op& op : block) {
      op.resolve_operands();
      // A later trip comes after all of the loop's writes.
      if (op.code == Opcode::Loop) clobbers_.note_all(*op.regions[0]);
      for (const Block* region : op.regions) visit(*region);
      clobbers_.note(op);
      if (is_plain_access(op) || (op.effects() == Pure && !op.has(HasRegions | Terminator))) merge(op, scope);
    }
    open_[scope] = false;
    return changed_;
  }

private:
  struct Entry {
    Op* op = nullptr;
    std::uint32_t scope = 0;
    Clobbers::Moment moment = 0;
  };

  Entry& find(const Op& op) {
    std::size_t slot = hash(op) >> (64 - std::countr_zero(table_.size()));
    while (table_[slot].op && !are_alike(*table_[slot].op, op)) slot = (slot + 1) % table_.size();
    return table_[slot];
  }

  void merge(Op& op, std::uint32_t scope) {
    Entry& entry = find(op);
    const bool is_stale = !entry.op || !open_[entry.scope] || op.code == Opcode::Store ||
                          (op.code == Opcode::Load && clobbers_.changed_since(op.memory(), entry.moment));
    if (is_stale) {
      entry = {&op, scope, clobbers_.now()};
      return;
    }
    changed_ = true;
    if (entry.op->code != Opcode::Store) return op.replace_with(entry.op->results);
    Builder b(function_, op);
    Value* stored = entry.op->operands[3];
    op.replace_with(op.guard()->is_constant(1)
                        ? stored
                        : b.emit(Opcode::Select, {op.guard(), stored, b.constant(stored->type, 0)}));
  }

  Function& function_;
  Clobbers clobbers_;
  /// Open addressing. An entry whose block has been left stays until an op like it takes its place.
  std::vector<Entry> table_;
  std::vector<bool> open_;
  bool changed_ = false;
};

}  // namespace

bool eliminate_common_subexpressions(Function& function) { return Merger(function).visit(function.body()); }

}  // namespace cubist::passes
