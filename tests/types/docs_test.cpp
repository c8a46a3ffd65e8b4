// The names in the tables of the reference pages exist.
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <set>

#include "ir/op_info.hpp"

namespace cubist::test {
namespace {

std::filesystem::path root() { return CUBIST_SOURCE_DIR; }

std::vector<std::string> lines_of(const std::filesystem::path& path) {
  std::ifstream file(path);
  std::vector<std::string> lines;
  for (std::string line; std::getline(file, line);) lines.push_back(line);
  return lines;
}

/// Splits at each separator that has no backslash before it.
std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts(1);
  for (const char c : text) {
    if (c == separator && !parts.back().ends_with('\\')) {
      parts.emplace_back();
    } else {
      parts.back() += c;
    }
  }
  return parts;
}

/// The identifiers of more than one letter.
void add_names(std::string code, std::set<std::string>& names) {
  for (char& c : code) c = std::isalnum(static_cast<unsigned char>(c)) || c == '_' ? c : ' ';
  for (const std::string& word : split(code, ' ')) {
    if (word.size() > 1) names.insert(word);
  }
}

/// The names in the code, not the comments or strings, of the public headers.
std::set<std::string> public_names() {
  std::set<std::string> names{"break", "continue"};
  for (const auto& entry : std::filesystem::recursive_directory_iterator(root() / "include")) {
    if (!entry.is_regular_file()) continue;
    for (const std::string& line : lines_of(entry.path())) {
      const std::vector<std::string> parts = split(line.substr(0, line.find("//")), '"');
      for (std::size_t i = 0; i < parts.size(); i += 2) add_names(parts[i], names);
    }
  }
  return names;
}

std::set<std::string> quoted_names(const std::string& cell) {
  std::set<std::string> names;
  const std::vector<std::string> parts = split(cell, '`');
  for (std::size_t i = 1; i < parts.size(); i += 2) add_names(parts[i], names);
  return names;
}

TEST(Docs, NameOnlyWhatExists) {
  const std::set<std::string> declared = public_names();
  for (const char* page : {"docs/cubecl.md", "docs/ops.md"}) {
    std::vector<std::string> header;
    std::size_t checked = 0;
    for (const std::string& line : lines_of(root() / page)) {
      const std::vector<std::string> cells = split(line, '|');
      if (cells.size() != header.size() || !line.starts_with('|')) header = cells;
      for (std::size_t i = 1; i < cells.size(); ++i) {
        if (header[i] == " Meaning ") continue;
        for (const std::string& name : quoted_names(cells[i])) {
          EXPECT_TRUE(header[i] == " IR op " ? ir::find_opcode(name).has_value() : declared.contains(name))
              << page << ": " << name;
          ++checked;
        }
      }
    }
    EXPECT_GT(checked, ir::op_table().size()) << page;
  }
}

}  // namespace
}  // namespace cubist::test
