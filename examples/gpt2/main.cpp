// Continues a text with GPT-2. docs/gpt2.md is the guide.
#include <CLI/CLI.hpp>
#include <chrono>
#include <print>

#include "files.hpp"
#include "model.hpp"
#include "tokenizer.hpp"

namespace {

using namespace cubist;

struct Arguments {
  std::filesystem::path folder, logits;
  std::string prompt;
  int count = 100;
};

void generate(const Arguments& arguments) {
  const Queue queue;
  gpt2::Model model(queue, arguments.folder);
  const gpt2::Tokenizer tokenizer(arguments.folder, model.config().vocabulary);
  std::vector<int> prompt = tokenizer.encode(arguments.prompt);
  if (prompt.empty()) prompt = {model.config().end_of_text};

  std::vector<float> logits;
  std::vector<std::chrono::duration<double, std::milli>> steps;
  int token = model.start(prompt);
  std::print("{}", arguments.prompt);
  for (int made = 1;; ++made) {
    if (!arguments.logits.empty()) logits.append_range(model.logits());
    if (token == model.config().end_of_text) break;
    std::print("{}", tokenizer.decode(token));
    std::fflush(stdout);
    if (made == arguments.count || model.is_full()) break;
    const auto start = std::chrono::steady_clock::now();
    token = model.step();
    steps.emplace_back(std::chrono::steady_clock::now() - start);
  }
  std::println();

  if (!steps.empty()) {
    std::ranges::sort(steps);
    std::println(stderr, "{:.3f} ms a token on {}", steps[steps.size() / 2].count(), queue.device().name());
  }
  if (arguments.logits.empty()) return;
  std::ofstream file(arguments.logits, std::ios::binary);
  file.write(reinterpret_cast<const char*>(logits.data()), std::ssize(std::as_bytes(std::span(logits))));
  if (!file.flush()) gpt2::refuse(arguments.logits, "cannot write the file");
}

}  // namespace

int main(int argc, char** argv) try {
  Arguments arguments;
  CLI::App app("Continues a text with GPT-2, on the device that CUBIST_DEVICE names or else the fastest.");
  app.add_option("folder", arguments.folder, "Has config.json, model.safetensors, vocab.json and merges.txt")
      ->required();
  app.add_option("prompt", arguments.prompt, "The text so far");
  app.add_option("-n,--count", arguments.count, "The most tokens to add")
      ->check(CLI::PositiveNumber)
      ->capture_default_str();
  app.add_option("--logits", arguments.logits, "Saves the logits that chose each token, as raw f32");
  CLI11_PARSE(app, argc, argv);
  generate(arguments);
  return 0;
} catch (const std::exception& error) {
  std::println(stderr, "error: {}", error.what());
  return 1;
}
