#include <cubist/lang/debug.hpp>

#include <charconv>

#include "lang/tracer.hpp"
#include "support/fail.hpp"

namespace cubist {
namespace lang {
namespace {

std::vector<Node*> read_all(const Emitter& at, std::initializer_list<Handle> values) {
  std::vector<Node*> nodes;
  for (const Handle& value : values) nodes.push_back(at.read(value));
  return nodes;
}

std::size_t count_fields(const Text& format) {
  const std::string_view text = format.text;
  std::size_t fields = 0;
  for (std::size_t i = text.find_first_of("{}"); i != std::string_view::npos; i = text.find_first_of("{}", i + 1)) {
    if (i + 1 < text.size() && text[i + 1] == text[i]) {
      ++i;
      continue;
    }
    const std::size_t end = text.find_first_of("{}", i + 1);
    if (text[i] == '}' || end == std::string_view::npos || text[end] == '{') {
      fail_at(format.where, "print's text has an unmatched brace: write {{{{ or }}}} to print one");
    }
    i = end;
    ++fields;
  }
  return fields;
}

std::int64_t effect_bits(PtxEffects effects) {
  switch (effects) {
  case PtxEffects::Any: return ir::Updates | ir::Convergent;
  case PtxEffects::ReadOnly: return ir::Reads;
  case PtxEffects::NoMemory: return ir::Orders | ir::Convergent;
  case PtxEffects::Pure: break;
  }
  return ir::Pure;
}

void check_ptx_operands(const Ptx& code, std::size_t count) {
  const std::string_view text = code.text;
  for (std::size_t i = text.find('%'); i != std::string_view::npos; i = text.find('%', i + 2)) {
    std::size_t number = 0;
    if (std::from_chars(text.data() + i + 1, text.data() + text.size(), number).ec == std::errc{} && number >= count) {
      fail_at(code.where, "the PTX names %{}, but has only {} results and operands", number, count);
    }
  }
}

}  // namespace

void print(Text format, std::initializer_list<Handle> values) {
  const Emitter at(format.where);
  if (const std::size_t fields = count_fields(format); fields != values.size()) {
    fail_at(format.where, "print has {} fields for {} values", fields, values.size());
  }
  at.op(Opcode::Print, {}, read_all(at, values), {}, format.text);
}

void inline_ptx(const Ptx& code, std::initializer_list<Handle> operands, const Leaves& results) {
  const Emitter at(code.where);
  check_ptx_operands(code, operands.size() + results.items.size());
  std::vector<ir::Type> types;
  for (const Leaves::Leaf& leaf : results.items) {
    if (!leaf.value) fail_at(code.where, "the results of inline PTX are device values, not slices");
    types.push_back(at.type_of(*leaf.value));
  }
  at.op(Opcode::InlinePtx, {}, read_all(at, operands), {effect_bits(code.effects)}, code.text);
  at.bind_results(results, types);
}

}  // namespace lang

void assert_(lang::Operand<Bool> condition, std::string_view message) {
  const lang::Emitter at(condition.where);
  at.op(lang::Opcode::Assert, {}, {at.read(condition.handle)}, {}, message);
}

}  // namespace cubist
