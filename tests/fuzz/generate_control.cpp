// Branches, loops, jumps and calls.
#include <algorithm>
#include <utility>

#include "fuzz/generator.hpp"
#include "ir/evaluate.hpp"

namespace cubist::fuzz {
namespace {

using ir::Type;
using ir::Value;

constexpr unsigned max_depth = 5;
/// A loop makes at most this many trips, and none is added at a point that may already run `max_nest_trips` times.
constexpr unsigned max_loop_trips = 4;
constexpr unsigned max_nest_trips = 32;

std::vector<Type> types_of(std::span<Value* const> values) {
  std::vector<Type> types;
  for (const Value* value : values) types.push_back(value->type);
  return types;
}

}  // namespace

void Generator::statements(unsigned count) {
  unsigned total = 0;
  for (const Statement& statement : statements_) total += statement.weight;
  for (; count > 0 && budget_ > 0; --count) {
    --budget_;
    const Statement* statement = statements_.data();
    for (unsigned draw = random_.below(total); draw >= statement->weight; ++statement) draw -= statement->weight;
    (this->*statement->emit)();
  }
}

/// Runs `fill` in a scope for `block`. The block is `uniform` if the units that reach its op all enter it together.
void Generator::nest(ir::Block& block, bool uniform, FunctionRef<void()> fill) {
  Scope inner = *scope_;
  inner.builder = inner.builder.at_end(block);
  inner.uniform &= uniform;
  ++inner.depth;
  Scope* outer = std::exchange(scope_, &inner);
  fill();
  scope_ = outer;
}

/// Observes most of the values from `first` on that nothing uses, and leaves the rest as dead code.
void Generator::observe_unused(std::size_t first) {
  for (std::size_t i = first; i < scope_->values.size(); ++i) {
    if (random_.percent(used_.contains(scope_->values[i]) ? 5 : 90)) observe(scope_->values[i]);
  }
  if (scope_->depth > 0) return;
  for (Value* variable : scope_->variables) observe(emit(Opcode::Get, {variable}));
}

Generator::Values Generator::values_for(const std::vector<Type>& types) {
  Values values;
  for (const Type type : types) {
    values.push_back(random_.percent(constant_share_) ? number(type, random_.below(9)) : value(type));
  }
  used_.insert(values.begin(), values.end());
  return values;
}

std::vector<Type> Generator::any_types(unsigned most) {
  std::vector<Type> types(random_.below(most + 1));
  for (Type& type : types) type = random_.percent(25) ? module_.facts.index_type() : any_type();
  return types;
}

std::vector<Generator::Loop> Generator::jump_targets() const {
  std::vector<Loop> targets = scope_->loops;
  std::erase_if(targets, [&](const Loop& loop) { return loop.uniform && !scope_->uniform; });
  return targets;
}

bool Generator::may_jump() const { return exits_ || scope_->may_return || !jump_targets().empty(); }

void Generator::repeat(Op& loop, Value* next_counter) {
  Values carried = values_for(types_of(std::span(loop.operands).subspan(1)));
  carried.insert(carried.begin(), next_counter);
  scope_->builder.jump(Opcode::Continue, loop, carried);
}

/// Some units skip the end of a trip, which holds no barrier.
void Generator::skip_trip(Op& loop, Value* next_counter) {
  const Op& branch = scope_->builder.create_if(condition(scope_->loops.back().uniform));
  nest(*branch.regions[0], false, [&] { repeat(loop, next_counter); });
  nest(*branch.regions[1], false, [&] { emit(Opcode::Yield); });
}

/// Ends the block with a jump.
void Generator::jump() {
  const std::vector<Loop> targets = jump_targets();
  if (!targets.empty() && (random_.percent(80) || !(exits_ || scope_->may_return))) {
    const Loop target = random_.pick(targets);
    if (target.next_counter && random_.percent(50)) {
      repeat(*target.op, target.next_counter);
    } else {
      scope_->builder.jump(Opcode::Break, *target.op, values_for(types_of(target.op->results)));
    }
  } else if (scope_->may_return && (!exits_ || random_.percent(60))) {
    finish_unit();
    emit(Opcode::Return, values_for(scope_->builder.function().result_types));
  } else {
    finish_unit();
    emit(Opcode::Exit);
  }
}

void Generator::fill_arms(Op& op) {
  used_.insert(op.operands[0]);
  for (ir::Block* arm : op.regions) {
    nest(*arm, is_uniform(op.operands[0]), [&] {
      const std::size_t first = scope_->values.size();
      note_compared(op.operands[0]);
      if (random_.percent(30)) probe_range();
      statements(random_.pick({0, 0, 1, 1, 2, 3, 5}));
      const Values results = values_for(types_of(op.results));
      observe_unused(first);
      if (random_.percent(scope_->loops.empty() ? 12 : 30) && may_jump()) return jump();
      emit(Opcode::Yield, results);
    });
  }
  for (Value* result : op.results) offer(result);
}

void Generator::branch() {
  if (scope_->depth >= max_depth) return;
  Value* test = condition(random_.percent(30));
  Op& op = scope_->builder.create_if(test, any_types(2));
  op.attributes[0] = random_.percent(10) ? 1 : 0;
  fill_arms(op);
}

/// The first few units work between two barriers, as in a step of a reduction.
void Generator::leading_branch() {
  if (scope_->depth >= max_depth) return;
  const bool barriers = scope_->uniform && random_.percent(70);
  if (barriers) emit(Opcode::SyncCube);
  Value* unit = emit(Opcode::UnitPos, {}, {random_.pick({0, 3, 3, 1})});
  Value* few =
      random_.percent(50) ? number(DType::U32, random_.pick({0, 1, 8, 16, 20, 32, 33})) : cast(index(true), DType::U32);
  Value* test = emit(random_.pick({Opcode::Less, Opcode::Less, Opcode::Equal}), {unit, few});
  const Op& op = scope_->builder.create_if(test);
  nest(*op.regions[0], false, [&] {
    const std::size_t first = scope_->values.size();
    statements(random_.below(4));
    store();
    // The checksum would be a result of the branch.
    if (random_.percent(30)) observe_unused(first);
    emit(Opcode::Yield);
  });
  nest(*op.regions[1], false, [&] { emit(Opcode::Yield); });
  if (barriers) emit(Opcode::SyncCube);
}

void Generator::multiway_branch() {
  if (scope_->depth >= max_depth) return;
  Value* tag = index(random_.percent(30));
  if (random_.percent(70)) tag = with(Opcode::Sub, with(Opcode::Rem, tag, 7), 2);
  tag = cast(tag, any_type(ir::Integer).dtype());
  std::vector<std::int64_t> cases;
  for (const std::int64_t candidate : {1, -2, 0, 4, -1, 2, 100}) {
    if (random_.percent(35) && (candidate >= 0 || tag->type.is_signed())) cases.push_back(candidate);
  }
  fill_arms(scope_->builder.create_switch(tag, cases, any_types(2)));
}

/// A bounds check written as a branch, after which accesses need no guard.
void Generator::test_index() {
  const Memory* found = find_memory({Role::ReadOnly, Role::Private});
  if (!found || scope_->depth >= max_depth) return;
  const Memory memory = *found;
  Value* at = index(random_.percent(30));
  const bool inverted = random_.percent(40);
  Value* test = inverted ? emit(Opcode::LessEqual, {memory.length, at}) : emit(Opcode::Less, {at, memory.length});
  const Op& op = scope_->builder.create_if(test);
  bool leaves = false;
  nest(*op.regions[inverted ? 0 : 1], is_uniform(test), [&] {
    leaves = may_jump() && random_.percent(50);
    if (leaves) return jump();
    emit(Opcode::Yield);
  });
  nest(*op.regions[inverted ? 1 : 0], is_uniform(test), [&] {
    const std::size_t first = scope_->values.size();
    scope_->tested.emplace_back(memory, at);
    if (!leaves) {
      load_tested();
      statements(random_.below(4));
    }
    observe_unused(first);
    emit(Opcode::Yield);
  });
  if (!leaves) return;
  scope_->tested.emplace_back(memory, at);
  load_tested();
}

/// Units share out a range between them: each starts at its own position, and all take the same step.
Generator::Counter Generator::striding_counter() {
  const Type type = random_.percent(80) ? module_.facts.index_type() : Type(random_.pick({DType::I32, DType::U32}));
  const auto uniform_up_to = [&](std::int64_t limit) {
    if (random_.percent(40)) return number(type, random_.below(static_cast<std::uint64_t>(limit) + 1));
    return cast(with(Opcode::Rem, with(Opcode::Mul, index(true), 37), limit + 1), type.dtype());
  };
  const std::int64_t step = random_.percent(70) ? module_.facts.units.count() : random_.pick({1, 7, 16, 32, 64});
  const Opcode code = random_.pick({Opcode::UnitPos, Opcode::UnitPos, Opcode::AbsolutePos});
  Value* first = cast(emit(code, {}, {random_.pick({0, 3})}), type.dtype());
  if (random_.percent(50)) first = emit(Opcode::Add, {first, uniform_up_to(step)});
  Value* stride = random_.percent(70) ? number(type, step) : with(Opcode::Add, uniform_up_to(2), step);
  return {first,  random_.percent(70) ? Opcode::Add : Opcode::SaturatingAdd,
          stride, uniform_up_to(max_loop_trips * step),
          true,   false};
}

/// Runs over a few elements, so that only the loop's test keeps its accesses in range.
Generator::Counter Generator::scanning_counter(const Memory& memory, bool uniform) {
  Value* first = index(uniform);
  Value* end = emit(Opcode::Min, {with(Opcode::SaturatingAdd, first, max_loop_trips), memory.length});
  return {first, Opcode::Add, number(first->type, 1), end, true, false, memory};
}

/// A counter that reaches its end within a few trips.
Generator::Counter Generator::any_counter(bool uniform) {
  const Type type = random_.percent(60) ? module_.facts.index_type() : any_type(ir::Integer).scalar();
  const bool constant = random_.percent(30);
  const auto up_to = [&](unsigned limit) {
    if (constant || random_.percent(30)) return number(type, random_.percent(50) ? limit : random_.below(limit + 1));
    return cast(with(Opcode::Rem, index(uniform), limit + 1), type.dtype());
  };
  const auto anywhere = [&] {
    if (constant || random_.percent(50)) return cast(index(uniform), type.dtype());
    const auto most = static_cast<std::int64_t>(ir::low_mask(type.scalar_bits() - (type.is_signed() ? 1 : 0)));
    return emit(Opcode::Sub, {number(type, random_.pick<std::int64_t>({most, 0})), up_to(9)});
  };
  if (!uniform && random_.percent(40)) return striding_counter();
  const Memory* memory = find_memory({Role::ReadOnly, Role::Private});
  if (memory && (!uniform || is_uniform(memory->length)) && random_.percent(15))
    return scanning_counter(*memory, uniform);
  switch (random_.below(8)) {
  case 0: {
    const bool shifts = random_.percent(50);
    return {up_to(15), shifts ? Opcode::ShiftRight : Opcode::Div, number(type, shifts ? 1 : 2), number(type, 0), false,
            true};
  }
  case 1: return {number(type, 1), Opcode::Mul, number(type, 2), up_to(16), true, false};
  case 2: {  // Would pass the type's greatest value, if it could.
    Value* first = anywhere();
    return {first, Opcode::SaturatingAdd, number(type, 3), emit(Opcode::SaturatingAdd, {first, up_to(12)}), true,
            false};
  }
  case 3:
  case 4: {  // Only a step of 1 is sure to meet an end that lies beyond a wrap.
    Value* low = random_.percent(50) ? anywhere() : up_to(40);
    Value* high = emit(Opcode::Add, {low, up_to(max_loop_trips)});
    if (random_.percent(50)) return {low, Opcode::Add, number(type, 1), high, true, true};
    const bool subtracts = random_.percent(50);
    return {high, subtracts ? Opcode::Sub : Opcode::Add, number(type, subtracts ? 1 : -1), low, false, true};
  }
  default: {
    const unsigned step = random_.pick({1, 1, 2, 3, 4, 8});
    Value* low = random_.percent(40) ? number(type, 0) : up_to(40);
    Value* high = emit(Opcode::Add, {low, up_to(max_loop_trips * step)});
    return {low,  Opcode::Add, random_.percent(20) ? with(Opcode::Add, up_to(3), step) : number(type, step),
            high, true,        false};
  }
  }
}

/// Leaves the loop once its counter has reached its end.
void Generator::test_counter(Op& loop, const Counter& counter) {
  Value* lesser = counter.rises ? loop.regions[0]->arguments[0] : counter.end;
  Value* greater = counter.rises ? counter.end : loop.regions[0]->arguments[0];
  const bool inverted = random_.percent(25);
  Value* test = nullptr;
  if (counter.may_test_equality && random_.percent(25)) {
    test = emit(inverted ? Opcode::Equal : Opcode::NotEqual, {lesser, greater});
  } else {
    test = inverted ? emit(Opcode::LessEqual, {greater, lesser}) : emit(Opcode::Less, {lesser, greater});
  }
  const Op& branch = scope_->builder.create_if(test);
  nest(*branch.regions[inverted ? 1 : 0], true, [&] { emit(Opcode::Yield); });
  nest(*branch.regions[inverted ? 0 : 1], true,
       [&] { scope_->builder.jump(Opcode::Break, loop, values_for(types_of(loop.results))); });
}

void Generator::loop() {
  if (scope_->depth >= max_depth || scope_->trips > max_nest_trips) return;
  const bool uniform_count = random_.percent(60);
  const bool uniform = uniform_count && scope_->uniform && random_.percent(60);
  const Counter counter = any_counter(uniform_count);
  Values initial = values_for(any_types(2));
  initial.insert(initial.begin(), counter.first);
  Op& op = scope_->builder.create_loop(initial, any_types(2));
  if (random_.percent(25)) op.attributes[0] = static_cast<std::int64_t>(ir::Unroll::Never);
  const auto& arguments = op.regions[0]->arguments;
  if (uniform) uniform_.insert(arguments[0]);

  nest(*op.regions[0], uniform, [&] {
    const std::size_t first = scope_->values.size();
    for (Value* argument : arguments) offer(argument);
    const bool tests_first = random_.percent(70);
    const bool repeats = tests_first || random_.percent(60);
    if (tests_first) test_counter(op, counter);
    Value* next = emit(counter.update, {arguments[0], counter.step});
    scope_->trips *= max_loop_trips;
    scope_->loops.push_back({&op, tests_first ? next : nullptr, uniform});
    for (Value* argument : arguments) {
      if (argument->type.is_integer() && !argument->type.is_vector()) scope_->compared.push_back(argument);
    }
    if (random_.percent(50)) probe_range();
    if (counter.scanned && tests_first) {
      scope_->tested.emplace_back(*counter.scanned, random_.pick({counter.first, arguments[0]}));
      load_tested();
    }
    statements(random_.between(1, 6));
    if (tests_first && random_.percent(25)) skip_trip(op, next);

    Values carried{next};
    for (Value* argument : std::span(arguments).subspan(1)) {
      const bool accumulates = argument->type.is(ir::Number) && random_.percent(50);
      Value* other = values_for({argument->type}).front();
      carried.push_back(accumulates ? emit(random_.pick({Opcode::Add, Opcode::Add, Opcode::Sub}), {argument, other})
                                    : other);
    }
    observe_unused(first);
    if (repeats && !tests_first) test_counter(op, counter);
    scope_->builder.jump(repeats ? Opcode::Continue : Opcode::Break, op,
                         repeats ? carried : values_for(types_of(op.results)));
  });
  for (Value* result : op.results) offer(result);
}

void Generator::call() {
  const bool in_kernel = scope_->builder.function().is_kernel();
  if (scope_->lending || scope_->depth >= max_depth) return;
  if (callees_.empty() || random_.percent(40)) add_callee();
  const Callee callee = random_.pick(callees_);
  if ((callee.uniform && !scope_->uniform) || (!in_kernel && !callee.memories.empty())) return;

  Values arguments;
  for (const std::size_t which : callee.memories) {
    arguments.insert(arguments.end(), {scope_->memories[which].pointer, scope_->memories[which].length});
  }
  const Values rest = values_for(types_of(std::span(callee.function->parameters()).subspan(arguments.size())));
  arguments.insert(arguments.end(), rest.begin(), rest.end());
  for (Value* result : scope_->builder.call(*callee.function, arguments).results) offer(result);
}

/// A function that takes some of the kernel's memories and some values, and returns its checksum first.
void Generator::add_callee() {
  ir::Function& function = module_.add_function("helper" + std::to_string(module_.functions.size()));
  Callee callee{&function, {}, scope_->uniform && random_.percent(40)};
  Scope scope{.builder = ir::Builder(function),
              .uniform = callee.uniform,
              .may_return = !callee.uniform,
              .depth = scope_->depth + 1,
              .trips = max_nest_trips / 2};
  for (std::size_t which = 0; scope_->builder.function().is_kernel() && which < kernel_memories_; ++which) {
    if (!random_.percent(35)) continue;
    Memory& memory = scope.memories.emplace_back(scope_->memories[which]);
    memory.pointer = function.add_argument(function.body(), memory.pointer->type);
    memory.length = function.add_argument(function.body(), memory.length->type);
    callee.memories.push_back(which);
  }
  for (const Type type : any_types(3)) scope.values.push_back(function.add_argument(function.body(), type));
  const std::vector<Type> more_results = any_types(2);
  function.result_types = {DType::U32};
  function.result_types.insert(function.result_types.end(), more_results.begin(), more_results.end());

  Scope* caller = std::exchange(scope_, &scope);
  scope.checksum = emit(Opcode::Variable, {number(DType::U32, 1)});
  statements(random_.between(1, 7));
  Values results = values_for(more_results);
  observe_unused(0);
  results.insert(results.begin(), emit(Opcode::Get, {scope.checksum}));
  emit(Opcode::Return, results);
  scope_ = caller;
  callees_.push_back(callee);
}

void Generator::synchronise() {
  if (scope_->uniform && random_.percent(60)) {
    emit(Opcode::SyncCube);
  } else if (random_.percent(50) || !features_.acquire_release) {
    emit(Opcode::SyncPlane);
  } else {
    emit(Opcode::Fence, {}, {random_.between(1, 3), random_.below(3)});
  }
}

}  // namespace cubist::fuzz
