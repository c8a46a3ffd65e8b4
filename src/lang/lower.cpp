// From the recorded tree to IR. Only nodes that are assigned become variables, and landings become jumps.
#include <ranges>
#include <utility>
#include <vector>

#include "ir/builder.hpp"
#include "lang/tree.hpp"

namespace cubist::lang {
namespace {

using ir::Builder;
using ir::Value;

/// The Result nodes of `node`.
std::vector<ir::Type> result_types(const Node& node) {
  std::vector<ir::Type> types;
  for (const Node* next = node.next; next && next->kind == Kind::Result; next = next->next) types.push_back(next->type);
  return types;
}

/// Whether a block is short, and so harmless that it may run where it would have been skipped.
bool may_speculate(const Block& block) {
  constexpr unsigned most_ops = 8;
  unsigned ops = 0;
  for (const Node* node = block.first; node; node = node->next) {
    if (node->kind == Kind::Constant || node->kind == Kind::Copy || node->kind == Kind::Vector) continue;
    if (node->kind == Kind::Logic && may_speculate(node->blocks[0])) continue;
    const ir::OpInfo& row = ir::info(node->code);
    const bool divides = node->code == Opcode::Div || node->code == Opcode::Rem;
    const bool is_simple = row.effects == ir::Pure && row.has(ir::Each) && !row.has(ir::Derived) && !divides;
    if (node->kind != Kind::Op || !is_simple || ++ops > most_ops) return false;
  }
  return true;
}

class Lowering {
public:
  explicit Lowering(ir::Function& function) : function_(&function) {}

  void lower_function(Block& root) {
    Builder builder(*function_);
    const Landing end = end_of(root, {});
    if (lower_nodes(builder, root, end)) jump(builder, end);
  }

private:
  /// A Loop or Body that is being lowered.
  struct Target {
    const Node* node;
    ir::Op* op;
    Landing after;
  };

  /// Where control goes from the end of the block, given where it goes by falling out of it.
  static Landing end_of(const Block& block, const Landing& fall) {
    if (block.landed) return block.landing;
    const Landing& usual = usual_end(block).landing;
    return block.last->kind == Kind::Choice && arms_agree(*block.last) && usual.results.empty() ? usual : fall;
  }

  static Value* read(Builder& builder, const Node& node) {
    return node.assigned ? builder.emit(Opcode::Get, {node.lowered}) : node.lowered;
  }

  std::span<Value* const> read(Builder& builder, std::span<Node* const> nodes) {
    values_.clear();
    for (const Node* node : nodes) values_.push_back(read(builder, *node));
    return values_;
  }

  static void define(Builder& builder, Node& node, Value* value) {
    node.lowered = node.assigned ? builder.emit(Opcode::Variable, {value}) : value;
  }

  static void define_results(Builder& builder, const Node& node, std::span<Value* const> values) {
    Node* result = node.next;
    for (Value* value : values) define(builder, *std::exchange(result, result->next), value);
  }

  // Each function that returns a bool says whether control can go on after what it has lowered.

  bool lower_nodes(Builder& builder, const Block& block, const Landing& end) {
    for (Node* node = block.first; node; node = node->next) {
      builder.location = node->where;
      if (!lower_node(builder, *node, node->next ? Landing{node->next, false} : end)) return false;
    }
    return true;
  }

  bool lower_node(Builder& builder, Node& node, const Landing& after) {
    switch (node.kind) {
    case Kind::Constant: define(builder, node, builder.constant(node.type, node.attributes[0])); break;
    case Kind::Parameter: lower_parameter(builder, node); break;
    case Kind::Copy:
    case Kind::Vector: define(builder, node, builder.splat(read(builder, *node.operands[0]), node.type.width())); break;
    case Kind::Assign: builder.emit(Opcode::Set, {node.operands[0]->lowered, read(builder, *node.operands[1])}); break;
    case Kind::Op: lower_op(builder, node); return node.code != Opcode::Exit;
    case Kind::Result: break;
    case Kind::Choice: return lower_choice(builder, node, after);
    case Kind::Loop: lower_loop(builder, node, after); break;
    case Kind::Test: lower_test(builder, node); break;
    case Kind::Logic: lower_logic(builder, node); break;
    case Kind::Body: return lower_body(builder, node);
    case Kind::Leave: jump(builder, {node.target, true, node.operands}); return false;
    }
    return true;
  }

  void lower_parameter(Builder& builder, Node& node) {
    Value* parameter = function_->add_argument(function_->body(), node.type);
    if (!node.attributes.empty()) parameter->bits = node.attributes[0];
    define(builder, node, parameter);
  }

