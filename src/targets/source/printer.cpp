// Value N is `vN`. The results of a branch or a loop are variables that its terminators assign. What a loop carries is
// in variables `nextN`, which each trip first copies, so the order of the assignments at a `continue` cannot matter.
#include "targets/source/printer.hpp"

#include <algorithm>
#include <utility>

#include "ir/evaluate.hpp"
#include "ir/walk.hpp"
#include "support/fail.hpp"

namespace cubist::targets::source {

using namespace ir;

namespace {

template <class... Args>
std::string shaped(std::string_view format, const Args&... args) {
  return fmt::vformat(format, fmt::make_format_args(args...));
}

std::size_t number_of(const Function& function) {
  const std::vector<Function*>& all = function.module().functions;
  return std::ranges::find(all, &function) - all.begin();
}

std::string symbol(const Function& function) { return fmt::format("function{}", number_of(function)); }
/// The struct in which a function returns several values.
std::string results_struct(const Function& function) { return fmt::format("Results{}", number_of(function)); }

bool is_empty(const Block& block) { return block.first->code == Opcode::Yield && block.first->operands.empty(); }

}  // namespace

const Spelling* find_spelling(std::span<const Spelling> table, const Op& op) {
  const auto has = [](types::Set set, Type type) {
    return set == types::any || (type && (set & types::of(type.dtype())) != 0);
  };
  for (const Spelling& row : table) {
    if (row.code == op.code && (op.flags & row.flags) == row.flags && has(row.types, op.type_parameter()) &&
        has(row.results, op.results.empty() ? Type() : op.result()->type)) {
      return &row;
    }
  }
  return nullptr;
}

void unexpected(const Op& op) {
  const Type type = op.type_parameter();
  fail<InternalError>("the source printer was left with {}{}", op.info().name, type ? " on " + type.text() : "");
}

std::string Printer::print_functions(const Module& module) {
  for (const Function* function : callees_first(module)) {
    function_ = function;
    bound_.assign(function->value_count(), {});
    text_ += '\n';
    function->is_kernel() ? open_kernel(*function) : open_callee(*function);
    print_block(function->body());
    close();
  }
  return std::exchange(text_, {});
}

std::string Printer::of(const Value* value) {
  if (value->is_constant()) return literal(value->type, value->bits);
  return bound_[value->id].empty() ? "v" + std::to_string(value->id) : bound_[value->id];
}

std::string Printer::list(std::span<Value* const> values) {
  std::string text;
  for (const Value* value : values) (text += text.empty() ? "" : ", ") += of(value);
  return text;
}

std::string Printer::fill(std::string_view pattern, const Op& op) {
  std::string text;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    if (pattern[i] == '$') {
      text += placeholder(pattern[++i], op);
    } else {
      text += pattern[i];
    }
  }
  return text;
}

std::string Printer::placeholder(char key, const Op& op) {
  switch (key) {
  case 'A': return std::to_string(op.attributes[0]);
  case 'R': return type_name(op.result()->type);
  case 'T': return type_name(op.type_parameter());
  case 'U': return type_name(op.type_parameter().as_unsigned());
  case 'S': return type_name(op.type_parameter().as_signed());
  default: return of(op.operands[key - '0']);
  }
}

void Printer::define(const Value* value, std::string_view expression) {
  declare(syntax_.constant, of(value), value->type, expression);
}

std::string Printer::temporary(Type type, std::string_view expression) {
  std::string name = "t" + std::to_string(temporaries_++);
  declare(syntax_.constant, name, type, expression);
  return name;
}

void Printer::open(std::string_view head) {
  line("{} {{", head);
  ++depth_;
}

void Printer::close(std::string_view after_brace) {
  --depth_;
  line("}}{}", after_brace);
}

void Printer::write(std::string_view text) { (text_.append(2 * depth_, ' ') += text) += '\n'; }

std::string Printer::typed(std::string_view name, Type type) { return shaped(syntax_.typed, name, type_name(type)); }

void Printer::declare(std::string_view keyword, std::string_view name, Type type, std::string_view expression) {
  line("{}{} = {};", keyword, typed(name, type), expression);
}

void Printer::declare_results(const Op& op) {
  for (const Value* result : op.results) declare(syntax_.variable, of(result), result->type, literal(result->type, 0));
}

void Printer::open_callee(const Function& callee) {
  const std::vector<Type>& results = callee.result_types;
  if (results.size() > 1) {
    open("struct " + results_struct(callee));
    for (std::size_t i = 0; i < results.size(); ++i) {
      write(shaped(syntax_.member, typed("m" + std::to_string(i), results[i])));
    }
    close(";");
  }
  std::string parameters;
  for (const Value* each : callee.parameters())
    (parameters += parameters.empty() ? "" : ", ") += typed(of(each), each->type);
  if (results.empty()) return open(shaped(syntax_.procedure, symbol(callee), parameters));
  const std::string result = results.size() > 1 ? results_struct(callee) : type_name(results[0]);
  open(shaped(syntax_.function, symbol(callee), parameters, result));
}

