#include "tokenizer.hpp"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <format>

#include <cubist/error.hpp>

#include "files.hpp"

namespace cubist::gpt2 {
namespace {

/// The files spell each byte as a visible character: itself, or else the next from U+0100 on. These are in UTF-8.
std::vector<std::string> byte_spellings() {
  std::vector<std::string> spellings;
  for (unsigned byte = 0, spare = 0x100; byte < 256; ++byte) {
    const bool is_visible = (byte > 0x20 && byte < 0x7f) || (byte > 0xa0 && byte != 0xad);
    const unsigned code = is_visible ? byte : spare++;
    spellings.push_back(code < 0x80 ? std::string{char(code)}
                                    : std::string{char(0xc0 | code >> 6), char(0x80 | code % 64)});
  }
  return spellings;
}

std::vector<std::string_view> words_of(std::string_view text) {
  constexpr std::string_view pattern = R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
  int status = 0;
  PCRE2_SIZE place = 0;
  const std::unique_ptr<pcre2_code, decltype(&pcre2_code_free)> word(
      pcre2_compile(reinterpret_cast<PCRE2_SPTR>(pattern.data()), pattern.size(), PCRE2_UTF | PCRE2_UCP, &status,
                    &place, nullptr),
      pcre2_code_free);
  const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(pcre2_match_data_create(1, nullptr),
                                                                                  pcre2_match_data_free);
  std::vector<std::string_view> words;
  for (std::size_t at = 0; at < text.size(); at += words.back().size()) {
    // Some alternative matches at any character, so only the first call's check of the encoding can fail.
    status = pcre2_match(word.get(), reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), at,
                         at == 0 ? 0 : PCRE2_NO_UTF_CHECK, match.get(), nullptr);
    if (status < 0) throw Error(std::format("the text is not UTF-8, at byte {}", pcre2_get_startchar(match.get())));
    words.push_back(text.substr(at, pcre2_get_ovector_pointer(match.get())[1] - at));
  }
  return words;
}

}  // namespace

Tokenizer::Tokenizer(const std::filesystem::path& folder, int size) {
  const std::filesystem::path vocabulary = folder / "vocab.json", merges = folder / "merges.txt";
  const auto tokens = with_json(vocabulary, open(vocabulary),
                                [](const nlohmann::json& json) { return json.get<std::map<std::string, int>>(); });
  if (std::ssize(tokens) != size)
    refuse(vocabulary, std::format("it has {} tokens, but the model has {}", tokens.size(), size));
  const auto token_of = [&](const std::string& spelling, const std::filesystem::path& blamed) {
    const auto found = tokens.find(spelling);
    if (found == tokens.end()) refuse(blamed, std::format("the vocabulary has no token \"{}\"", spelling));
    return found->second;
  };

  std::map<std::string, char> bytes;
  for (const std::string& spelling : byte_spellings()) {
    bytes[spelling] = static_cast<char>(byte_tokens_.size());
    byte_tokens_.push_back(token_of(spelling, vocabulary));
  }
  texts_.resize(size);
  for (const auto& [spelling, token] : tokens) {
    if (token < 0 || token >= size || !texts_[token].empty())
      refuse(vocabulary, std::format("the number {} is repeated or out of range", token));
    for (std::size_t at = 0; at < spelling.size();) {
      const std::string character = spelling.substr(at, (spelling[at] & 0x80) == 0 ? 1 : 2);
      texts_[token] += bytes.contains(character) ? std::string{bytes[character]} : character;
      at += character.size();
    }
  }

  std::ifstream stream = open(merges);
  std::string left, right;
  std::getline(stream, left);  // The version.
  while (stream >> left >> right) {
    merges_.try_emplace({token_of(left, merges), token_of(right, merges)}, merges_.size(),
                        token_of(left + right, merges));
  }
  // Each other token is a byte, or ends a text.
  if (const int needed = size - 257; std::ssize(merges_) < needed) {
    refuse(merges, std::format("it is truncated: it has {} of {} merges", merges_.size(), needed));
  }
}

std::vector<int> Tokenizer::encode(std::string_view text) const {
  std::vector<int> tokens;
  for (const std::string_view word : words_of(text)) tokens.append_range(encode_word(word));
  return tokens;
}

std::vector<int> Tokenizer::encode_word(std::string_view word) const {
  std::vector<int> tokens;
  for (const char byte : word) tokens.push_back(byte_tokens_[static_cast<unsigned char>(byte)]);
  while (true) {
    const Merge* best = nullptr;
    std::ptrdiff_t place = 0;
    for (std::ptrdiff_t i = 0; i + 1 < std::ssize(tokens); ++i) {
      const auto found = merges_.find({tokens[i], tokens[i + 1]});
      if (found == merges_.end() || (best != nullptr && best->rank <= found->second.rank)) continue;
      best = &found->second;
      place = i;
    }
    if (best == nullptr) return tokens;
    tokens[place] = best->token;
    tokens.erase(tokens.begin() + place + 1);
  }
}

}  // namespace cubist::gpt2
