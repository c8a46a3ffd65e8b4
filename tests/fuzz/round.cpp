#include "fuzz/round.hpp"

#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <string>

namespace cubist::fuzz {
namespace {

constexpr unsigned patience_seconds = 120;
constexpr std::array fatal_signals{SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGALRM};

std::string last_words;
std::array<struct sigaction, NSIG> earlier_actions;

void report_seed(int signal) {
  [[maybe_unused]] const auto written = write(STDERR_FILENO, last_words.data(), last_words.size());
  sigaction(signal, &earlier_actions[signal], nullptr);
  std::raise(signal);
}

/// Reports the seed on a fatal signal, for as long as it lives.
struct Watch {
  Watch() {
    struct sigaction action{};
    action.sa_handler = report_seed;
    for (const int signal : fatal_signals) sigaction(signal, &action, &earlier_actions[signal]);
  }
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch() {
    alarm(0);
    for (const int signal : fatal_signals) sigaction(signal, &earlier_actions[signal], nullptr);
  }
};

}  // namespace

std::uint64_t setting(const char* variable, std::uint64_t otherwise) {
  const char* text = std::getenv(variable);
  return text ? std::stoull(text) : otherwise;
}

void for_each_seed(std::uint64_t default_count, FunctionRef<void(std::uint64_t)> run) {
  const Watch watch;
  const std::uint64_t first = setting("CUBIST_FUZZ_SEED", 0);
  const std::uint64_t count = setting("CUBIST_FUZZ_COUNT", default_count);
  for (std::uint64_t seed = first; seed - first < count; ++seed) {
    last_words = "seed " + std::to_string(seed) + " crashed or hung\n";
    note_progress();
    run(seed);
  }
}

void note_progress() { alarm(patience_seconds); }

}  // namespace cubist::fuzz
