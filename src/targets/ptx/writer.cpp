#include "targets/ptx/writer.hpp"

#include <algorithm>
#include <charconv>
#include <iterator>

namespace cubist::targets::ptx {
namespace {

constexpr std::array<std::string_view, 4> prefixes{"%p", "%h", "%r", "%d"};

void append_number(std::string& text, std::uint64_t value, int base = 10, std::size_t least_digits = 0) {
  std::array<char, 20> digits{};
  const auto count =
      static_cast<std::size_t>(std::to_chars(digits.begin(), digits.end(), value, base).ptr - digits.data());
  if (count < least_digits) text.append(least_digits - count, '0');
  text.append(digits.data(), count);
}

void append_list(std::string& text, std::span<const Operand> operands) {
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (i > 0) text += ", ";
    append(text, operands[i]);
  }
}

void append_mnemonic(std::string& text, Mnemonic mnemonic) {
  for (const std::string_view part : mnemonic) {
    if (!part.empty()) (text += part) += '.';
  }
  text.pop_back();
}

}  // namespace

std::string_view name(Kind kind) {
  constexpr std::array<std::string_view, 4> names{"pred", "b16", "b32", "b64"};
  return names[static_cast<unsigned>(kind)];
}

void append(std::string& text, Operand operand) {
  if (operand.is_register()) {
    text += prefixes[static_cast<unsigned>(operand.kind)];
    append_number(text, operand.value);
  } else if (operand.form == Operand::Float) {
    text += operand.kind == Kind::B64 ? "0d" : "0f";
    append_number(text, operand.value, 16, std::size_t{2} * size(operand.kind));
  } else if (operand.value <= 4096) {
    append_number(text, operand.value);
  } else {
    text += "0x";
    append_number(text, operand.value, 16);
  }
}

std::string group(std::span<const Operand> operands) {
  std::string text;
  append_list(text, operands);
  return operands.size() == 1 ? text : '{' + text + '}';
}

std::string join(Mnemonic mnemonic) {
  std::string text;
  append_mnemonic(text, mnemonic);
  return text;
}

void Writer::indent() {
  if (text_.empty() || text_.back() == '\n') text_ += "  ";
}

void Writer::emit(Mnemonic mnemonic, std::span<const Operand> operands) {
  indent();
  append_mnemonic(text_, mnemonic);
  text_ += ' ';
  append_list(text_, operands);
  text_ += ";\n";
}

Operand Writer::compute(Kind kind, Mnemonic mnemonic, std::initializer_list<Operand> operands) {
  std::array<Operand, 5> all{fresh(kind)};
  std::copy(operands.begin(), operands.end(), all.begin() + 1);
  emit(mnemonic, std::span(all).first(operands.size() + 1));
  return all[0];
}

void Writer::write_line(fmt::string_view format, fmt::format_args args) {
  indent();
  fmt::vformat_to(std::back_inserter(text_), format, args);
  text_ += ";\n";
}

void Writer::when(Operand predicate, bool wanted) {
  if (predicate == immediate(wanted ? 1 : 0, Kind::Predicate)) return;
  predicate = in_register(predicate);
  text_ += wanted ? "  @" : "  @!";
  append(text_, predicate);
  text_ += ' ';
}

void Writer::move(Operand to, Operand from) {
  if (to != from) emit({"mov", name(to.kind)}, std::array{to, from});
}

Operand Writer::in_register(Operand operand) {
  return operand.is_register() ? operand : compute(operand.kind, {"mov", name(operand.kind)}, {operand});
}

Operand Writer::resize(Operand operand, Kind kind) {
  constexpr std::array<std::string_view, 4> types{"", "u16", "u32", "u64"};
  if (operand.kind == kind) return operand;
  if (!operand.is_register()) return immediate(operand.value & (~std::uint64_t{0} >> (64 - 8 * size(kind))), kind);
  if (operand.kind == Kind::Predicate)
    return compute(kind, {"selp", name(kind)}, {immediate(1), immediate(0), operand});
  if (kind == Kind::Predicate) return compute(kind, {"setp.ne", name(operand.kind)}, {operand, immediate(0)});
  return compute(kind, {"cvt", types[static_cast<unsigned>(kind)], types[static_cast<unsigned>(operand.kind)]},
                 {operand});
}

std::array<Operand, 2> Writer::split(Operand whole) {
  const Kind half = whole.kind == Kind::B64 ? Kind::B32 : Kind::B16;
  if (!whole.is_register()) return {resize(whole, half), immediate(whole.value >> (8 * size(half)), half)};
  const std::array halves{fresh(half), fresh(half)};
  line("mov.{} {}, {}", name(whole.kind), group(halves), whole);
  return halves;
}

Operand Writer::pair(Operand low, Operand high) {
  const Operand whole = fresh(low.kind == Kind::B32 ? Kind::B64 : Kind::B32);
  line("mov.{} {}, {}", name(whole.kind), whole, group(std::array{low, high}));
  return whole;
}

void Writer::place(Label label) {
  text_ += "$L";
  append_number(text_, static_cast<unsigned>(label));
  text_ += ":\n";
}

void Writer::branch(Label label) { line("bra $L{}", static_cast<unsigned>(label)); }

std::string Writer::register_declarations() const {
  std::string text;
  for (unsigned i = 0; i < counts_.size(); ++i) {
    if (counts_[i] > 0)
      text += fmt::format("  .reg .{} {}<{}>;\n", name(static_cast<Kind>(i)), prefixes[i], counts_[i]);
  }
  return text;
}

}  // namespace cubist::targets::ptx

fmt::format_context::iterator fmt::formatter<cubist::targets::ptx::Operand>::format(
    cubist::targets::ptx::Operand operand, format_context& context) {
  std::string text;
  append(text, operand);
  return std::copy(text.begin(), text.end(), context.out());
}
