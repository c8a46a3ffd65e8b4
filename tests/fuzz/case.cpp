#include "fuzz/case.hpp"

#include <cstring>
#include <sstream>

#include "fuzz/random.hpp"
#include "ir/module.hpp"
#include "support/fail.hpp"

namespace cubist::fuzz {

std::vector<std::byte> Block::contents(bool subnormals) const {
  std::vector<std::byte> data(bytes);
  const std::size_t size = ir::Type(type).size();
  Random random(seed, subnormals);
  for (std::size_t at = 0; seed != 0 && at + size <= bytes; at += size) {
    const std::uint64_t bits = random.scalar(type);
    std::memcpy(data.data() + at, &bits, size);
  }
  return data;
}

std::string Case::text() const {
  std::string header = fmt::format("// cubes {} {} {}\n", cubes.x, cubes.y, cubes.z);
  for (const Block& block : blocks)
    header += fmt::format("// block {} {} {}\n", name(block.type), block.bytes, block.seed);
  header += "// arguments";
  for (const auto& [block, value] : arguments) {
    header += block ? fmt::format(" {}+{}", *block, value) : fmt::format(" {}", value);
  }
  return header + "\n" + ir;
}

Case Case::parse(const std::string& text) {
  Case result;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    std::istringstream words(line);
    std::string comment;
    std::string word;
    words >> comment >> word;
    if (comment != "//") {
      result.ir += line + "\n";
    } else if (word == "cubes") {
      words >> result.cubes.x >> result.cubes.y >> result.cubes.z;
    } else if (word == "block") {
      Block& block = result.blocks.emplace_back();
      words >> word >> block.bytes >> block.seed;
      block.type = ir::Type::parse(word).dtype();
    } else if (word == "arguments") {
      while (words >> word) {
        const std::size_t plus = word.find('+');
        Argument& argument = result.arguments.emplace_back(Argument{{}, std::stoull(word.substr(plus + 1))});
        if (plus != std::string::npos) argument.block = std::stoull(word);
      }
    }
  }
  return result;
}

}  // namespace cubist::fuzz
