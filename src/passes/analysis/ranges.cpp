#include "passes/analysis/ranges.hpp"

#include <algorithm>
#include <bit>

#include "ir/evaluate.hpp"
#include "passes/analysis/facts.hpp"
#include "passes/analysis/loops.hpp"

namespace cubist::passes {
namespace {

using namespace ir;

std::uint64_t operand_key(const Op& user, std::size_t operand) { return std::uint64_t{user.id} << 32 | operand; }

/// How far back an operand is worked out afresh.
constexpr unsigned lookback = 3;

}  // namespace

/// One walk. A loop's arguments get their ranges from the shape of the loop, so nothing is iterated.
class Ranges::Solver {
public:
  Solver(Ranges& result, const Function& function) : result_(result), edges_(function), facts_(function) {
    for (const Value* parameter : function.parameters()) {
      const Range whole = Range::whole(parameter->type);
      define(*parameter, parameter->type.is(Unsigned) ? whole.narrowed({0, parameter->bits}) : whole);
    }
    visit(function.body());
  }

private:
  void define(const Value& value, const Range& range) {
    result_.values_[value.id] = range;
    facts_.define(value, range);
  }

  void visit(const Block& block) {
    for (Op& op : block) {
      op.resolve_operands();
      note_known_operands(op);
      if (op.code == Opcode::Yield || op.code == Opcode::Break) {
        give_results(op.target ? *op.target : *block.owner, op);
      } else if (!op.regions.empty()) {
        visit_regions(op);
      } else if (op.results.size() == 1) {
        define(*op.result(), facts_.evaluate(op, op.result()->type == DType::Bool ? lookback : 0));
        if (op.operands.size() == 2 && op.result()->type.is_integer()) note_findings(op);
      } else {
        for (const Value* result : op.results) define(*result, Range::whole(result->type));
      }
    }
  }

  void note_known_operands(const Op& op) {
    for (std::size_t i = 0; i < op.operands.size(); ++i) {
      Value* operand = op.operands[i];
      if (operand->type != DType::Bool || operand->is_constant()) continue;
      Range range = facts_.of(operand);
      const Op* source = operand->op;
      if (!range.is_single() && source && source->has(Each) && source != op.previous)
        range = facts_.evaluate(*source, lookback);
      if (range.is_single()) result_.known_operands_[operand_key(op, i)] = range.low != 0;
    }
  }

  void note_findings(const Op& op) {
    const Type type = op.result()->type;
    const Range a = facts_.of(op.operands[0]);
    const Range b = facts_.of(op.operands[1]);
    std::uint8_t& findings = result_.ops_[op.id];
    const bool subtracts_less =
        op.code == Opcode::Sub && type.is(Unsigned) && facts_.proves_below(op.operands[1], op.operands[0], true);
    if (subtracts_less) define(*op.result(), facts_.of(op.result()).narrowed({0, a.high - b.low}));
    if (subtracts_less || is_exact(op, a, b)) findings |= Exact;
    if (a.is_natural(type) && b.is_natural(type)) findings |= NaturalOperands;
    const bool divides = op.code == Opcode::Div || op.code == Opcode::Rem;
    if (divides ? b.low > 0 && (!type.is_signed() || b.is_natural(type)) : b.high < type.scalar_bits()) {
      findings |= WithinDomain;
    }
  }

  void give_results(const Op& receiver, const Op& exit) {
    const bool is_first = &exit == edges_.exits(receiver).front();
    for (std::size_t i = 0; i < exit.operands.size(); ++i) {
      Range& range = result_.values_[receiver.results[i]->id];
      range = is_first ? facts_.of(exit.operands[i]) : range.joined(facts_.of(exit.operands[i]));
    }
  }

  void visit_regions(const Op& op) {
    for (const Value* result : op.results) result_.values_[result->id] = Range::whole(result->type);
    for (std::size_t i = 0; i < op.regions.size(); ++i) {
      const Facts::Scope scope(facts_);
      if (op.code == Opcode::Loop) define_arguments(op);
      if (op.code == Opcode::If) facts_.assume(op.operands[0], i == 0);
      if (op.code == Opcode::Switch && i < op.attributes.size()) {
        facts_.assume(op.operands[0], Range::exactly(op.attributes[i] & low_mask(op.operands[0]->type.scalar_bits())));
      }
      visit(*op.regions[i]);
    }
    if (op.code == Opcode::If && falls_through(*op.regions[0]) != falls_through(*op.regions[1])) {
      facts_.assume(op.operands[0], falls_through(*op.regions[0]));
    }
    for (const Value* result : op.results) facts_.define(*result, result_.values_[result->id]);
  }

