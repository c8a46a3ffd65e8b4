#include "harness/harness.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <random>

#include "support/text.hpp"

namespace cubist::bench {
namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

double median(std::vector<double>& times) {
  std::ranges::sort(times);
  return times[times.size() / 2];
}

}  // namespace

Bench::Bench(int argc, char** argv) : filters_(argv + 1, argv + argc) {
  setenv("CUBIST_CACHE_SIZE", "0", /*overwrite=*/1);
}

bool Bench::wants(std::string_view name) const {
  const auto is_in_name = [&](const std::string& part) { return name.contains(part); };
  return filters_.empty() || std::ranges::any_of(filters_, is_in_name);
}

std::vector<double> Bench::compare(const Row& row, const std::vector<Contender>& contenders) {
  std::vector<std::string> faults;
  for (const Contender& contender : contenders) {
    contender.run();
    faults.push_back(contender.check ? contender.check() : "");
  }

  constexpr unsigned max_rounds = 1001;
  std::vector<std::vector<double>> times(contenders.size());
  const Clock::time_point start = Clock::now();
  for (unsigned round = 0; round < row.min_rounds || (round < max_rounds && seconds_since(start) < row.seconds);
       ++round) {
    for (std::size_t i = 0; i < contenders.size(); ++i) times[i].push_back(contenders[i].run());
  }

  std::vector<double> medians;
  for (std::size_t i = 0; i < contenders.size(); ++i) {
    medians.push_back(median(times[i]));
    const std::string rate = row.amount > 0 ? fmt::format("{:.4g} {}", row.amount / medians[i], row.unit) : "";
    const std::string ratio = i > 0 ? fmt::format("{:.2f}x", medians[i] / medians[0]) : "";
    fmt::print("{:<38} {:<18} {:>10} {:>15} {:>8}{}\n", i == 0 ? row.name : "", contenders[i].name,
               duration_text(medians[i]), rate, ratio, faults[i].empty() ? "" : "  WRONG: " + faults[i]);
    failed_ |= !faults[i].empty();
  }
  std::fflush(stdout);
  return medians;
}

void Bench::skip(std::string_view what, std::string_view reason) { fmt::print("{:<38} skipped: {}\n", what, reason); }

int Bench::run(const std::function<void()>& rows) {
  try {
    rows();
  } catch (const std::exception& error) {
    fmt::print(stderr, "error: {}\n", error.what());
    failed_ = true;
  }
  return failed_ ? 1 : 0;
}

std::function<double()> wall_time(std::function<void()> work, unsigned repeats) {
  return [work = std::move(work), repeats] {
    const Clock::time_point start = Clock::now();
    for (unsigned i = 0; i < repeats; ++i) work();
    return seconds_since(start) / repeats;
  };
}

std::vector<float> random_floats(std::size_t count, float low, float high, std::uint32_t seed) {
  std::mt19937 engine(seed);
  std::uniform_real_distribution<float> uniform(low, high);
  std::vector<float> values(count);
  for (float& value : values) value = uniform(engine);
  return values;
}

std::string mismatch(std::span<const float> got, std::span<const float> expected, double tolerance) {
  if (got.size() != expected.size()) return fmt::format("{} elements, not {}", got.size(), expected.size());
  for (std::size_t i = 0; i < got.size(); ++i) {
    if (got[i] == expected[i] || std::abs(got[i] - expected[i]) <= tolerance * std::max(1.0F, std::abs(expected[i])))
      continue;
    return fmt::format("element {} is {}, not {}", i, got[i], expected[i]);
  }
  return "";
}

}  // namespace cubist::bench
