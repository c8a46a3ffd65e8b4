// Pieces of tables, progress lines and names.
#pragma once

#include <fmt/core.h>

#include <string>

namespace cubist {

/// The user's text with a space for each control character, so that it stays on one line and cannot steer a terminal.
inline std::string one_line(std::string text) {
  for (char& c : text) {
    if (static_cast<unsigned char>(c) < 0x20 || c == 0x7f) c = ' ';
  }
  return text;
}

/// The start of the user's text with `_` for all but ASCII letters and digits, to be part of a path or a symbol.
inline std::string word_characters(std::string_view text) {
  std::string word(text.substr(0, 80));
  for (char& c : word) {
    const bool is_kept = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
    if (!is_kept) c = '_';
  }
  return word;
}

/// Such as "12.5 us".
inline std::string duration_text(double seconds) {
  if (seconds < 1e-3) return fmt::format("{:.4g} us", seconds * 1e6);
  return seconds < 1 ? fmt::format("{:.4g} ms", seconds * 1e3) : fmt::format("{:.4g} s", seconds);
}

}  // namespace cubist
