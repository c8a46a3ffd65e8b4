// Each wide value is replaced by a `concat` of narrow parts. Its users take their parts back out with `slice`, which
// leaves the `concat` unused.
#include <algorithm>
#include <ranges>

#include "ir/walk.hpp"
#include "passes/analysis/memory.hpp"
#include "passes/expand/expand.hpp"
#include "passes/vectors/pieces.hpp"
#include "passes/vectors/vectors.hpp"

namespace cubist::passes {

using namespace ir;

namespace {

class Unroller {
public:
  Unroller(Function& function, unsigned max_width) : function_(function), max_width_(max_width) {}

  void run() {
    std::vector<Type> result_types;
    for (const Type type : function_.result_types) {
      for (const Piece piece : parts_of(type)) result_types.push_back(type.with_width(piece.width));
    }
    function_.result_types = std::move(result_types);
    split_arguments(function_.body());
    walk(function_, [&](Op& op) { visit(op); });
    for (Value* pointer : pointers_) pointer->type = narrowed(pointer->type);
    eliminate_dead_code(function_);
  }

private:
  bool is_wide(Type type) const { return type.width() > max_width_; }

  std::vector<Piece> parts_of(Type type) const {
    return is_wide(type) ? cut(type.width(), max_width_) : std::vector<Piece>{{0, type.width()}};
  }

  /// The width of the new elements of an array of wide vectors, which must divide theirs.
  unsigned element_width(Type type) const { return std::min(max_width_, type.width() & -type.width()); }

  Type narrowed(Type pointer) const {
    const Type array = pointer.inner();
    const Type element = array.element().with_width(element_width(array));
    const std::uint64_t length = array.length() * (array.width() / element.width());
    return Type::pointer(array.kind() == TypeKind::Array ? Type::array(element, length) : Type::runtime_array(element),
                         pointer.space());
  }

  void visit(Op& op) {
    if (op.has(Access) && is_wide(op.memory()->type)) return split_access(op);
    if (op.has(HasRegions | Terminator) || op.code == Opcode::Call) return split_lists(op);
    if (op.code == Opcode::Alloc || op.code == Opcode::View) return note_pointer(op);
    if (op_width(op) <= max_width_) return;
    if (op.has(Each | Access)) {
      split_op(function_, op, max_width_);
    } else if (op.code == Opcode::Extract || op.code == Opcode::Insert || op.code == Opcode::Reinterpret) {
      Builder builder(function_, op);
      op.replace_with(regroup(builder, op));
    }
  }

  void note_pointer(Op& op) {
    if (!is_wide(op.result()->type)) return;
    if (op.code == Opcode::Alloc) op.attributes[0] = alloc_alignment(op);
    pointers_.push_back(op.result());
  }

  void split_access(Op& op) {
    const Type element = op.memory()->type.element();
    const unsigned width = element_width(element);
    const auto size = static_cast<std::int64_t>(element.with_width(width).size());
    Builder builder(function_, op);
    Value* scaled = builder.emit(Opcode::Mul, {op.index(), builder.integer(op.index()->type, element.width() / width)});
    for (Op* piece : split_op(function_, op, width)) {
      Builder before(function_, *piece);
      const std::int64_t step = piece->offset() / size;
      piece->operands[1] = step == 0 ? scaled : before.emit(Opcode::Add, {scaled, before.integer(scaled->type, step)});
      piece->attributes[0] %= size;
    }
  }

  Value* regroup(Builder& builder, const Op& op) const {
    Value* source = op.operands[0];
    const Type type = op.result()->type;
    if (op.code == Opcode::Reinterpret) return reinterpret(builder, source, type);
    const auto first = static_cast<unsigned>(op.attributes[0]);
    if (op.code == Opcode::Extract) return slice(builder, source, {first, type.width()});
    const auto updated = [&](Piece piece) {
      Value* part = slice(builder, source, piece);
      if (first < piece.first || first >= piece.first + piece.width) return part;
      return piece.width == 1 ? op.operands[1]
                              : builder.emit(Opcode::Insert, {part, op.operands[1]}, {first - piece.first});
    };
    return builder.concat(parts_of(type) | std::views::transform(updated) | std::ranges::to<std::vector>());
  }

  Value* reinterpret(Builder& builder, Value* source, Type to) const {
    const auto from_size = static_cast<unsigned>(source->type.scalar().size());
    const auto to_size = static_cast<unsigned>(to.scalar().size());
    const unsigned bytes = max_width_ * std::min(from_size, to_size);
    // One u64 is too many bytes for a part, so go by way of words.
    if (bytes < std::max(from_size, to_size)) {
      return reinterpret(builder, reinterpret(builder, source, unsigned_vector(4, to.size())), to);
    }
    std::vector<Value*> parts;
    for (const Piece piece : cut(static_cast<unsigned>(to.size()), bytes)) {
      Value* part = slice(builder, source, {piece.first / from_size, piece.width / from_size});
      parts.push_back(builder.reinterpret(part, to.with_width(piece.width / to_size)));
    }
    return builder.concat(parts);
  }

  /// For an op that only hands values on.
  void split_lists(Op& op) {
    Builder builder(function_, op);
    const std::vector<Value*> operands(op.operands.begin(), op.operands.end());
    op.operands.clear();
    for (Value* operand : operands) {
      if (operand->type.is_pointer()) {
        op.operands.push_back(operand);
      } else {
        for (const Piece piece : parts_of(operand->type)) op.operands.push_back(slice(builder, operand, piece));
      }
    }
    for (Block* region : op.regions) split_arguments(*region);
    if (op.next) split_definitions(op.results, *op.next, [&](Type type) { return function_.add_result(op, type); });
  }

  void split_arguments(Block& block) {
    split_definitions(block.arguments, *block.first, [&](Type type) { return function_.add_argument(block, type); });
  }

  /// Replaces the wide ones of `values` with parts, which `add` appends to it, and joins those before `first_user`.
  void split_definitions(List<Value*>& values, Op& first_user, FunctionRef<Value*(Type)> add) {
    const std::vector<Value*> old(values.begin(), values.end());
    values.clear();
    Builder builder(function_, first_user);
    for (Value* value : old) {
      if (!is_wide(value->type) || value->type.is_pointer()) {
        if (is_wide(value->type)) pointers_.push_back(value);
        values.push_back(value);
        continue;
      }
      std::vector<Value*> parts;
      for (const Piece piece : parts_of(value->type)) parts.push_back(add(value->type.with_width(piece.width)));
      value->replacement = builder.concat(parts);
    }
  }

  Function& function_;
  unsigned max_width_;
  /// To arrays of wide vectors. They keep their types until their accesses have been split.
  std::vector<Value*> pointers_;
};

}  // namespace

void unroll_vectors(Module& module, unsigned max_width) {
  // Sums, dot products and run-time components expand into ops that can be split.
  expand_ops(module, "unroll_vectors",
             [&](const Op& op) { return op.has(Each) || !op.has(Derived) || op_width(op) <= max_width; });
  for (Function* function : module.functions) Unroller(*function, max_width).run();
  verify_after(module, "unroll_vectors");
}

}  // namespace cubist::passes
