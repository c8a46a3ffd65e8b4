#include "ir/walk.hpp"
#include "passes/analysis/ranges.hpp"
#include "passes/passes.hpp"

namespace cubist::passes {
namespace {

using namespace ir;

/// Far inside what an address instruction can add.
constexpr std::uint64_t max_offset = 1 << 22;
constexpr unsigned max_depth = 5;

/// Splits indices into a rest and a constant. It follows only ops that never wrap, so both parts are natural numbers
/// and their sum is the index in any width.
class Splitter {
public:
  explicit Splitter(const Ranges& ranges) : ranges_(ranges) {}

  /// At most `max_offset + 1`, which stands for too much.
  std::uint64_t constant_part(const Value& value, unsigned depth = 0) const {
    if (value.is_constant()) return std::min(value.bits, max_offset + 1);
    const Op* op = value.op;
    if (!op || depth == max_depth || !can_follow(*op)) return 0;
    const std::uint64_t first = constant_part(*op->operands[0], depth + 1);
    if (op->code == Opcode::Cast) return first;
    const std::uint64_t second = constant_part(*op->operands[1], depth + 1);
    if (op->code == Opcode::ShiftLeft) return std::min(first << std::min<std::uint64_t>(second, 32), max_offset + 1);
    return std::min(op->code == Opcode::Add ? first + second : first * second, max_offset + 1);
  }

  Value* rest(Builder& b, Value* value, unsigned depth = 0) const {
    if (constant_part(*value, depth) == 0) return value;
    if (value->is_constant()) return b.constant(value->type, 0);
    const Op& op = *value->op;
    Value* first = rest(b, op.operands[0], depth + 1);
    if (op.code == Opcode::Cast) return b.cast(first, value->type.dtype());
    b.flags = op.flags;
    return b.emit(op.code, {first, op.code == Opcode::Add ? rest(b, op.operands[1], depth + 1) : op.operands[1]});
  }

private:
  bool can_follow(const Op& op) const {
    if (op.code == Opcode::Cast) {
      const Value& from = *op.operands[0];
      return from.type.is_integer() && from.type.size() <= op.result()->type.size() &&
             (!from.type.is_signed() || ranges_.of(from).is_natural(from.type));
    }
    const bool scales = (op.code == Opcode::Mul || op.code == Opcode::ShiftLeft) && op.operands[1]->is_constant();
    return (scales || op.code == Opcode::Add) && ranges_.never_wraps(op);
  }

  const Ranges& ranges_;
};

}  // namespace

bool fold_offsets(Function& function) {
  const Ranges ranges(function);
  const Splitter splitter(ranges);
  bool changed = false;
  walk(function, [&](Op& op) {
    if (!op.has(Access) || op.index()->is_constant() || op.memory()->type.element().size() > max_offset) return;
    const std::uint64_t bytes = splitter.constant_part(*op.index()) * op.memory()->type.element().size();
    if (bytes == 0 || bytes > max_offset || op.offset() > std::int64_t{max_offset}) return;
    if (bytes % op.type_parameter().scalar().alignment() != 0) return;
    Builder b(function, op);
    op.operands[1] = splitter.rest(b, op.index());
    op.attributes[0] += static_cast<std::int64_t>(bytes);
    changed = true;
  });
  return changed;
}

}  // namespace cubist::passes
