// Signatures, calls and inline PTX. A function has a parameter for each register of each argument, and then for the
// mask of lanes if it needs one. Its results come back in one array. Predicates travel as words.
#include <algorithm>
#include <charconv>

#include "ir/matrix.hpp"
#include "support/fail.hpp"
#include "targets/code.hpp"
#include "targets/ptx/divergence.hpp"
#include "targets/ptx/emitter.hpp"

namespace cubist::targets::ptx {

using namespace ir;

namespace {

/// Functions go by number, since a name is the user's text.
std::string symbol(const Function& function) {
  const std::vector<Function*>& all = function.module().functions;
  return fmt::format("function{}", std::ranges::find(all, &function) - all.begin());
}

Kind passed_as(Kind kind) { return kind == Kind::B64 ? kind : Kind::B32; }

std::vector<Operand> fresh_results(Writer& out, const Function& function) {
  std::vector<Operand> registers;
  for (const Type type : function.result_types) {
    for (unsigned i = 0; i < register_count(type); ++i) registers.push_back(out.fresh(register_kind(type)));
  }
  return registers;
}

/// The offset of each register in the array of results, and then the array's size.
std::vector<unsigned> result_offsets(Registers registers) {
  std::vector<unsigned> offsets;
  unsigned end = 0;
  for (const Operand each : registers) {
    const unsigned bytes = size(passed_as(each.kind));
    offsets.push_back((end + bytes - 1) / bytes * bytes);
    end = offsets.back() + bytes;
  }
  offsets.push_back(end);
  return offsets;
}

void receive(Writer& out, Operand to, const std::string& parameter) {
  const Operand word = to.kind == passed_as(to.kind) ? to : out.fresh(Kind::B32);
  out.line("ld.param.{} {}, [{}]", name(word.kind), word, parameter);
  out.move(to, out.resize(word, to.kind));
}

void send(Writer& out, const std::string& parameter, Operand from) {
  const Operand word = out.resize(from, passed_as(from.kind));
  out.line("st.param.{} [{}], {}", name(word.kind), parameter, word);
}

std::string print_kernel(Emitter& emitter) {
  std::string parameters;
  for (const Value* parameter : emitter.function.parameters()) {
    const std::string slot = fmt::format("slot{}", parameter->id);
    parameters += fmt::format("{}.param .b64 {}", parameters.empty() ? "" : ", ", slot);
    receive(emitter.out, emitter.define(parameter).front(), slot);
  }
  print_body(emitter, {}, all_lanes);
  const Dim3 units = emitter.function.module().facts.units;
  for (std::size_t i = 0; i < emitter.symbols.tensor_maps.size(); ++i) {
    parameters += fmt::format(", .param .align 64 .b8 map{}[128]", i);
  }
  std::string signature = fmt::format(".visible .entry {}({})\n.reqntid {}, {}, {}", symbol_for(emitter.function.name),
                                      parameters, units.x, units.y, units.z);
  if (emitter.symbols.registers != 0) signature += fmt::format("\n.maxnreg {}", emitter.symbols.registers);
  if (const Dim3 cluster = cluster_shape(emitter.function.module()); cluster.count() > 1) {
    signature += fmt::format("\n.explicitcluster\n.reqnctapercluster {}, {}, {}", cluster.x, cluster.y, cluster.z);
  }
  return signature;
}

std::string print_callee(Emitter& emitter) {
  Writer& out = emitter.out;
  std::string parameters;
  unsigned count = 0;
  const auto add_parameter = [&](Operand to) {
    const std::string parameter = fmt::format("parameter{}", count++);
    parameters += fmt::format("{}.param .{} {}", parameters.empty() ? "" : ", ", name(passed_as(to.kind)), parameter);
    receive(out, to, parameter);
    return to;
  };
  for (const Value* parameter : emitter.function.parameters()) {
    for (const Operand each : emitter.define(parameter)) add_parameter(each);
  }
  const Operand mask = takes_mask(emitter.function) ? add_parameter(out.fresh(Kind::B32)) : all_lanes;

  const std::vector<Operand> results = fresh_results(out, emitter.function);
  print_body(emitter, results, mask);
  const std::vector<unsigned> offsets = result_offsets(results);
  for (std::size_t i = 0; i < results.size(); ++i) send(out, fmt::format("results+{}", offsets[i]), results[i]);
  out.line("ret");
  const std::string returned = results.empty() ? "" : fmt::format("(.param .align 8 .b8 results[{}]) ", offsets.back());
  return fmt::format(".func {}{}({})", returned, symbol(emitter.function), parameters);
}

}  // namespace

std::string print_function(const Function& function, Symbols& symbols) {
  Emitter emitter(function, symbols);
  const std::string signature = function.is_kernel() ? print_kernel(emitter) : print_callee(emitter);
  return fmt::format("\n{}\n{{\n{}{}{}}}\n", signature, emitter.out.register_declarations(), emitter.local_arrays,
                     emitter.out.text());
}

void print_call(Emitter& emitter, const Op& op, Operand mask) {
  Writer& out = emitter.out;
  std::vector<Operand> arguments;
  for (const Value* operand : op.operands) {
    for (const Operand each : emitter.of(operand)) arguments.push_back(out.resize(each, passed_as(each.kind)));
  }
  if (takes_mask(*op.callee)) arguments.push_back(mask);
  std::vector<Operand> results;
  for (const Value* result : op.results) {
    for (const Operand each : emitter.define(result)) results.push_back(each);
  }
  const std::vector<unsigned> offsets = result_offsets(results);

  out.raw("  {\n");
  std::string list;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const std::string argument = fmt::format("argument{}", i);
    out.line(".param .{} {}", name(arguments[i].kind), argument);
    send(out, argument, arguments[i]);
    list += (i > 0 ? ", " : "") + argument;
  }
  if (!results.empty()) out.line(".param .align 8 .b8 returned[{}]", offsets.back());
  out.line("call {}{}, ({})", results.empty() ? "" : "(returned), ", symbol(*op.callee), list);
  for (std::size_t i = 0; i < results.size(); ++i) receive(out, results[i], fmt::format("returned+{}", offsets[i]));
  out.raw("  }\n");
}

void print_inline_ptx(Emitter& emitter, const Op& op) {
  std::vector<std::string> values;
  for (const Value* result : op.results) values.push_back(group(emitter.define(result)));
  for (const Value* operand : op.operands) {
    std::vector<Operand> registers;
    for (const Operand each : emitter.of(operand)) registers.push_back(emitter.out.in_register(each));
    values.push_back(group(registers));
  }

  // The braces give the text's own labels and registers a scope, so that it may appear twice.
  std::string text = "  {\n  ";
  const char* const end = op.text.data() + op.text.size();
  for (const char* next = op.text.data(); next != end;) {
    const char c = *next++;
    if (c == '\0') fail_at(op.location, "inline PTX has a null character");
    if (c != '%' || next == end || *next < '0' || *next > '9') {
      text += c;
      if (c == '%' && next != end && *next == '%') ++next;
      continue;
    }
    std::size_t number = values.size();
    const char* const digits = next;
    next = std::from_chars(digits, end, number).ptr;
    if (number >= values.size()) {
      fail_at(op.location, "inline PTX names %{}, but has {} results and operands", std::string_view(digits, next),
              values.size());
    }
    text += values[number];
  }
  emitter.out.raw(text + "\n  }\n");
}

}  // namespace cubist::targets::ptx
