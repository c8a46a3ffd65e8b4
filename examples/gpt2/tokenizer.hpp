// GPT-2's byte-pair encoding.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace cubist::gpt2 {

class Tokenizer {
public:
  /// Reads vocab.json, which must number `size` tokens from 0, and merges.txt.
  Tokenizer(const std::filesystem::path& folder, int size);

  /// Throws an Error unless the text is UTF-8.
  std::vector<int> encode(std::string_view text) const;
  /// Its bytes, which may be part of a character.
  const std::string& decode(int token) const { return texts_.at(token); }

private:
  struct Merge {
    std::size_t rank;
    int token;
  };

  std::vector<int> encode_word(std::string_view word) const;

  std::vector<std::string> texts_;
  std::vector<int> byte_tokens_;
  std::map<std::pair<int, int>, Merge> merges_;
};

}  // namespace cubist::gpt2
