#include "targets/llvm/writer.hpp"

#include <utility>

#include "ir/evaluate.hpp"

namespace cubist::targets::llvm {
namespace {

// Metadata nodes 0 and 1 are the root of the alias classes and the weights of a likely branch.
constexpr std::string_view fixed_metadata = "!0 = !{!\"cubist\"}\n!1 = !{!\"branch_weights\", i32 1000, i32 1}\n";

std::string scalar_literal(Type type, std::uint64_t bits) {
  if (type.is_bool()) return (bits & 1) != 0 ? "true" : "false";
  const std::int64_t number = ir::sign_extend(bits, std::min<unsigned>(type.bits, 64));
  if (type.is_float()) return text_of("bitcast (i", type.bits, " ", number, " to ", type, ")");
  return std::to_string(number);
}

/// Written so even for one element, and with no padding.
std::string vector_type(Type type) { return text_of("<", type.count, " x ", type.scalar(), ">"); }

/// The indices of a `shufflevector` that gives `count` elements.
std::string shuffle_order(unsigned count, FunctionRef<unsigned(unsigned)> source) {
  std::string text = text_of(vector_type(i32.with_count(count)), " <");
  for (unsigned i = 0; i < count; ++i) text += text_of(i == 0 ? "i32 " : ", i32 ", source(i));
  return text + ">";
}

}  // namespace

std::string Type::suffix() const {
  const std::string element = kind == Pointer ? "p0" : text_of(is_float() ? "f" : "i", bits);
  return count == 1 ? text_of(".", element) : text_of(".v", padded().count, element);
}

Type type_of(ir::Type type) {
  if (type.is_pointer()) return Type::pointer();
  if (type.is_bool()) return Type::integer(1, type.width());
  const auto bits = static_cast<unsigned>(type.scalar().size() * 8);
  return type.is_float() && bits >= 32 ? Type::floating(bits, type.width()) : Type::integer(bits, type.width());
}

Reg constant(Type type, std::uint64_t bits) {
  if (type.count == 1) return {type, scalar_literal(type, bits)};
  if (bits == 0) return {type, "zeroinitializer"};
  const Type element = type.scalar();
  return {type, text_of("shufflevector (<1 x ", element, "> <", constant(element, bits), ">, <1 x ", element,
                        "> poison, <", type.padded().count, " x i32> zeroinitializer)")};
}

Reg constant_each(Type type, FunctionRef<std::uint64_t(unsigned)> element) {
  if (type.count == 1) return constant(type, element(0));
  std::string text = "<";
  for (unsigned i = 0; i < type.padded().count; ++i) {
    if (i > 0) text += ", ";
    append(text, constant(type.scalar(), i < type.count ? element(i) : 0));
  }
  return {type, text + ">"};
}

void append(std::string& text, Type type) {
  if (type.count > 1) {
    text += vector_type(type.padded());
  } else if (type.bits == 0) {
    text += "void";
  } else if (type.kind == Type::Pointer) {
    text += "ptr";
  } else if (type.is_float()) {
    text += type.bits == 16 ? "half" : type.bits == 32 ? "float" : "double";
  } else {
    text += 'i';
    append(text, type.bits);
  }
}

void append(std::string& text, Label label) {
  text += 'b';
  append(text, static_cast<unsigned>(label));
}

void append(std::string& text, Tag tag) {
  if (tag != Tag::Any) text += text_of(", !tbaa !", static_cast<unsigned>(tag));
}

void append(std::string& text, const Reg& reg) {
  append(text, reg.type);
  text += ' ';
  text += reg.name;
}

void append(std::string& text, std::span<const Reg> regs) {
  for (const Reg& reg : regs) {
    if (&reg != regs.data()) text += ", ";
    append(text, reg);
  }
}

std::string quoted(std::string_view bytes) {
  constexpr std::string_view digits = "0123456789ABCDEF";
  std::string text = "\"";
  for (const unsigned char byte : bytes) text += {'\\', digits[byte / 16], digits[byte % 16]};
  return text + "\"";
}

void Globals::declare(std::string line) {
  const auto [kept, is_new] = lines_.insert(std::move(line));
  if (is_new) text_ += *kept + '\n';
}

Reg Globals::table(std::string_view bytes) {
  Reg global{Type::pointer(), text_of("@table.", tables_++)};
  text_ += text_of(global.name, " = private unnamed_addr constant [", bytes.size(), " x i8] c", quoted(bytes),
                   ", align 64\n");
  return global;
}

unsigned Globals::node(std::string_view text) {
  text_ += text_of("!", nodes_, " = ", text, "\n");
  return nodes_++;
}

Tag Globals::new_tag() {
  const unsigned type = node(text_of("!{!\"memory ", nodes_, "\", !0, i64 0}"));
  return Tag{node(text_of("!{!", type, ", !", type, ", i64 0}"))};
}

std::string Globals::text() const { return text_of(fixed_metadata, text_); }

Writer::Writer(Globals& globals) : globals_(globals), pieces_(1), text_(&pieces_.back()) {
  start(new_label());
  mark();
}

std::string Writer::text() const {
  std::string text;
  for (const std::string& piece : pieces_) text += piece;
  return text;
}

Writer::Mark Writer::mark() {
  text_ = &pieces_.emplace_back();
  return Mark{pieces_.size() - 2};
}

void Writer::at(Mark mark, FunctionRef<void()> write) {
  std::string* const current = std::exchange(text_, &pieces_[static_cast<std::size_t>(mark)]);
  write();
  text_ = current;
}

Reg Writer::binary(std::string_view op, const Reg& a, const Reg& b) {
  return instruction(a.type, op, " ", a, ", ", b.name);
}

Reg Writer::compare(std::string_view predicate, const Reg& a, const Reg& b) {
  return instruction(i1.with_count(a.type.count), a.type.is_float() ? "fcmp " : "icmp ", predicate, " ", a, ", ",
                     b.name);
}

Reg Writer::select(const Reg& condition, const Reg& a, const Reg& b) {
  return instruction(a.type, "select ", condition, ", ", a, ", ", b);
}

Reg Writer::cast(std::string_view op, const Reg& a, Type to) {
  return a.type == to ? a : instruction(to, op, " ", a, " to ", to);
}

Reg Writer::resize(const Reg& a, unsigned bits, bool is_signed) {
  return cast(bits < a.type.bits ? "trunc" : is_signed ? "sext" : "zext", a, Type::integer(bits, a.type.count));
}

Reg Writer::call(Type result, const std::string& function, ir::Items<Reg> arguments, Tag tag) {
  std::string declaration = text_of("declare ", result, " @", function, "(");
  for (const Reg& argument : arguments)
    declaration += text_of(&argument == arguments.data() ? "" : ", ", argument.type);
  globals_.declare(declaration + ")");
  if (result.bits != 0) return instruction(result, "call ", result, " @", function, "(", arguments, ")", tag);
  statement("call void @", function, "(", arguments, ")", tag);
  return {};
}

Reg Writer::intrinsic(std::string_view name, ir::Items<Reg> arguments) {
  return call(arguments[0].type, text_of("llvm.", name, arguments[0].type.suffix()), arguments);
}

Reg Writer::as_vector(const Reg& a) {
  if (a.type.count > 1 || a.name == "poison") return a;
  return instruction(a.type, "insertelement ", vector_type(a.type), " poison, ", a, ", i32 0");
}

Reg Writer::shuffle(const Reg& a, const Reg& b, unsigned count, FunctionRef<unsigned(unsigned)> source) {
  bool is_identity = count == a.type.count;
  bool is_splat = true;
  for (unsigned i = 0; i < count; ++i) {
    is_identity = is_identity && source(i) == i;
    is_splat = is_splat && source(i) == 0;
  }
  if (is_identity) return a;
  if (count == 1) {
    const Reg& from = source(0) < a.type.count ? a : b;
    if (from.type.count == 1) return from;
    return instruction(a.type.scalar(), "extractelement ", from, ", i32 ", source(0) % a.type.count);
  }
  if (a.type.is_bool() && std::max(a.type.count, count) > 64 && a.type.count > 1) {
    // LLVM aborts on some shuffles of more bools than one mask register holds.
    const Reg first = resize(a, 8, true);
    const Reg second = resize({a.type, b.name}, 8, true);
    return compare("slt", shuffle(first, second, count, source), 0);
  }
  const Type result = a.type.with_count(count);
  const auto padded_source = [&](unsigned i) {
    const unsigned from = source(std::min(i, count - 1));
    return from < a.type.count ? from : from - a.type.count + a.type.padded().count;
  };
  const std::string order =
      is_splat ? text_of(constant(i32.with_count(count), 0)) : shuffle_order(result.padded().count, padded_source);
  const Reg first = as_vector(a);
  const Reg second = as_vector(b);
  const std::string type = vector_type(a.type.padded());
  return instruction(result, "shufflevector ", type, " ", first.name, ", ", type, " ", second.name, ", ", order);
}

Reg Writer::clear_padding(const Reg& a) {
  if (a.type == a.type.padded()) return a;
  return binary("and", a, constant_each(a.type, [](unsigned) { return ~std::uint64_t{0}; }));
}

Reg Writer::shuffle(const Reg& a, unsigned count, FunctionRef<unsigned(unsigned)> source) {
  return shuffle(a, {a.type, "poison"}, count, source);
}

Reg Writer::tile(const Reg& a, unsigned times) {
  return shuffle(a, a.type.count * times, [&](unsigned i) { return i % a.type.count; });
}

Reg Writer::stretch(const Reg& a, unsigned times) {
  return shuffle(a, a.type.count * times, [&](unsigned i) { return i / times; });
}

Reg Writer::concat(ir::Items<Reg> parts) {
  if (parts.size() == 1) return parts[0];
  const Reg low = concat(parts.first(parts.size() / 2));
  const Reg high = concat(parts.subspan(parts.size() / 2));
  const unsigned size = std::max(low.type.count, high.type.count);
  const auto padded = [&](const Reg& part) {
    return shuffle(part, size, [&](unsigned i) { return std::min(i, part.type.count); });
  };
  const Reg first = padded(low);
  const Reg second = padded(high);
  return shuffle(first, second, low.type.count + high.type.count,
                 [&](unsigned i) { return i < low.type.count ? i : i - low.type.count + size; });
}

Reg Writer::allocate(Type type) {
  Reg pointer;
  at(prologue, [&] { pointer = instruction(Type::pointer(), "alloca ", type, ", align 64"); });
  return pointer;
}

Reg Writer::advance(const Reg& pointer, const Reg& index, std::uint64_t step) {
  const Type type = Type::pointer(std::max(pointer.type.count, index.type.count));
  return instruction(type, "getelementptr [", step, " x i8], ", pointer, ", ", index);
}

Reg Writer::advance(const Reg& pointer, std::int64_t bytes) {
  return bytes == 0 ? pointer : instruction(pointer.type, "getelementptr i8, ", pointer, ", i64 ", bytes);
}

Reg Writer::load(Type type, const Reg& pointer, Tag tag) {
  if (type == type.padded()) return instruction(type, "load ", type, ", ", pointer, ", align 1", tag);
  const std::string exact = vector_type(type);
  const Reg value = instruction(type, "load ", exact, ", ", pointer, ", align 1", tag);
  return instruction(type, "shufflevector ", exact, " ", value.name, ", ", exact, " zeroinitializer, ",
                     shuffle_order(type.padded().count, [](unsigned i) { return i; }));
}

void Writer::store(const Reg& value, const Reg& pointer, Tag tag) {
  if (value.type == value.type.padded()) return statement("store ", value, ", ", pointer, ", align 1", tag);
  const Reg exact = instruction(value.type, "shufflevector ", value, ", ", value.type, " poison, ",
                                shuffle_order(value.type.count, [](unsigned i) { return i; }));
  statement("store ", vector_type(value.type), " ", exact.name, ", ", pointer, ", align 1", tag);
}

void Writer::start(Label label) {
  label_ = label;
  *text_ += text_of(label, ":\n");
}

void Writer::branch(const Reg& condition, Label if_true, Label if_false, bool likely) {
  statement("br ", condition, ", label %", if_true, ", label %", if_false, likely ? ", !prof !1" : "");
}

void Writer::jump_unless(const Reg& condition, Label to) {
  const Label next = new_label();
  branch(condition, next, to);
  start(next);
}

Reg Writer::either(const Reg& condition, FunctionRef<Reg()> usual, FunctionRef<Reg()> rare) {
  const Label first = new_label();
  const Label second = new_label();
  const Label join = new_label();
  branch(condition, first, second, true);
  const auto arm = [&](Label label, FunctionRef<Reg()> write) {
    start(label);
    const Reg value = write();
    jump(join);
    return std::pair(value, label_);
  };
  const auto [a, from_a] = arm(first, usual);
  const auto [b, from_b] = arm(second, rare);
  start(join);
  if (!a) return {};
  return instruction(a.type, "phi ", a.type, " [", a.name, ", %", from_a, "], [", b.name, ", %", from_b, "]");
}

Writer::Loop Writer::begin_loop(const Reg& first) {
  Loop loop{{}, new_reg(first.type), new_label(), new_label()};
  const Label before = label_;
  jump(loop.head);
  start(loop.head);
  loop.value = instruction(first.type, "phi ", first.type, " [", first.name, ", %", before, "], [", loop.next.name,
                           ", %", loop.latch, "]");
  return loop;
}

void Writer::end_loop(const Loop& loop, const Reg& next, const Reg& again) {
  const Label after = new_label();
  jump(loop.latch);
  start(loop.latch);
  statement(loop.next.name, " = bitcast ", next, " to ", next.type);
  branch(again, loop.head, after);
  start(after);
}

}  // namespace cubist::targets::llvm
