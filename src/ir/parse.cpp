#include <algorithm>
#include <bit>

#include "ir/evaluate.hpp"
#include "ir/scanner.hpp"
#include "ir/text.hpp"
#include "ir/verify.hpp"

namespace cubist::ir {
namespace {

/// Names that go out of scope with their block.
template <class T>
class ScopedNames {
public:
  explicit ScopedNames(char sigil) : sigil_(sigil) {}

  std::size_t size() const { return order_.size(); }
  void define(std::string_view name, T* item) {
    if (!items_.emplace(name, item).second) fail("{}{} is defined twice", sigil_, name);
    order_.push_back(name);
  }
  T* find(std::string_view name) const {
    const auto found = items_.find(name);
    if (found == items_.end()) fail("{}{} is not defined here", sigil_, name.substr(0, 40));
    return found->second;
  }
  void keep_first(std::size_t count) {
    for (; order_.size() > count; order_.pop_back()) items_.erase(order_.back());
  }

private:
  char sigil_;
  std::unordered_map<std::string_view, T*> items_;
  std::vector<std::string_view> order_;
};

std::uint64_t constant_bits(Type type, std::string_view text) {
  const unsigned width = type.scalar_bits();
  std::uint64_t bits = 0;
  if (text.starts_with("0x")) {
    bits = Scanner::to_number<std::uint64_t>(text.substr(2), 16);
  } else if (type.is_signed()) {
    const auto value = Scanner::to_number<std::int64_t>(text);
    bits = static_cast<std::uint64_t>(value);
    if (sign_extend(bits, width) == value) return bits;
    fail("{} does not fit in {}", text, type.text());
  } else if (type.is(Bits) || type == DType::E2M1x2) {
    bits = Scanner::to_number<std::uint64_t>(text);
  } else if (type == DType::F32) {
    bits = std::bit_cast<std::uint32_t>(Scanner::to_number<float>(text));
  } else {
    bits = encode_float(type.dtype(), Scanner::to_number<double>(text));
  }
  if (bits > low_mask(width)) fail("{} does not fit in {}", text, type.text());
  return bits;
}

class Parser {
public:
  Parser(std::string_view text, std::string_view source, Module& module)
      : in_(text), module_(module), source_(module.keep(source).data()) {}

  void parse() {
    try {
      header();
      function("kernel");
      while (!in_.at_end()) function("function");
    } catch (const Error& error) {
      throw KernelError(here(), error.what());
    }
    for (const PendingCall& call : calls_) {
      const auto found = functions_.find(call.name);
      if (found == functions_.end()) fail_at(call.where, "there is no function \"{}\"", call.name);
      call.op->callee = found->second;
    }
  }

private:
  struct PendingCall {
    Op* op;
    std::string name;
    Location where;
  };

  Location here() const { return {source_, in_.line()}; }

  template <class Item>
  void list(Item item) {
    do item();
    while (in_.accept(","));
  }

  template <class Item>
  void enclosed_list(std::string_view open, std::string_view close, Item item) {
    in_.expect(open);
    if (in_.accept(close)) return;
    list(item);
    in_.expect(close);
  }

  void header() {
    in_.expect("cubist");
    const auto version = in_.integer<unsigned>();
    if (version != text_version)
      fail("this is IR text of version {}, and cubist reads version {}", version, text_version);
    in_.end_line();

    LaunchFacts& facts = module_.facts;
    std::vector<int> units;
    in_.expect("launch");
    in_.expect("units");
    enclosed_list("(", ")", [&] { units.push_back(in_.integer<int>()); });
    if (units.size() != 3) fail("units needs three extents, but has {}", units.size());
    facts.units = {units[0], units[1], units[2]};
    in_.expect("plane");
    in_.expect("(");
    facts.plane_size = in_.integer<unsigned>();
    in_.expect(")");
    while (fact("wide", facts.wide_index) || fact("overlap", facts.overlap) || fact("aligned", facts.aligned)) {
    }
    verify_facts(facts);
    in_.end_line();
  }

  bool fact(std::string_view name, bool& holds) { return in_.accept(name) && (holds = true); }

  void function(std::string_view keyword) {
    in_.expect(keyword);
    function_ = &module_.add_function(in_.quoted());
    if (!functions_.emplace(function_->name, function_).second) fail("\"{}\" is defined twice", function_->name);
    values_.keep_first(0);
    enclosed_list("(", ")", [&] {
      const std::string_view name = value_name();
      in_.expect(":");
      Value* parameter = function_->add_argument(function_->body(), in_.type());
      if (parameter->type.is(Unsigned) && in_.accept("<=")) {
        parameter->bits = std::min(parameter->bits, in_.integer<std::uint64_t>());
      }
      values_.define(name, parameter);
    });
    if (in_.accept(":")) list([&] { function_->result_types.push_back(in_.type()); });
    block(function_->body(), 0);
    in_.end_line();
  }

  void block(Block& block, unsigned depth) {
    if (depth > max_nesting) fail("blocks nest more than {} deep", max_nesting);
    const std::size_t outer_values = values_.size();
    in_.expect("{");
    in_.end_line();
    while (!in_.accept("}")) op(block, depth);
    if (!block.last || !block.last->has(Terminator)) fail("the block has no terminator, such as yield or return");
    values_.keep_first(outer_values);
  }

