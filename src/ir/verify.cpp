// The rules of structure: scopes, terminators, jumps and calls.
#include "ir/verify.hpp"

#include <algorithm>
#include <bit>

#include "ir/matrix.hpp"
#include "support/fail.hpp"

namespace cubist::ir {
namespace {

Type type_of(const Value* value) { return value->type; }
Type type_of(Type type) { return type; }

template <class Given, class Wanted>
void verify_types(const Op& op, const Given& given, const Wanted& wanted) {
  if (given.size() != wanted.size()) {
    fail_at(op.location, "{} has {} values where {} are needed", op.info().name, given.size(), wanted.size());
  }
  for (std::size_t i = 0; i < given.size(); ++i) {
    if (type_of(given[i]) == type_of(wanted[i])) continue;
    fail_at(op.location, "{} has {} where {} is needed", op.info().name, type_of(given[i]).text(),
            type_of(wanted[i]).text());
  }
}

class FunctionVerifier {
public:
  explicit FunctionVerifier(const Function& function) : function_(function), visible_(function.value_count()) {}

  /// Returns the calls.
  std::vector<const Op*> verify() {
    verify_header();
    verify_block(function_.body(), 0);
    return std::move(calls_);
  }

private:
  void verify_header() const {
    const Location where = function_.body().first ? function_.body().first->location : Location{};
    const bool is_kernel = function_.is_kernel();
    for (const Value* parameter : function_.parameters()) {
      const Type type = parameter->type;
      const bool is_buffer =
          type.is_pointer() && type.space() == Space::Global && type.inner().kind() == TypeKind::RuntimeArray;
      const bool fits_slot = is_buffer || (type.kind() == TypeKind::Scalar && type.size() <= 8);
      if (is_kernel ? fits_slot : type.is_value() || type.is_pointer()) continue;
      fail_at(where, "\"{}\" cannot take {}", function_.name, type.text());
    }
    for (const Type type : function_.result_types) {
      if (is_kernel || !type.is_value()) fail_at(where, "\"{}\" cannot return {}", function_.name, type.text());
    }
  }

  void show(const List<Value*>& values, bool visible) {
    for (const Value* value : values) visible_[value->id] = visible ? value : nullptr;
  }

  void verify_block(const Block& block, unsigned depth) {
    const Location where = block.owner ? block.owner->location : Location{};
    if (depth > max_nesting) fail_at(where, "blocks nest more than {} deep", max_nesting);
    if (!block.last || !block.last->has(Terminator)) fail_at(where, "a block has no terminator");
    show(block.arguments, true);
    for (Op& op : block) {
      if (op.parent != &block) fail_at(op.location, "{} is linked into the wrong block", op.info().name);
      if (op.has(Terminator) && op.next) fail_at(op.location, "{} must end its block", op.info().name);
      op.resolve_operands();
      for (const Value* operand : op.operands) verify_use(op, *operand);
      verify_signature(op, function_.module().facts);
      verify_control(op);
      for (const Block* region : op.regions) {
        if (region->owner != &op) fail_at(op.location, "a block of {} has another owner", op.info().name);
        verify_block(*region, depth + 1);
      }
      for (const Value* result : op.results) {
        if (result->op != &op || result->replacement) fail_at(op.location, "a result of {} is stale", op.info().name);
      }
      show(op.results, true);
    }
    for (const Op& op : block) show(op.results, false);
    show(block.arguments, false);
  }

  void verify_use(const Op& op, const Value& operand) const {
    const std::string_view name = op.info().name;
    if (operand.id >= visible_.size() || (!operand.is_constant() && visible_[operand.id] != &operand)) {
      fail_at(op.location, "{} uses a value that is not defined here", name);
    }
    const bool wants_variable = (op.code == Opcode::Get || op.code == Opcode::Set) && &operand == op.operands[0];
    const bool is_variable = operand.from(Opcode::Variable) != nullptr;
    if (wants_variable != is_variable || (op.code == Opcode::Set && op.operands.back()->from(Opcode::Variable))) {
      fail_at(op.location, "a variable is the first operand of get and set, and nothing else; {} breaks that", name);
    }
    if (op.info().operands == "*" && op.code != Opcode::Call && op.code != Opcode::InlinePtx &&
        !is_matrix_op(op.code) && !is_async_op(op.code) && !operand.type.is_value()) {
      fail_at(op.location, "{} takes only scalars and vectors, not {}", name, operand.type.text());
    }
  }

