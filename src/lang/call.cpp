// `call<f>`. Device values are parameters, and come back as extra results if they are passed by mutable reference. A
// reference to an element stays one: its memory, index and guard are the parameters.
#include <cubist/lang/call.hpp>

#include <algorithm>
#include <utility>

#include "lang/memory.hpp"
#include "support/fail.hpp"

namespace cubist::lang {
namespace {

using Leaf = Leaves::Leaf;

constexpr unsigned max_call_depth = 32;

bool is_element(const Leaf& leaf) { return leaf.value && leaf.value->kind == Handle::Kind::Element; }
bool is_returned(const Leaf& leaf) { return leaf.value && leaf.passing == Passing::Reference && !is_element(leaf); }

/// Calls `visit` on each node through which an array or a place reaches memory.
template <class Parts, class Visit>
void for_each_part(Parts& parts, Visit visit) {
  if constexpr (std::is_same_v<std::remove_const_t<Parts>, Array>) {
    visit(parts.memory);
    if (parts.start) visit(parts.start);
    visit(parts.length);
  } else {
    visit(parts.memory);
    visit(parts.index);
    visit(parts.guard);
  }
}

/// All that the function's trace depends on.
std::string key_of(const Emitter& at, const void* identity, const Leaves& arguments) {
  std::string key;
  append_bytes(key, identity);
  append_bytes(key, at.tracer().math_flags);
  append_bytes(key, at.tracer().unchecked);
  append_bytes(key, arguments.key.size());
  key += arguments.key;
  const auto add_type = [&](const Node* node) { append_bytes(key, node->type); };
  for (const Leaf& leaf : arguments.items) {
    if (leaf.array) {
      check_array(at, *leaf.array);
      key += leaf.array->start ? 's' : 'a';
      for_each_part(*leaf.array, add_type);
      continue;
    }
    at.check(*leaf.value);
    append_bytes(key, at.type_of(*leaf.value));
    key += is_element(leaf) ? 'e' : 'v';
    if (!is_element(leaf)) continue;
    append_bytes(key, leaf.value->place->offset);
    for_each_part(*leaf.value->place, add_type);
  }
  return key;
}

/// Refuses two references to one variable where either may write, since each is copied in and out.
void check_distinct(const Leaves& arguments, Location where) {
  struct Use {
    const Node* variable;
    std::int64_t component;  ///< -1 for any.
    bool writes;
  };
  std::vector<Use> uses;
  for (const Leaf& leaf : arguments.items) {
    if (!leaf.value || leaf.passing == Passing::Value || is_host(*leaf.value) || is_element(leaf)) continue;
    const Place* place = leaf.value->kind == Handle::Kind::Component ? leaf.value->place : nullptr;
    const Use use{place ? place->memory : leaf.value->node, place && !place->index ? place->offset : -1,
                  is_returned(leaf)};
    const auto conflicts = [&](const Use& other) {
      return other.variable == use.variable && (use.writes || other.writes) &&
             (use.component == other.component || std::min(use.component, other.component) < 0);
    };
    if (std::ranges::any_of(uses, conflicts)) {
      fail_at(where, "this call passes one variable by reference twice: pass a copy, or call the function directly");
    }
    uses.push_back(use);
  }
}

}  // namespace

Call::Call(const void* identity, const Leaves& arguments, Location where) : arguments_(&arguments), where_(where) {
  const Emitter at(where);
  callee_ = &at.tracer().callees[key_of(at, identity, arguments)];
  check_distinct(arguments, where);
  if (callee_->function && !callee_->complete) {
    fail_at(where, "{} calls itself, and a device has no recursion: use a loop", callee_->function->name);
  }
}

bool Call::is_new() const { return !callee_->function; }

void Call::trace(const char* spelling, Invocation function) {
  Tracer& tracer = Emitter(where_).tracer();
  if (tracer.call_depth >= max_call_depth) fail_at(where_, "calls nest more than {} deep", max_call_depth);
  callee_->function = &tracer.module.add_function(function_name(spelling));
  ++tracer.call_depth;
  try {
    tracer.trace(*callee_->function, [&] { function.run(function.context); });
  } catch (...) {
    // The caller may yet start afresh, with other widths.
    --tracer.call_depth;
    std::erase(tracer.module.functions, std::exchange(callee_->function, nullptr));
    throw;
  }
  --tracer.call_depth;
  callee_->complete = true;
}

void Call::enter(const Leaves& parameters) const {
  const Emitter at(where_);
  const auto parameter = [&](ir::Type type) { return at.emit({.kind = Kind::Parameter, .type = type}); };
  const auto replace = [&](Node*& part) { part = parameter(part->type); };
  for (const Leaf& leaf : parameters.items) {
    if (leaf.array) {
      for_each_part(*leaf.array, replace);
      leaf.array->run = at.replay().run();
      continue;
    }
    const DType type = leaf.value->type;
    if (is_element(leaf)) {
      Place place = *leaf.value->place;
      for_each_part(place, replace);
      *leaf.value = at.place(Handle::Kind::Element, place);
    } else {
      *leaf.value = at.variable(parameter(at.type_of(*leaf.value)));
    }
    leaf.value->type = type;
  }
}

void Call::leave(const Leaves& parameters, const Leaves& results, std::shared_ptr<const void> sample) const {
  const Emitter at(where_);
  if (parameters.reference_key != arguments_->reference_key) {
    fail_at(where_, "{} changes comptime state through a reference, which a call cannot pass back: call it directly",
            callee_->function->name);
  }
  std::vector<Node*> nodes = at.read_results(nullptr, results);
  for (const Leaf& leaf : parameters.items) {
    if (is_returned(leaf)) nodes.push_back(at.read(*leaf.value));
  }
  std::vector<ir::Type>& types = callee_->function->result_types;
  types.resize(nodes.size());
  std::transform(nodes.begin(), nodes.end(), types.begin(), [](const Node* node) { return node->type; });
  at.replay().set_results(std::move(nodes));
  callee_->sample = std::move(sample);
}

const void* Call::sample() const { return callee_->sample.get(); }

void Call::finish(const Leaves& results) const {
  const Emitter at(where_);
  std::vector<Node*> operands;
  const auto add = [&](Node* part) { operands.push_back(part); };
  for (const Leaf& leaf : arguments_->items) {
    if (leaf.array) {
      for_each_part(*leaf.array, add);
    } else if (is_element(leaf)) {
      for_each_part(*leaf.value->place, add);
    } else {
      add(at.read(*leaf.value));
    }
  }
  at.emit({.code = Opcode::Call, .operands = operands, .callee = callee_->function});

  const std::span<const ir::Type> types = callee_->function->result_types;
  at.bind_results(results, types.first(results.items.size()));
  std::vector<Handle> outputs;
  for (const ir::Type type : types.subspan(results.items.size())) {
    outputs.push_back(at.variable(at.emit({.kind = Kind::Result, .type = type})));
  }
  auto output = outputs.begin();
  for (const Leaf& leaf : arguments_->items) {
    if (is_returned(leaf)) assign(*leaf.value, *output++);
  }
}

}  // namespace cubist::lang
