#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <unordered_set>
#include <utility>

#include "ir/evaluate.hpp"
#include "ir/text.hpp"

namespace cubist::ir {
namespace {

class Printer {
public:
  Printer(const Module& module, PrintOptions options) : module_(module), options_(options) {}

  std::string print() {
    const LaunchFacts& facts = module_.facts;
    put("cubist {}\nlaunch units({}, {}, {}) plane({}){}{}{}\n", text_version, facts.units.x, facts.units.y,
        facts.units.z, facts.plane_size, facts.wide_index ? " wide" : "", facts.overlap ? " overlap" : "",
        facts.aligned ? " aligned" : "");
    name_functions();
    for (const Function* each : module_.functions) function(*each);
    return std::move(out_);
  }

private:
  template <class... Args>
  void put(fmt::format_string<const Args&...> format, const Args&... args) {
    fmt::vformat_to(std::back_inserter(out_), format, fmt::make_format_args(args...));
  }

  /// Calls refer to functions by name, so a repeated name gets a number.
  void name_functions() {
    std::unordered_set<std::string> taken;
    for (const Function* each : module_.functions) {
      std::string name(each->name);
      while (!taken.insert(name).second) name += fmt::format(".{}", taken.size());
      function_names_[each] = name;
    }
  }

  template <class Range, class Print>
  void list(const Range& items, Print print_item) {
    for (std::size_t i = 0; i < items.size(); ++i) {
      if (i > 0) out_ += ", ";
      print_item(items[i]);
    }
  }

  void quoted(std::string_view text) {
    out_ += '"';
    for (const char c : text) {
      if (c == '"' || c == '\\') out_ += '\\';
      if (c >= ' ' && c <= '~') {
        out_ += c;
      } else {
        put("\\{:02x}", static_cast<unsigned char>(c));
      }
    }
    out_ += '"';
  }

  void define(const Value* value) { put("%{}", numbers_[value->id] = next_number_++); }

  void use(Value* value) {
    value = value->resolved();
    if (value->is_constant()) return constant(value->type, value->bits);
    put("%{}", value->id < numbers_.size() ? numbers_[value->id] : undefined);
  }

  void constant(Type type, std::uint64_t bits) {
    if (type == DType::Bool) return put("{}", bits != 0);
    put("{}(", type.text());
    if (type.is_signed()) {
      put("{}", sign_extend(bits, type.scalar_bits()));
    } else if (type.is(Bits)) {
      put("{}", bits);
    } else {
      float_constant(part_type(type).dtype(), bits);
    }
    out_ += ')';
  }

  void float_constant(DType type, std::uint64_t bits) {
    const double value = type == DType::E2M1x2 ? NAN : decode_float(type, bits);
    if (!std::isfinite(value) || encode_float(type, value) != bits) return put("{:#x}", bits);
    type == DType::F32 ? put("{}", static_cast<float>(value)) : put("{}", value);
  }

  void function(const Function& function) {
    numbers_.assign(function.value_count(), undefined);
    labels_.clear();
    next_number_ = 0;
    out_ += function.is_kernel() ? "\nkernel " : "\nfunction ";
    quoted(function_names_[&function]);
    out_ += '(';
    list(function.parameters(), [&](const Value* parameter) {
      const Type type = parameter->type;
      define(parameter);
      put(": {}", type.text());
      if (type.is(Unsigned) && parameter->bits != low_mask(type.scalar_bits())) put(" <= {}", parameter->bits);
    });
    out_ += ')';
    if (!function.result_types.empty()) out_ += " : ";
    list(function.result_types, [&](Type type) { out_ += type.text(); });
    out_ += ' ';
    block(function.body(), 0);
    out_ += '\n';
  }

  void block(const Block& block, std::size_t indent) {
    out_ += "{\n";
    for (const Op& each : block) op(each, indent + 2);
    out_.append(indent, ' ');
    out_ += '}';
  }

  void op(const Op& op, std::size_t indent) {
    out_.append(indent, ' ');
    list(op.results, [&](const Value* result) { define(result); });
    if (!op.results.empty()) out_ += " = ";
    out_ += op.info().name;
    for (unsigned flags = op.flags; flags != 0; flags &= flags - 1) put(".{}", flag_names()[std::countr_zero(flags)]);
    op.code == Opcode::Loop ? loop_header(op) : operands(op);
    if (!op.text.empty()) {
      out_ += ' ';
      quoted(op.text);
    }
    attributes(op);
    if (!op.results.empty() && op.result()->type != implied_result(op, module_.facts)) {
      out_ += " : ";
      list(op.results, [&](const Value* result) { out_ += result->type.text(); });
    }
    if (options_.locations && op.location.line != 0) {
      out_ += " @";
      quoted(op.location.file);
      put(":{}", op.location.line);
    }
    for (const Block* region : op.regions) {
      out_ += region == op.regions.front() ? " " : " else ";
      block(*region, indent);
    }
    out_ += '\n';
  }

  void operands(const Op& op) {
    if (op.target) put(" ^{}", labels_[op.target]);
    if (op.callee) {
      out_ += ' ';
      quoted(function_names_[op.callee]);
    }
    if (!op.operands.empty()) out_ += ' ';
    list(op.operands, [&](Value* operand) { use(operand); });
  }

  void loop_header(const Op& loop) {
    put(" ^{}(", labels_.emplace(&loop, labels_.size()).first->second);
    std::size_t position = 0;
    list(loop.regions[0]->arguments, [&](const Value* argument) {
      define(argument);
      out_ += " = ";
      if (position < loop.operands.size()) use(loop.operands[position++]);
    });
    out_ += ')';
  }

  void attributes(const Op& op) {
    if (op.info().attributes.ends_with("...")) {
      out_ += fmt::format(" {{{} = [{}]}}", attribute_name(op.info(), 0), fmt::join(op.attributes, ", "));
      return;
    }
    bool any = false;
    for (unsigned i = 0; i < op.attributes.size(); ++i) {
      const std::int64_t value = op.attributes[i];
      if (value == 0) continue;
      const std::string_view name = attribute_name(op.info(), i);
      const auto words = attribute_words(name);
      put("{}{} = ", std::exchange(any, true) ? ", " : " {", name);
      static_cast<std::uint64_t>(value) < words.size() ? put("{}", words[value]) : put("{}", value);
    }
    if (any) out_ += '}';
  }

  /// Printed for a value that has no definition, so that a faulty module can still be read.
  static constexpr int undefined = -1;

  const Module& module_;
  PrintOptions options_;
  std::string out_;
  std::unordered_map<const Function*, std::string> function_names_;
  std::unordered_map<const Op*, std::size_t> labels_;
  std::vector<int> numbers_;
  int next_number_ = 0;
};

}  // namespace

std::string print(const Module& module, PrintOptions options) { return Printer(module, options).print(); }

}  // namespace cubist::ir