  void verify_control(const Op& op) {
    verify_region_count(op);
    const Op* owner = op.parent->owner;
    switch (op.code) {
    case Opcode::Loop: return verify_types(op, op.operands, op.regions[0]->arguments);
    case Opcode::Yield:
      if (!owner || owner->code == Opcode::Loop) fail_at(op.location, "yield ends only a block of if or switch");
      return verify_types(op, op.operands, owner->results);
    case Opcode::Break:
    case Opcode::Continue:
      if (!op.target || op.target->code != Opcode::Loop || !op.is_inside(*op.target)) {
        fail_at(op.location, "{} is outside its loop", op.info().name);
      }
      return verify_types(op, op.operands,
                          op.code == Opcode::Break ? op.target->results : op.target->regions[0]->arguments);
    case Opcode::Cluster:
    case Opcode::TensorMap:
      if (!function_.is_kernel()) fail_at(op.location, "{} works only in the kernel, not in a `call`", op.info().name);
      return;
    case Opcode::Return: return verify_types(op, op.operands, function_.result_types);
    case Opcode::Call:
      calls_.push_back(&op);
      verify_types(op, op.operands, op.callee->parameters());
      return verify_types(op, op.results, op.callee->result_types);
    default: return;
    }
  }

  static void verify_region_count(const Op& op) {
    std::size_t wanted = 0;
    if (op.code == Opcode::Loop) wanted = 1;
    if (op.code == Opcode::If) wanted = 2;
    if (op.code == Opcode::Switch) wanted = op.attributes.size() + 1;
    if (op.regions.size() != wanted) {
      fail_at(op.location, "{} has {} blocks where {} are needed", op.info().name, op.regions.size(), wanted);
    }
  }

  const Function& function_;
  std::vector<const Value*> visible_;
  std::vector<const Op*> calls_;
};

/// Refuses recursion, and chains of calls that would overflow the stack of a pass.
class CallGraph {
public:
  void add(const Function& function, std::vector<const Op*> calls) { nodes_[&function].calls = std::move(calls); }

  /// The length of the longest chain of calls from `function`.
  unsigned height(const Function& function, unsigned depth) {
    Node& node = nodes_.at(&function);
    if (node.height) return *node.height;
    node.open = true;
    unsigned result = 0;
    for (const Op* call : node.calls) {
      const auto callee = nodes_.find(call->callee);
      if (callee == nodes_.end()) fail_at(call->location, "\"{}\" is not in the module", call->callee->name);
      if (callee->second.open || call->callee->is_kernel()) {
        fail_at(call->location, "\"{}\" calls itself, and a device has no recursion", call->callee->name);
      }
      if (depth < max_call_depth) result = std::max(result, 1 + height(*call->callee, depth + 1));
      if (depth >= max_call_depth || result > max_call_depth) {
        fail_at(call->location, "calls nest more than {} deep", max_call_depth);
      }
    }
    node.open = false;
    node.height = result;
    return result;
  }

private:
  static constexpr unsigned max_call_depth = 64;

  struct Node {
    std::vector<const Op*> calls;
    std::optional<unsigned> height;
    bool open = false;
  };
  std::unordered_map<const Function*, Node> nodes_;
};

}  // namespace

void verify_facts(const LaunchFacts& facts) {
  constexpr std::int64_t max_units = 1 << 16;
  const auto [x, y, z] = facts.units;
  if (std::min({x, y, z}) < 1 || std::max({x, y, z}) > max_units || facts.units.count() > max_units) {
    fail("a cube has 1 to {} units, not {} x {} x {}", max_units, x, y, z);
  }
  if (!std::has_single_bit(facts.plane_size) || facts.plane_size > 128) {
    fail("a plane's size is a power of two up to 128, not {}", facts.plane_size);
  }
}

void verify(const Module& module) {
  verify_facts(module.facts);
  CallGraph graph;
  for (const Function* function : module.functions) graph.add(*function, FunctionVerifier(*function).verify());
  for (const Function* function : module.functions) graph.height(*function, 0);
}

}  // namespace cubist::ir
