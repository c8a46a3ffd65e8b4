#include "ir/scanner.hpp"

#include <algorithm>

namespace cubist::ir {
namespace {

bool is_word(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_'; }

}  // namespace

Scanner::Scanner(std::string_view text) : rest_(text) {
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  take(rest_.starts_with(byte_order_mark) ? byte_order_mark.size() : 0);
  skip_blank_lines();
}

std::string_view Scanner::take(std::size_t count) {
  const std::string_view taken = rest_.substr(0, count);
  rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r", count), rest_.size()));
  if (rest_.starts_with("//")) rest_.remove_prefix(std::min(rest_.find('\n'), rest_.size()));
  return taken;
}

void Scanner::skip_blank_lines() {
  for (; rest_.starts_with('\n'); ++line_) take(1);
}

void Scanner::expected(std::string_view what) const {
  if (peek() == '\n') fail("expected {}, but the {} ends", what, at_end() ? "text" : "line");
  fail("expected {}, but found '{}'", what, rest_.substr(0, std::min<std::size_t>(rest_.find_first_of("\r\n"), 24)));
}

bool Scanner::at_block() const {
  Scanner ahead = *this;
  return ahead.accept("{") && ahead.peek() == '\n';
}

bool Scanner::accept(std::string_view token) {
  if (!rest_.starts_with(token)) return false;
  if (is_word(token.back()) && rest_.size() > token.size() && is_word(rest_[token.size()])) return false;
  take(token.size());
  return true;
}

void Scanner::expect(std::string_view token) {
  if (!accept(token)) expected(fmt::format("'{}'", token));
}

void Scanner::end_line() {
  if (peek() != '\n') expected("the end of the line");
  skip_blank_lines();
}

std::string_view Scanner::word() {
  const auto length = std::find_if_not(rest_.begin(), rest_.end(), is_word) - rest_.begin();
  if (length == 0) expected("a name");
  return take(length);
}

std::string_view Scanner::numeral() {
  const auto in_numeral = [](char c) { return is_word(c) || c == '-' || c == '+' || c == '.'; };
  const auto length = std::find_if_not(rest_.begin(), rest_.end(), in_numeral) - rest_.begin();
  if (length == 0) expected("a number");
  return take(length);
}

Type Scanner::type() {
  if (peek() == '\n') expected("a type");
  const Type type = Type::parse_prefix(rest_);
  take(0);
  return type;
}

std::string Scanner::quoted() {
  if (peek() != '"') expected("text in double quotes");
  std::string text;
  for (std::size_t i = 1; i < rest_.size() && rest_[i] != '\n'; ++i) {
    if (rest_[i] == '"') {
      take(i + 1);
      return text;
    }
    const std::string_view escape = rest_.substr(i + 1, 2);
    if (rest_[i] != '\\') {
      text += rest_[i];
    } else if (escape.starts_with('"') || escape.starts_with('\\')) {
      text += rest_[++i];
    } else {
      text += static_cast<char>(to_number<unsigned char>(escape, 16));
      i += 2;
    }
  }
  fail("the closing quote is missing");
}

}  // namespace cubist::ir
