#include <algorithm>

#include <cubist/tuning.hpp>

#include "support/text.hpp"

namespace cubist {

std::string TuningResult::text() const {
  constexpr std::array outcomes{"won", "slower", "wrong", "failed", "declined", "untried"};
  std::string parts;
  for (const std::int64_t part : key) parts += fmt::format("{}{}", parts.empty() ? "" : ", ", part);
  std::size_t width = 0;
  for (const Trial& trial : trials) width = std::max(width, trial.candidate.size());

  std::string text = one_line(fmt::format("{} {{{}}} on {}", tuner, parts, device)) + '\n';
  for (const Trial& trial : trials) {
    std::string line = fmt::format("  {:<{}}  {:<8} {:>9}  {}", trial.candidate, width,
                                   outcomes.at(static_cast<std::size_t>(trial.outcome)),
                                   trial.seconds > 0 ? duration_text(trial.seconds) : "", trial.reason);
    line.erase(line.find_last_not_of(' ') + 1);
    text += one_line(std::move(line)) + '\n';
  }
  return text;
}

}  // namespace cubist
