#include "fuzz/shrink.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "ir/text.hpp"
#include "ir/verify.hpp"
#include "ir/walk.hpp"
#include "passes/passes.hpp"

namespace cubist::fuzz {
namespace {

using ir::Op;
using ir::Opcode;
using ir::Value;

/// An op, and the function that it is in.
struct Site {
  ir::Function* function;
  Op* op;
};

std::vector<Site> sites_of(const ir::Module& module) {
  std::vector<Site> sites;
  for (ir::Function* function : module.functions)
    ir::walk(*function, [&](Op& op) { sites.push_back({function, &op}); });
  return sites;
}

template <class List>
void erase_at(List& list, std::size_t position) {
  list.erase(list.begin() + static_cast<std::ptrdiff_t>(position));
}

/// Has its own idea of what is dead, since the pass may be what is at fault.
void remove_unused(ir::Module& module, Case& test) {
  for (const ir::Function* function : module.functions) ir::walk(*function, [](Op&) {});
  module.functions = ir::callees_first(module);
  std::ranges::reverse(module.functions);
  const std::vector<Site> sites = sites_of(module);
  std::unordered_map<const Value*, unsigned> uses;
  for (const Site& site : sites) {
    for (const Value* operand : site.op->operands) ++uses[operand];
  }
  for (const auto& site : std::views::reverse(sites)) {
    Op& op = *site.op;
    const bool only_gives = (op.effects() & (ir::Writes | ir::Exits)) == 0 && op.regions.empty();
    if (!only_gives || op.results.size() != 1 || uses[op.result()] > 0) continue;
    for (const Value* operand : op.operands) --uses[operand];
    op.erase();
  }
  auto& parameters = module.kernel().body().arguments;
  for (std::size_t i = parameters.size(); i-- > 0;) {
    if (uses[parameters[i]] > 0) continue;
    erase_at(parameters, i);
    erase_at(test.arguments, i);
  }
}

void remove_unused_blocks(Case& test) {
  std::vector<Block> kept;
  std::unordered_map<std::size_t, std::size_t> numbers;
  for (Argument& argument : test.arguments) {
    if (!argument.block) continue;
    if (numbers.emplace(*argument.block, kept.size()).second) kept.push_back(test.blocks[*argument.block]);
    argument.block = numbers[*argument.block];
  }
  test.blocks = std::move(kept);
}

// Each edit returns whether it applied. One that leaves the module malformed is dropped afterwards.

Value* filler(const Site& site, ir::Type type, unsigned choice) {
  return ir::Builder(*site.function).integer(type, choice);
}

bool remove_op(const Site& site, unsigned choice) {
  Op& op = *site.op;
  if (op.has(ir::Terminator) || op.code == Opcode::Variable || choice > (op.results.empty() ? 0 : 1)) return false;
  std::vector<Value*> constants;
  for (const Value* result : op.results) {
    if (!result->type.is_value()) return false;
    constants.push_back(filler(site, result->type, choice));
  }
  op.replace_with(constants);
  return true;
}

/// Replaces the result with an operand, or with an operand's operand.
bool bypass_op(const Site& site, unsigned choice) {
  Op& op = *site.op;
  if (op.results.size() != 1 || op.code == Opcode::Variable) return false;
  std::vector<Value*> sources(op.operands.begin(), op.operands.end());
  for (const Value* operand : op.operands) {
    if (operand->op) sources.insert(sources.end(), operand->op->operands.begin(), operand->op->operands.end());
  }
  std::erase_if(sources, [&](const Value* source) {
    return source->type != op.result()->type || source->is_constant() || source->from(Opcode::Variable);
  });
  if (choice >= sources.size()) return false;
  op.replace_with(sources[choice]);
  return true;
}

/// Replaces a branch with one arm, or a loop with its first trip.
bool inline_block(const Site& site, unsigned choice) {
  Op& op = *site.op;
  if (choice >= op.regions.size()) return false;
  const ir::Block& block = *op.regions[choice];
  for (std::size_t i = 0; i < block.arguments.size(); ++i) block.arguments[i]->replacement = op.operands[i];
  Op& last = *block.last;
  for (Op& inner : block) {
    inner.erase();
    op.parent->insert(&op, inner);
  }
  if (last.code == Opcode::Yield || last.target == &op) {
    last.erase();
    if (last.code == Opcode::Continue) return remove_op(site, 0);
    op.replace_with(last.operands);
  } else {
    while (last.next) last.next->erase();
  }
  return true;
}

/// Drops one operand from each terminator that feeds `op`'s results, or its block's arguments.
void drop_fed(Op& op, std::size_t position, bool arguments) {
  for (const ir::Block* region : op.regions) {
    ir::walk(*region, [&](Op& inner) {
      const bool feeds = inner.code == Opcode::Yield ? inner.parent->owner == &op : inner.target == &op;
      if (feeds && (inner.code == Opcode::Continue) == arguments) erase_at(inner.operands, position);
    });
  }
}

bool drop_result(const Site& site, unsigned choice) {
  Op& op = *site.op;
  if (op.regions.empty() || choice >= op.results.size()) return false;
  op.results[choice]->replacement = filler(site, op.results[choice]->type, 1);
  erase_at(op.results, choice);
  drop_fed(op, choice, false);
  return true;
}

bool drop_carried(const Site& site, unsigned choice) {
  Op& op = *site.op;
  if (op.code != Opcode::Loop || choice >= op.operands.size()) return false;
  op.regions[0]->arguments[choice]->replacement = op.operands[choice];
  erase_at(op.regions[0]->arguments, choice);
  erase_at(op.operands, choice);
  drop_fed(op, choice, true);
  return true;
}

bool jump_to_yield(const Site& site, unsigned choice) {
  Op& op = *site.op;
  const Op* owner = op.parent->owner;
  if (choice > 0 || !(op.effects() & ir::Jumps) || !op.has(ir::Terminator) || !owner) return false;
  std::vector<Value*> constants;
  for (const Value* result : owner->results) constants.push_back(filler(site, result->type, 0));
  ir::Builder(*site.function, op).create(Opcode::Yield, constants);
  op.erase();
  return true;
}

using Edit = bool (*)(const Site&, unsigned choice);
constexpr Edit edits[] = {remove_op, inline_block, bypass_op, drop_result, drop_carried, jump_to_yield};

bool every_call(const Op& /*call*/) { return true; }

class Shrinker {
public:
  Shrinker(Case failing, FunctionRef<bool(const Case&)> still_fails)
      : best_(std::move(failing)), still_fails_(still_fails) {}