  void op(Block& parent, unsigned depth) {
    std::vector<std::string_view> result_names;
    if (in_.peek() == '%') {
      list([&] { result_names.push_back(value_name()); });
      in_.expect("=");
    }
    Op& op = function_->new_op(opcode());
    parent.insert(nullptr, op);
    op.location = here();
    while (in_.accept(".")) op.flags |= 1U << choice(flag_names(), "flag");

    const std::size_t outer_values = values_.size();
    const std::size_t outer_labels = labels_.size();
    op.code == Opcode::Loop ? loop_header(op) : operands(op);
    if (op.has(HasText) && in_.peek() == '"') op.text = module_.keep(in_.quoted());
    attributes(op);
    results(op, result_names.size());
    if (in_.accept("@")) op.location = location();
    if (op.code == Opcode::Loop) {
      block(*op.regions[0], depth + 1);
    } else if (op.has(HasRegions)) {
      do block(function_->add_region(op), depth + 1);
      while (in_.accept("else"));
    }
    values_.keep_first(outer_values);
    labels_.keep_first(outer_labels);
    for (std::size_t i = 0; i < result_names.size(); ++i) values_.define(result_names[i], op.results[i]);
    in_.end_line();
  }

  Opcode opcode() {
    const std::string_view name = in_.word();
    const std::optional<Opcode> code = find_opcode(name);
    if (!code) fail("there is no op '{}'", name.substr(0, 40));
    return *code;
  }

  unsigned choice(std::span<const std::string_view> words, std::string_view what) {
    const std::string_view word = in_.word();
    const auto found = std::ranges::find(words, word);
    if (found == words.end()) fail("there is no {} '{}'", what, word.substr(0, 40));
    return static_cast<unsigned>(found - words.begin());
  }

  void loop_header(Op& loop) {
    in_.expect("^");
    labels_.define(in_.word(), &loop);
    Block& body = function_->add_region(loop);
    if (in_.peek() != '(') return;
    std::vector<std::string_view> names;
    enclosed_list("(", ")", [&] {
      names.push_back(value_name());
      in_.expect("=");
      function_->add_argument(body, loop.operands.emplace_back(operand())->type);
    });
    for (std::size_t i = 0; i < names.size(); ++i) values_.define(names[i], body.arguments[i]);
  }

  void operands(Op& op) {
    if (op.code == Opcode::Break || op.code == Opcode::Continue) {
      in_.expect("^");
      op.target = labels_.find(in_.word());
    }
    if (op.code == Opcode::Call) calls_.push_back({&op, in_.quoted(), here()});
    if (std::string_view("\n\"{:@").contains(in_.peek())) return;
    list([&] { op.operands.push_back(operand()); });
  }

  Value* operand() {
    if (in_.peek() == '%') return values_.find(value_name());
    if (in_.accept("true")) return function_->constant(DType::Bool, 1);
    if (in_.accept("false")) return function_->constant(DType::Bool, 0);
    const Type constant_type = in_.type();
    if (!constant_type.is_value()) fail("there are no constants of type {}", constant_type.text());
    in_.expect("(");
    const std::uint64_t bits = constant_bits(part_type(constant_type).scalar(), in_.numeral());
    in_.expect(")");
    return function_->constant(constant_type, bits);
  }

  void attributes(Op& op) {
    op.attributes.resize(attribute_count(op.info()));
    if (in_.peek() != '{' || in_.at_block()) return;
    enclosed_list("{", "}", [&] { attribute(op); });
  }

  void attribute(Op& op) {
    const OpInfo& row = op.info();
    const std::string_view name = in_.word();
    in_.expect("=");
    if (row.attributes.ends_with("...") && name == attribute_name(row, 0)) {
      return enclosed_list("[", "]", [&] { op.attributes.push_back(in_.integer<std::int64_t>()); });
    }
    for (unsigned i = 0; i < attribute_count(row); ++i) {
      if (name != attribute_name(row, i)) continue;
      const auto words = attribute_words(name);
      op.attributes[i] = words.empty() ? in_.integer<std::int64_t>() : choice(words, name);
      return;
    }
    fail("{} has no attribute '{}'", row.name, name.substr(0, 40));
  }

  void results(Op& op, std::size_t named) {
    if (in_.accept(":")) {
      list([&] { function_->add_result(op, in_.type()); });
    } else if (const Type implied = implied_result(op, module_.facts)) {
      function_->add_result(op, implied);
    }
    if (op.results.size() != named) {
      fail("{} has {} result types for {} result names", op.info().name, op.results.size(), named);
    }
  }

  Location location() {
    const std::string name = in_.quoted();
    const char*& file = files_[name];
    if (!file) file = module_.keep(name).data();
    in_.expect(":");
    return {file, in_.integer<unsigned>()};
  }

  std::string_view value_name() {
    in_.expect("%");
    return in_.word();
  }

  Scanner in_;
  Module& module_;
  const char* source_;
  Function* function_ = nullptr;
  ScopedNames<Value> values_{'%'};
  ScopedNames<Op> labels_{'^'};
  std::unordered_map<std::string_view, Function*> functions_;
  std::unordered_map<std::string, const char*> files_;
  std::vector<PendingCall> calls_;
};

}  // namespace

std::unique_ptr<Module> parse(std::string_view text, std::string_view source) {
  if (text.size() > max_text_bytes) fail("{}: IR text may have {} bytes, not {}", source, max_text_bytes, text.size());
  auto module = std::make_unique<Module>();
  Parser(text, source, *module).parse();
  verify(*module);
  return module;
}

}  // namespace cubist::ir
