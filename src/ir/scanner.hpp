// The tokens of IR text.
#pragma once

#include <charconv>
#include <string>
#include <string_view>

#include <cubist/ir/type.hpp>

#include "support/fail.hpp"

namespace cubist::ir {

/// Reads tokens from one line at a time. A mismatch throws a plain Error, to which the parser adds the line.
class Scanner {
public:
  explicit Scanner(std::string_view text);

  unsigned line() const { return line_; }
  bool at_end() const { return rest_.empty(); }
  /// The next token's first character; '\n' at the end of a line or of the text.
  char peek() const { return rest_.empty() ? '\n' : rest_.front(); }
  /// Whether a '{' that opens a block comes next, and not one that opens attributes.
  bool at_block() const;

  bool accept(std::string_view token);
  void expect(std::string_view token);
  /// Moves past the end of this line, and any blank ones.
  void end_line();

  /// Letters, digits and underscores.
  std::string_view word();
  /// A word that may go on with signs and points, as numbers do.
  std::string_view numeral();
  Type type();
  std::string quoted();

  template <class T>
  T integer() {
    return to_number<T>(numeral());
  }

  template <class T, class... Base>
  static T to_number(std::string_view text, Base... base) {
    T value{};
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base...);
    if (error == std::errc::result_out_of_range) fail("the number {} is out of range", text.substr(0, 40));
    if (error != std::errc{} || end != text.data() + text.size())
      fail("'{}' is not a valid number", text.substr(0, 40));
    return value;
  }

  [[noreturn]] void expected(std::string_view what) const;

private:
  /// Consumes `count` characters, and the spaces and comment after them.
  std::string_view take(std::size_t count);
  void skip_blank_lines();

  std::string_view rest_;
  unsigned line_ = 1;
};

}  // namespace cubist::ir