  void lower_op(Builder& builder, Node& node) {
    const std::span<Value* const> operands = read(builder, node.operands);
    if (node.callee) return define_results(builder, node, builder.call(*node.callee, operands).results);
    builder.flags = node.flags;
    ir::Op& op = node.type ? builder.create(node.code, operands, {node.type}, node.attributes)
                           : builder.create(node.code, operands, result_types(node), node.attributes);
    builder.flags = 0;
    if (!node.text.empty()) op.text = builder.module().keep(node.text);
    if (node.type) return define(builder, node, op.result());
    define_results(builder, node, op.results);
  }

  bool lower_choice(Builder& builder, const Node& node, const Landing& after) {
    Value* tag = read(builder, *node.operands[0]);
    ir::Op& op = node.code == Opcode::If ? builder.create_if(tag) : builder.create_switch(tag, node.attributes);
    bool falls = false;
    for (std::size_t i = 0; i < node.blocks.size(); ++i) {
      Builder inner = builder.at_end(*op.regions[i]);
      const Landing end = end_of(node.blocks[i], after);
      if (!lower_nodes(inner, node.blocks[i], end)) continue;
      if (end.same_place(after) && end.results.empty()) {
        inner.create(Opcode::Yield);
        falls = true;
      } else {
        jump(inner, end);
      }
    }
    if (!falls) builder.create(Opcode::Unreachable);
    return falls;
  }

  void lower_loop(Builder& builder, Node& node, const Landing& after) {
    ir::Op& op = builder.create_loop();
    op.attributes[0] = node.attributes[0];
    lower_target(builder, {&node, &op, after});
  }

  void lower_target(const Builder& builder, Target target) {
    targets_.push_back(target);
    Builder inner = builder.at_end(*target.op->regions[0]);
    const Block& block = target.node->blocks[0];
    const Landing end = end_of(block, {block.owner, true});
    if (lower_nodes(inner, block, end)) jump(inner, end);
    targets_.pop_back();
  }

  void lower_test(Builder& builder, const Node& node) {
    Value* condition = read(builder, *node.operands[0]);
    if (condition->is_constant(1)) return;
    const ir::Op& op = builder.create_if(condition);
    builder.at_end(*op.regions[0]).create(Opcode::Yield);
    builder.at_end(*op.regions[1]).jump(Opcode::Break, *targets_.back().op);
  }

  void lower_logic(Builder& builder, Node& node) {
    Value* left = read(builder, *node.operands[0]);
    const Block& block = node.blocks[0];
    if (may_speculate(block)) {
      lower_nodes(builder, block, block.landing);
      return define(builder, node, builder.emit(node.code, {left, read(builder, *block.last)}));
    }
    const bool is_or = node.code == Opcode::Or;
    const ir::Op& op = builder.create_if(left, {node.type});
    builder.at_end(*op.regions[is_or ? 0 : 1]).create(Opcode::Yield, {builder.boolean(is_or)});
    Builder inner = builder.at_end(*op.regions[is_or ? 1 : 0]);
    if (lower_nodes(inner, block, block.landing)) inner.create(Opcode::Yield, {read(inner, *block.last)});
    define(builder, node, op.result());
  }

  bool lower_body(Builder& builder, Node& node) {
    if (node.targeted) {
      ir::Op& op = builder.create_loop({}, result_types(node));
      // No landing outside the body can be reached from inside it.
      lower_target(builder, {&node, &op, {&node, false}});
      define_results(builder, node, op.results);
      return true;
    }
    const Block& block = node.blocks[0];
    if (!lower_nodes(builder, block, block.landing)) return false;
    define_results(builder, node, read(builder, block.landing.results));
    return true;
  }

  void jump(Builder& builder, const Landing& landing) {
    const std::span<Value* const> results = read(builder, landing.results);
    if (!landing.node) return void(builder.create(Opcode::Return, results));
    for (const auto& target : std::views::reverse(targets_)) {
      const bool is_loop = target.node->kind == Kind::Loop;
      if (landing.at_end && landing.node == target.node) {
        return void(builder.jump(is_loop ? Opcode::Continue : Opcode::Break, *target.op, results));
      }
      if (is_loop && results.empty() && landing.same_place(target.after)) {
        return void(builder.jump(Opcode::Break, *target.op));
      }
    }
    throw KernelError(builder.location, "this jump leaves no device loop, and does not end the kernel");
  }

  ir::Function* function_;
  std::vector<Target> targets_;
  std::vector<Value*> values_;
};

}  // namespace

void lower(Block& root, ir::Function& function) { Lowering(function).lower_function(root); }

}  // namespace cubist::lang
