// Variables, and ops on scalars and vectors.
#include <algorithm>
#include <array>
#include <utility>

#include "lang/tracer.hpp"
#include "support/fail.hpp"

namespace cubist::lang {
namespace {

/// The op as the user wrote it.
std::string_view spoken_name(Opcode code) {
  switch (code) {
  case Opcode::Add: return "+";
  case Opcode::Sub:
  case Opcode::Neg: return "-";
  case Opcode::Mul: return "*";
  case Opcode::Div: return "/";
  case Opcode::Rem: return "%";
  case Opcode::And: return "&";
  case Opcode::Or: return "|";
  case Opcode::Xor: return "^";
  case Opcode::Not: return "~";
  case Opcode::ShiftLeft: return "<<";
  case Opcode::ShiftRight: return ">>";
  case Opcode::Less: return "< or >";
  case Opcode::LessEqual: return "<= or >=";
  default: return ir::info(code).name;
  }
}

std::string spoken_classes(unsigned classes) {
  std::string text;
  const auto add = [&](bool accepted, std::string_view words) {
    if (accepted) (text += text.empty() ? "" : " or ") += words;
  };
  add(classes & ir::Boolean, "bools");
  add((classes & ir::Integer) == ir::Signed, "i32");
  add((classes & ir::Integer) == ir::Integer, "integers");
  add(classes & ir::Float, "floats");
  add(classes & ir::Complex, "complex numbers");
  return text;
}

/// Whether an operand with this letter has the width of the op.
bool has_op_width(char letter) { return letter == 'T' || letter == 'n'; }

ir::Type result_of(const ir::OpInfo& row, ir::Type parameter) {
  switch (row.result) {
  case 'S': return parameter.scalar();
  case 'B': return parameter.with(DType::Bool);
  case 'U': return parameter.with(DType::U32);
  case 'P': return ir::part_type(parameter);
  case '?': return parameter.with(parameter.dtype() == DType::F32 ? DType::C32 : DType::C64);
  default: return parameter;
  }
}

bool may_widen(const Node& node) {
  return node.kind == Kind::Vector && node.attributes[0] != 0 && !node.type.is_vector();
}

void assign_variable(const Emitter& at, Node* variable, Node* value) {
  if (value->type.is_vector() && may_widen(*variable)) at.replay().widen(*variable, value->type.width());
  at.emit({.kind = Kind::Assign, .operands = Nodes{variable, fit(at, value, variable->type)}});
  variable->assigned = true;
}

/// Only an Any can get this far with the wrong type.
void check_same_type(DType a, DType b, std::string_view op, Location where) {
  if (a != b) fail_at(where, "{} has values of types {} and {}, which do not mix: use cast", op, name(a), name(b));
}

/// The type that the literals among an op's operands take.
DType leading_type(std::span<const Handle> operands, std::string_view letters = {}) {
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (operands[i].type != any_dtype && (letters.empty() || letters[i] == 'T')) return operands[i].type;
  }
  return any_dtype;
}

void write(const Emitter& at, const Handle& to, Node* value) {
  if (to.type == any_dtype) refuse_untyped(at.where());
  if (is_host(to)) {
    fail_at(at.where(),
            "this assigns a device value that was made outside the kernel, such as a global. Declare it "
            "in the kernel, or pass it as an argument");
  }
  at.check_run(to.run);
  if (to.kind == Handle::Kind::Variable) return assign_variable(at, to.node, value);
  const Place& place = *to.place;
  const Emitter there(place.where);
  if (to.kind == Handle::Kind::Element) {
    there.op(Opcode::Store, {}, {place.memory, place.index, place.guard, fit(there, value, place.type)},
             {place.offset});
    return;
  }
  Node* vector = place.memory;
  check_same_type(vector->type.dtype(), value->type.dtype(), "=", there.where());
  assign_variable(there, vector,
                  place.index ? there.op(Opcode::InsertDynamic, vector->type, {vector, value, place.index})
                              : there.op(Opcode::Insert, vector->type, {vector, value}, {place.offset}));
}

/// A run-time index as a u32 that is past the end of the vector if the index is.
Node* component_index(const Emitter& at, const Handle& index, unsigned width) {
  Node* value = at.snapshot(index);
  if (value->type.scalar_bits() < 64) return at.cast(value, DType::U32);
  value = at.cast(value, DType::U64);
  return at.cast(at.binary(Opcode::Min, value, at.constant(DType::U64, width)), DType::U32);
}

}  // namespace

Node* fit(const Emitter& at, Node* value, ir::Type target) {
  check_same_type(target.dtype(), value->type.dtype(), "=", at.where());
  if (!value->type.is_vector() || value->type == target) return at.splat(value, target.width());
  at.replay().refuse_width(at.where(), fmt::format("a vector of width {} cannot be assigned to one of width {}",
                                                   value->type.width(), target.width()));
  return at.constant(target, 0);
}

