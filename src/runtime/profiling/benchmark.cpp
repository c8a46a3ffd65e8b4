#include <algorithm>
#include <cmath>

#include <cubist/profiler.hpp>

#include "runtime/batch.hpp"
#include "runtime/setup_time.hpp"
#include "support/fail.hpp"
#include "support/text.hpp"

namespace cubist {

Timing benchmark(const Queue& queue, const std::function<void()>& work, double seconds) {
  if (!std::isfinite(seconds) || seconds < 0) fail("cannot benchmark for {} seconds", seconds);
  work();
  queue.wait();

  const auto time = [&](unsigned repeats) {
    const Event start = queue.record();
    for (unsigned i = 0; i < repeats; ++i) work();
    const Event end = queue.record();
    queue.wait();
    return end.seconds_since(start);
  };
  constexpr std::size_t min_samples = 3;
  const double deadline = detail::steady_seconds() + seconds;
  std::vector<double> samples;
  std::uint64_t runs = 0;
  for (unsigned repeats = 1; samples.size() < min_samples || detail::steady_seconds() < deadline; runs += repeats) {
    samples.push_back(detail::time_one_run(repeats, time));
  }
  std::ranges::sort(samples);
  return {samples[samples.size() / 2], samples.front(), samples.back(), runs};
}

std::string Timing::text() const {
  return fmt::format("{} ({} to {}, {} runs)", duration_text(median), duration_text(least), duration_text(most), runs);
}

}  // namespace cubist
