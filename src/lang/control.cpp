// Branches, loops and early returns.
#include <cubist/lang/control.hpp>

#include <algorithm>
#include <utility>

#include "lang/tracer.hpp"
#include "support/fail.hpp"

namespace cubist {
namespace lang {
namespace {

Replay& replay() { return *Tracer::running()->replay; }

}  // namespace

Branch::Branch(const Handle& condition, Location where) {
  const Emitter at(where);
  Node* value = at.read(condition);
  arm_ = at.replay().open_arm(*at.emit({.kind = Kind::Choice, .code = Opcode::If, .operands = {&value, 1}}, 2));
}

Branch::Branch(const Handle& tag, const std::vector<Handle>& cases, Location where) {
  const Emitter at(where);
  Node* value = at.read(tag);
  std::vector<std::int64_t> numbers;
  for (const Handle& given : cases) {
    Handle literal{is_negative(given) ? Handle::Kind::Signed : Handle::Kind::Unsigned, tag.type};
    literal.bits[0] = integer_bits(given);
    to_number(literal, value->type.dtype(), where);
    numbers.push_back(static_cast<std::int64_t>(literal.bits[0]));
  }
  std::vector<std::int64_t> sorted = numbers;
  std::ranges::sort(sorted);
  if (const auto twice = std::adjacent_find(sorted.begin(), sorted.end()); twice != sorted.end()) {
    fail_at(where, "switch_ has the case {} twice", *twice);
  }
  const Step step{.kind = Kind::Choice, .code = Opcode::Switch, .operands = {&value, 1}, .attributes = numbers};
  arm_ = at.replay().open_arm(*at.emit(step, cases.size() + 1));
}

Branch::~Branch() { replay().close(); }

Loop::Loop(Location where, ir::Unroll unroll)
    : node_(Emitter(where).emit({.kind = Kind::Loop, .attributes = Attributes{static_cast<std::int64_t>(unroll)}}, 1)),
      trips_(replay().choose_trips(*node_)) {}

Loop::~Loop() {
  if (open_) replay().close();
}

bool Loop::begin_trip() {
  replay().open(*node_, trips_ > 1);
  open_ = true;
  return true;
}

bool Loop::test(const Handle& condition) {
  const Emitter at(node_->where);
  at.emit({.kind = Kind::Test, .operands = Nodes{at.read(condition)}});
  if (trip_++ < trips_) return true;
  open_ = false;
  at.replay().skip_body(trips_ > 0);
  return false;
}

void Loop::end_trip() {
  open_ = false;
  replay().finish();
}

ShortCircuit::ShortCircuit(const Handle& left, Opcode code, Location where) {
  const Emitter at(where);
  node_ = at.emit({.kind = Kind::Logic, .code = code, .type = DType::Bool, .operands = Nodes{at.read(left)}}, 1);
  at.replay().open(*node_);
}

ShortCircuit::~ShortCircuit() {
  if (open_) replay().close();
}

Handle ShortCircuit::finish(const Handle& right) {
  const Emitter at(node_->where);
  at.copy(at.read(right));
  open_ = false;
  at.replay().finish();
  return at.variable(node_);
}

Body::Body(Location where) : node_(Emitter(where).emit({.kind = Kind::Body}, 1)) { replay().open(*node_); }

Body::~Body() {
  if (open_) replay().close();
}

void Body::leave(const Leaves& results, Location where) const {
  const Emitter at(where);
  at.emit({.kind = Kind::Leave, .operands = at.read_results(node_, results), .target = node_});
  node_->targeted = true;
}

void Body::finish(const Leaves& results) {
  const Emitter at(node_->where);
  const std::vector<Node*> nodes = at.read_results(node_, results);
  open_ = false;
  at.replay().finish(nodes);
  std::vector<ir::Type> types(nodes.size());
  std::transform(nodes.begin(), nodes.end(), types.begin(), [](const Node* node) { return node->type; });
  at.bind_results(results, types);
}

Mode::Mode(std::uint8_t math_flags, bool unchecked, Location where) {
  Tracer& tracer = Emitter(where).tracer();
  math_flags_ = std::exchange(tracer.math_flags, tracer.math_flags | math_flags);
  unchecked_ = std::exchange(tracer.unchecked, tracer.unchecked || unchecked);
}

Mode::~Mode() {
  Tracer::running()->math_flags = math_flags_;
  Tracer::running()->unchecked = unchecked_;
}

}  // namespace lang

void exit_unit(Location where) { lang::Emitter(where).op(lang::Opcode::Exit, {}); }

}  // namespace cubist