void check_accepts(Opcode code, ir::Type type, Location where) {
  const unsigned classes = ir::info(code).types;
  if (type.is(classes)) return;
  fail_at(where, "{} takes {}, not {}: cast the value first", spoken_name(code), spoken_classes(classes),
          name(type.dtype()));
}

unsigned vector_width(std::int64_t width, Location where) {
  if (width < 1 || width > ir::Type::max_vector_width) {
    fail_at(where, "a vector's width is from 1 to {}, not {}", ir::Type::max_vector_width, width);
  }
  return static_cast<unsigned>(width);
}

/// Apart from `copy`, so that a launch's arguments do not pay for its stack frame.
[[gnu::noinline]] static Handle copy_in_trace(const Handle& from, Location where) {
  const Emitter at(where);
  Handle result = at.variable(at.snapshot(from));
  result.type = from.type;
  return result;
}

Handle copy(const Handle& from, Location where) {
  if (from.type == any_dtype) return from;
  if (Tracer::running()) return copy_in_trace(from, where);
  if (from.kind == Handle::Kind::Number || !is_host(from)) return from;
  // Most of a launch's arguments are lengths and strides, which fit as they are.
  const bool is_natural = from.kind == Handle::Kind::Unsigned ||
                          (from.kind != Handle::Kind::Float && static_cast<std::int64_t>(from.bits[0]) >= 0);
  if (is_natural && (from.type == index_dtype || from.type == DType::U64)) {
    return {.type = from.type, .bits = {from.bits[0], 0}};
  }
  return to_number(from, from.type == index_dtype ? DType::U64 : from.type, where);
}

Handle copy_as_vector(const Handle& from, bool from_scalar, Location where) {
  if (!Tracer::running() || from.type == any_dtype) return copy(from, where);
  const Emitter at(where);
  Node* value = at.read(from);
  const std::int64_t flexible = from_scalar || is_host(from) || may_widen(*value) ? 1 : 0;
  return at.variable(
      at.emit({.kind = Kind::Vector, .type = value->type, .operands = {&value, 1}, .attributes = {&flexible, 1}}));
}

Location origin(const Handle& value) {
  const Tracer* tracer = Tracer::running();
  if (!tracer) return {};
  if (is_host(value) || value.run != tracer->replay->run()) return tracer->last_seen;
  return value.kind == Handle::Kind::Variable ? value.node->where : value.place->where;
}

void assign(Handle& to, const Handle& from) {
  if (!Tracer::running()) {
    to = from.type == any_dtype && to.type != any_dtype ? copy(typed_as(from, to.type, {}), {}) : from;
    return;
  }
  const Emitter at(origin(from));
  write(at, to, at.read(typed_as(from, to.type, at.where())));
}

void update(Opcode code, Handle& to, const Handle& operand) {
  const Emitter at(origin(operand));
  write(at, to, apply(code, {to, operand}, at.where()).node);
}

Handle apply(Opcode code, std::initializer_list<Handle> operands, Location where,
             std::initializer_list<std::int64_t> attributes) {
  const Emitter at(where);
  const ir::OpInfo& row = ir::info(code);
  std::array<Node*, 3> storage{};
  const std::span nodes(storage.data(), operands.size());
  const DType leading = leading_type(operands, row.operands);
  const bool shifts = code == Opcode::ShiftLeft || code == Opcode::ShiftRight;
  unsigned width = 1;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    nodes[i] = at.read(typed_as(operands.begin()[i], leading, where));
    if (shifts && i == 1) nodes[1] = at.cast(nodes[1], nodes[0]->type.dtype());
    const unsigned own = nodes[i]->type.width();
    if (own != 1 && width != 1 && own != width) {
      fail_at(where, "{} has vectors of widths {} and {}, which must be the same", spoken_name(code), width, own);
    }
    width = std::max(width, own);
  }
  ir::Type parameter;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    if (!has_op_width(row.operands[i])) continue;
    nodes[i] = at.splat(nodes[i], width);
    if (!parameter) parameter = nodes[i]->type;
    if (row.operands[i] == 'T') check_same_type(parameter.dtype(), nodes[i]->type.dtype(), spoken_name(code), where);
  }
  check_accepts(code, parameter, where);
  if (code == Opcode::Dp4a && parameter.dtype() != DType::I32) {
    fail_at(where, "dp4a takes i32, not {}: cast the value first", name(parameter.dtype()));
  }
  return at.variable(at.op(code, result_of(row, parameter), std::span<Node* const>(nodes), attributes));
}

