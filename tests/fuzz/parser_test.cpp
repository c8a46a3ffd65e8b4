// Damaged IR text is refused with an Error, or else is as good as any other.
#include <gtest/gtest.h>

#include "fuzz/case.hpp"
#include "fuzz/random.hpp"
#include "fuzz/round.hpp"
#include "ir/text.hpp"
#include "ir/verify.hpp"
#include "passes/passes.hpp"

namespace cubist::fuzz {
namespace {

constexpr unsigned mutants_per_seed = 25;

using Span = std::pair<std::size_t, std::size_t>;

/// The start and length of the run around `at` that holds none of `separators`.
Span run_at(const std::string& text, std::size_t at, const char* separators) {
  const std::size_t start = text.find_last_of(separators, at) + 1;
  return {start, std::min(text.find_first_of(separators, start), text.size()) - start};
}

Span any_word(Random& random, const std::string& text) {
  return run_at(text, random.below(text.size()), " \n,()<>[]{}");
}
Span any_line(Random& random, const std::string& text) { return run_at(text, random.below(text.size()), "\n"); }

/// A word of the text that starts like `word`, and so has a fair chance of being of its kind.
std::string similar_word(Random& random, const std::string& text, const std::string& word) {
  std::string other;
  for (unsigned tries = 0; tries < 30 && (other.empty() || other == word || other[0] != word[0]); ++tries) {
    const auto [start, length] = any_word(random, text);
    other = text.substr(start, length);
  }
  return other;
}

std::string replacement(Random& random, const std::string& text, const std::string& word) {
  if (word.empty() || random.percent(10)) {
    return random.pick(
        {"", "{", "}", "\"", "\\", "%", "^", "@", "//", "\r", "\n", "else", "ptr<", "[", ":", "=", "\xff"});
  }
  if (std::isdigit(static_cast<unsigned char>(word[0]))) {
    return random.pick({"0", "1", "3", "-1", "1025", "65536", "1073741823", "2147483648", "4294967296", "1e999", "0x",
                        "nan", "9223372036854775807", "-9223372036854775808", "18446744073709551615",
                        "18446744073709551616"});
  }
  if (ir::find_opcode(word)) return std::string(ir::op_table()[random.below(ir::op_table().size())].name);
  if (random.percent(25)) {
    const std::string scalar = name(static_cast<DType>(random.below(dtype_count)));
    return random.pick<std::string>({scalar, scalar + "x3", scalar + "x1024", "bytes<0, 1>", "[0 x u8]", "[2 x f32]",
                                     "[u8]", "ptr<local, f32>", "atomic<u32>", "tensor_map", "local", "register",
                                     "constant"});
  }
  return similar_word(random, text, word);
}

void mutate(Random& random, std::string& text) {
  const auto [line_start, line_length] = any_line(random, text);
  const auto [start, length] = any_word(random, text);
  const std::string line = text.substr(line_start, line_length) + "\n";
  switch (random.below(12)) {
  case 0: text[start % text.size()] = static_cast<char>(random.next()); break;
  case 1: text.resize(start + 1); break;
  case 2: text.erase(line_start, line_length); break;
  case 3: text.insert(any_line(random, text).first, line); break;
  case 4: text.erase(line_start, line_length).insert(any_line(random, text + " ").first, line); break;
  default: text.replace(start, length, replacement(random, text, text.substr(start, length)));
  }
  if (text.empty()) text = " ";
}

/// Returns whether the text was accepted.
bool try_text(const std::string& text) {
  std::unique_ptr<ir::Module> module;
  try {
    module = ir::parse(text);
    ir::verify(*module);
    const std::string printed = ir::print(*module);
    EXPECT_NO_THROW(EXPECT_EQ(ir::print(*ir::parse(printed)), printed));
    passes::define(*module);
    passes::optimize(*module);
    EXPECT_NO_THROW(ir::verify(*module));
  } catch (const InternalError& error) {
    ADD_FAILURE() << error.what();
  } catch (const Error& error) {
    EXPECT_STRNE(error.what(), "");
  }
  return module != nullptr;
}

TEST(Parser, SurvivesMutatedText) {
  unsigned accepted = 0;
  unsigned refused = 0;
  for_each_seed(40, [&](std::uint64_t seed) {
    const std::string valid = generate(seed).ir;
    Random random(seed);
    for (unsigned i = 0; i < mutants_per_seed && !HasFailure(); ++i) {
      std::string text = valid;
      for (unsigned count = random.pick({1, 1, 1, 2, 4}); count > 0; --count) mutate(random, text);
      ++(try_text(text) ? accepted : refused);
      if (HasFailure()) FAIL() << "seed " << seed << ":\n" << text;
    }
  });
  EXPECT_GT(accepted, 0);
  EXPECT_GT(refused, 0);
}

}  // namespace
}  // namespace cubist::fuzz