void Printer::print_block(const Block& block) {
  for (Op& op : block) {
    op.resolve_operands();
    switch (op.code) {
    case Opcode::If: print_if(op); break;
    case Opcode::Switch: print_switch(op); break;
    case Opcode::Loop: print_loop(op); break;
    case Opcode::Call: print_call(op); break;
    default: op.has(Terminator) ? print_terminator(op) : print_op(op);
    }
  }
}

void Printer::print_op(const Op& op) {
  const bool guarded = op.has(Access) && !op.guard()->is_constant(1);
  if (guarded) {
    declare_results(op);
    open(fmt::format("if ({})", of(op.guard())));
  }
  if (const std::string expression = spell(op); !expression.empty()) {
    if (op.results.empty()) {
      line("{};", expression);
    } else if (guarded) {
      line("{} = {};", of(op.result()), expression);
    } else {
      define(op.result(), expression);
    }
  }
  if (guarded) close();
}

void Printer::print_if(const Op& op) {
  declare_results(op);
  const bool inverted = is_empty(*op.regions[0]);
  open(fmt::format("if ({}{})", inverted ? "!" : "", of(op.operands[0])));
  print_block(*op.regions[inverted ? 1 : 0]);
  if (!inverted && !is_empty(*op.regions[1])) {
    --depth_;
    open("} else");
    print_block(*op.regions[1]);
  }
  close();
}

void Printer::print_switch(const Op& op) {
  declare_results(op);
  const Op* const outer = std::exchange(breakable_, &op);
  const Type tag = op.operands[0]->type;
  open(fmt::format("switch ({})", of(op.operands[0])));
  for (std::size_t i = 0; i < op.regions.size(); ++i) {
    const bool is_last = i == op.attributes.size();
    open(is_last ? "default:" : fmt::format("case {}:", literal(tag, op.attributes[i] & low_mask(tag.scalar_bits()))));
    print_block(*op.regions[i]);
    if (op.regions[i]->last->code == Opcode::Yield) line("break;");
    close();
  }
  close();
  breakable_ = outer;
}

void Printer::print_loop(const Op& op) {
  declare_results(op);
  const Block& body = *op.regions[0];
  const auto next = [&](std::size_t i) { return "next" + std::to_string(body.arguments[i]->id); };
  for (std::size_t i = 0; i < op.operands.size(); ++i) {
    declare(syntax_.variable, next(i), op.operands[i]->type, of(op.operands[i]));
  }
  const Op* const outer = std::exchange(breakable_, &op);
  open_loop(op);
  for (std::size_t i = 0; i < op.operands.size(); ++i) define(body.arguments[i], next(i));
  print_block(body);
  close();
  breakable_ = outer;
}

void Printer::print_terminator(const Op& op) {
  if (op.code == Opcode::Return) return print_return(op);
  if (op.code != Opcode::Yield && (!op.target || op.target != breakable_)) unexpected(op);
  const Op& receiver = op.target ? *op.target : *op.parent->owner;
  for (std::size_t i = 0; i < op.operands.size(); ++i) {
    if (op.code != Opcode::Continue) {
      line("{} = {};", of(receiver.results[i]), of(op.operands[i]));
    } else if (const Value* argument = receiver.regions[0]->arguments[i]; argument != op.operands[i]) {
      line("next{} = {};", argument->id, of(op.operands[i]));
    }
  }
  if (op.code == Opcode::Break) line("break;");
  if (op.code == Opcode::Continue && op.parent->owner != &receiver) line("continue;");
}

void Printer::print_return(const Op& op) {
  if (op.operands.size() > 1) {
    line("return {};", shaped(syntax_.construct, results_struct(*function_), list(op.operands)));
  } else if (!op.operands.empty()) {
    line("return {};", of(op.operands[0]));
  } else if (op.parent->owner) {
    line("return;");
  }
}

void Printer::print_call(const Op& op) {
  const std::string call = fmt::format("{}({})", symbol(*op.callee), list(op.operands));
  if (op.results.empty()) return line("{};", call);
  if (op.results.size() == 1) return define(op.result(), call);
  const std::string results = "results" + std::to_string(op.id);
  line("{}{} = {};", syntax_.constant, shaped(syntax_.typed, results, results_struct(*op.callee)), call);
  for (std::size_t i = 0; i < op.results.size(); ++i) bind(op.results[i], fmt::format("{}.m{}", results, i));
}

}  // namespace cubist::targets::source