  Case run() {
    shrink_launch();
    remove_effects();
    attempt([](ir::Module& module, Case&) {
      passes::inline_calls(module, every_call);
      return true;
    });
    edit_ops();
    // What is left may fail inside an expansion.
    attempt([](ir::Module& module, Case&) {
      passes::define(module);
      return true;
    });
    while (edit_ops()) shrink_launch();
    return best_;
  }

private:
  enum class Result : std::uint8_t { DoesNotApply, Refused, Kept };

  Result attempt(FunctionRef<bool(ir::Module&, Case&)> change) {
    Case candidate = best_;
    try {
      const auto module = ir::parse(candidate.ir);
      if (!change(*module, candidate)) return Result::DoesNotApply;
      ir::verify(*module);
      remove_unused(*module, candidate);
      candidate.ir = ir::print(*module, {.locations = false});
    } catch (const Error&) {
      return Result::Refused;
    }
    remove_unused_blocks(candidate);
    if (candidate.text() == best_.text() || !still_fails_(candidate)) return Result::Refused;
    best_ = std::move(candidate);
    return Result::Kept;
  }

  std::size_t op_count() const { return sites_of(*ir::parse(best_.ir)).size(); }

  void shrink_launch() {
    attempt([](ir::Module&, Case& test) { return std::exchange(test.cubes, 1).count() > 1; });
    for (const std::int64_t units : {1, 2, 32, 64}) {
      attempt([&](ir::Module& module, Case&) { return std::exchange(module.facts.units, units).count() >= units; });
    }
  }

  /// Removes runs of ops that give nothing, long runs first. What fed them goes too.
  void remove_effects() {
    for (std::size_t run = op_count() / 2; run >= 8; run /= 2) {
      for (std::size_t end = op_count(); end > 0; end -= std::min(end, run)) {
        attempt([&](ir::Module& module, Case&) {
          const std::vector<Site> sites = sites_of(module);
          bool any = false;
          for (std::size_t i = end - std::min(end, run); i < std::min(end, sites.size()); ++i) {
            if (sites[i].op->results.empty() || !sites[i].op->regions.empty()) any |= remove_op(sites[i], 0);
          }
          return any;
        });
      }
    }
  }

  /// Tries each edit on each op, last op first. Returns whether any was kept.
  bool edit_ops() {
    bool progress = false;
    for (std::size_t skipped = 0; skipped < op_count();) {
      if (edit_op(skipped)) {
        progress = true;
      } else {
        ++skipped;
      }
    }
    return progress;
  }

  bool edit_op(std::size_t from_end) {
    for (const Edit edit : edits) {
      Result result = Result::Refused;
      for (unsigned choice = 0; result == Result::Refused && choice < 8; ++choice) {
        result = attempt([&](ir::Module& module, Case&) {
          return edit(sites_of(module).rbegin()[static_cast<std::ptrdiff_t>(from_end)], choice);
        });
      }
      if (result == Result::Kept) return true;
    }
    return false;
  }

  Case best_;
  FunctionRef<bool(const Case&)> still_fails_;
};

}  // namespace

Case shrink(Case failing, FunctionRef<bool(const Case&)> still_fails) {
  return Shrinker(std::move(failing), still_fails).run();
}

}  // namespace cubist::fuzz