Handle convert(const Handle& value, DType to, Location where) {
  if (!Tracer::running() && is_host(value) && to < any_dtype) return convert_number(value, to, where);
  const Emitter at(where);
  const DType type = at.resolve(to);
  Node* node = at.snapshot(value);
  const DType from = node->type.dtype();
  if (from != type) {
    if (type == DType::E2M1x2 && !node->type.is_vector()) node = at.splat(node, 2);
    const unsigned count = node->type.width() * (from == DType::E2M1x2 ? 2 : 1);
    if (type == DType::E2M1x2 && count % 2 != 0) {
      fail_at(where, "an e2m1x2 holds two values, so a vector of width {} cannot be cast to it", count);
    }
    const unsigned width = vector_width(type == DType::E2M1x2 ? count / 2 : count, where);
    node = at.op(Opcode::Cast, ir::Type::vector(type, width), {node});
  }
  Handle result = at.variable(node);
  result.type = to;
  return result;
}

Handle reinterpret(const Handle& value, DType to, Location where, bool same_width) {
  const Emitter at(where);
  Node* node = at.snapshot(value);
  if (node->type.is_bool() || to == DType::Bool) fail_at(where, "a bool has no bits to reinterpret: use cast");
  const std::uint64_t size = ir::Type(to).size();
  if (same_width && node->type.scalar().size() != size) {
    fail_at(where, "one {} is not the size of one {}: reinterpret a vector", name(node->type.dtype()), name(to));
  }
  if (node->type.size() % size != 0) {
    at.replay().refuse_width(where, fmt::format("{} has {} bytes, which do not make whole values of {}",
                                                node->type.text(), node->type.size(), name(to)));
    return at.variable(at.constant(to, 0));
  }
  const ir::Type type = ir::Type::vector(to, vector_width(static_cast<std::int64_t>(node->type.size() / size), where));
  return at.variable(type == node->type ? node : at.op(Opcode::Reinterpret, type, {node}));
}

unsigned width(const Handle& value) {
  if (is_host(value)) return 1;
  const Emitter at({});
  at.check(value);
  return at.type_of(value).width();
}

Handle splat(const Handle& scalar, std::int64_t width, Location where) {
  const Emitter at(where);
  return at.variable(at.splat(at.snapshot(scalar), vector_width(width, where)));
}

Handle concat(const Handle* parts, std::size_t count, Location where) {
  const std::span handles(parts, count);
  const auto located = std::find_if_not(handles.begin(), handles.end(), is_host);
  const Emitter at(where.line == 0 && located != handles.end() ? origin(*located) : where);
  std::vector<Node*> nodes;
  std::int64_t total = 0;
  const DType leading = leading_type(handles);
  for (const Handle& part : handles) {
    total += nodes.emplace_back(at.read(typed_as(part, leading, at.where())))->type.width();
    check_same_type(nodes[0]->type.dtype(), nodes.back()->type.dtype(), "concat", at.where());
  }
  const unsigned width = vector_width(total, at.where());
  return at.variable(count == 1 ? at.copy(nodes[0]) : at.op(Opcode::Concat, nodes[0]->type.with_width(width), nodes));
}

Handle extract(const Handle& vector, std::int64_t first, std::int64_t count, Location where) {
  const Emitter at(where);
  Node* node = at.read(vector);
  const ir::Type type = node->type.with_width(vector_width(count, where));
  if (first < 0 || first > node->type.width() - count) {
    at.replay().refuse_width(
        where, fmt::format("a vector of width {} has no {} components from {} on", node->type.width(), count, first));
    return at.variable(at.constant(type, 0));
  }
  return at.variable(type == node->type ? at.copy(node) : at.op(Opcode::Extract, type, {node}, {first}));
}

Handle component(const Handle& vector, const Handle& index, Location where) {
  const Emitter at(where);
  const Handle whole = is_host(vector) ? copy(vector, where) : vector;
  at.check(whole);
  const ir::Type type = at.type_of(whole);
  Place place = whole.kind == Handle::Kind::Element ? *whole.place : Place{.memory = whole.node};
  place.where = where;
  if (!is_host(index)) {
    Node* position = component_index(at, index, type.width());
    if (whole.kind == Handle::Kind::Element) return component_in_memory(at, place, position);
    return at.place(Handle::Kind::Component, {type.scalar(), where, whole.node, position});
  }
  std::uint64_t first = integer_bits(index);
  if (first >= type.width()) {
    at.replay().refuse_width(where, fmt::format("a vector of width {} has no component {}", type.width(),
                                                static_cast<std::int64_t>(std::exchange(first, 0))));
  }
  if (!type.is_vector()) return whole;
  place.type = type.scalar();
  const bool in_memory = whole.kind == Handle::Kind::Element;
  place.offset += static_cast<std::int64_t>(first * (in_memory ? place.type.size() : 1));
  return at.place(in_memory ? Handle::Kind::Element : Handle::Kind::Component, place);
}

}  // namespace cubist::lang