  void define_arguments(const Op& loop) {
    const List<Value*>& arguments = loop.regions[0]->arguments;
    if (arguments.empty()) return;
    const std::optional<LoopTest> test = find_loop_test(loop);
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      Value* argument = arguments[i];
      const Range whole = Range::whole(argument->type);
      const Value* next = argument->type.is_integer() ? next_value(loop, i, edges_) : nullptr;
      const bool counts = next && next->op && next->op->operands.size() == 2;
      define(*argument, counts
                            ? whole.narrowed(of_counter({loop, test, argument, facts_.of(loop.operands[i])}, *next->op))
                            : whole);
    }
  }

  struct Counter {
    const Op& loop;
    const std::optional<LoopTest>& test;
    Value* value;
    Range first;
  };

  Range of_counter(const Counter& counter, const Op& update) const {
    const Type type = counter.value->type;
    Value* operand = update.operands[0]->resolved();
    Value* step_value = update.operands[1]->resolved();
    if (step_value == counter.value && update.has(Commutative)) std::swap(operand, step_value);
    if (operand != counter.value || !is_invariant(step_value, counter.loop)) return {};

    const Range step = facts_.of(step_value);
    const std::uint64_t most = low_mask(type.scalar_bits() - (type.is_signed() ? 1 : 0));
    const bool is_natural = counter.first.high <= most && step.high <= most;
    if (update.code == Opcode::Div || update.code == Opcode::ShiftRight)
      return is_natural ? Range{0, counter.first.high} : Range{};
    if (update.code != Opcode::Add && update.code != Opcode::Sub && update.code != Opcode::SaturatingAdd) return {};

    Range range;
    if (update.code != Opcode::SaturatingAdd) range.zero_bits = std::min(counter.first.divisor(), step.divisor()) - 1;
    if (!is_natural) return range;
    const Range staying = range_while_staying(counter);
    if (update.code == Opcode::Sub) {
      // A counter that stays only while it is at least the step cannot pass zero.
      if (staying.low >= step.high) range.high = counter.first.high;
    } else if (staying.high <= most - step.high) {
      range = {counter.first.low, std::max(counter.first.high, staying.high + step.high), range.zero_bits};
      range.zero_bits |= std::min(counter.first.divisor(), step.divisor()) - 1;
    } else if (update.code == Opcode::SaturatingAdd) {
      range = {counter.first.low, most};
    }
    return range;
  }

  /// What the loop's test says of a counter that is natural so far.
  Range range_while_staying(const Counter& counter) const {
    const Op* test = counter.test ? counter.test->condition()->op : nullptr;
    if (!test || (test->code != Opcode::Less && test->code != Opcode::LessEqual)) return {};
    const bool stays = counter.test->stays;
    Value* lesser = test->operands[stays ? 0 : 1]->resolved();
    Value* greater = test->operands[stays ? 1 : 0]->resolved();
    const std::uint64_t gap = (test->code == Opcode::Less) == stays ? 1 : 0;
    const Type type = counter.value->type;
    if (lesser == counter.value && is_invariant(greater, counter.loop)) {
      const std::uint64_t bound =
          std::min(facts_.of(greater).high, low_mask(type.scalar_bits() - (type.is_signed() ? 1 : 0)));
      return {0, std::max(bound, gap) - gap};
    }
    if (greater == counter.value && is_invariant(lesser, counter.loop) && facts_.of(lesser).is_natural(type)) {
      return {.low = facts_.of(lesser).low + gap};
    }
    return {};
  }

  Ranges& result_;
  Edges edges_;
  Facts facts_;
};

Ranges::Ranges(const Function& function) : values_(function.value_count()), ops_(function.op_count()) {
  const Solver solver(*this, function);
}

Range Ranges::of(const Value& value) const {
  if (value.is_constant()) return Range::exactly(value.bits);
  return value.id < values_.size() ? values_[value.id] : Range::whole(value.type);
}

std::optional<bool> Ranges::known(const Op& user, unsigned operand) const {
  const auto found = known_operands_.find(operand_key(user, operand));
  return found == known_operands_.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace cubist::passes
