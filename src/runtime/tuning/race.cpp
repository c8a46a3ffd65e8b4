#include "runtime/tuning/race.hpp"

#include <algorithm>

#include <cubist/error.hpp>

#include "runtime/batch.hpp"

namespace cubist::tuning {
namespace {

using enum Trial::Outcome;

/// Of the budget. The rest is for first runs, which compile.
constexpr double timing_share = 0.2;
constexpr unsigned min_rounds = 3;
constexpr unsigned max_rounds = 9;

struct Runner {
  std::size_t candidate;
  Trial* trial;
  unsigned repeats = 1;
  bool is_timed = false;
};

class Race {
public:
  Race(Track& track, double budget) : track_(track), budget_(budget) {}

  void qualify(std::size_t candidate, Trial& trial) {
    const bool has_reference = !runners_.empty();
    if (has_reference && track_.now() > budget_ * (1 - timing_share)) return;
    track_.reset();
    try {
      trial.seconds = track_.try_out(candidate);
    } catch (const Error& error) {
      trial = {trial.candidate, Failed, 0, error.what()};
      return;
    }
    if (has_reference) {
      trial.reason = track_.difference();
    } else {
      track_.keep_as_reference();
    }
    trial.outcome = trial.reason.empty() ? Slower : Wrong;
    if (trial.outcome == Slower) runners_.push_back({candidate, &trial});
  }

  /// The runners take turns, so that a slow spell of the machine falls on all of them.
  void finish() {
    if (runners_.empty()) return;
    const double deadline = std::max(budget_, track_.now() + budget_ * timing_share);
    for (unsigned round = 0; round < max_rounds && drop_losers(round) > 1; ++round) {
      for (Runner& runner : runners_) {
        if (track_.now() + runner.trial->seconds * runner.repeats < deadline) sample(runner);
      }
    }
    drop_losers(max_rounds);
    runners_.front().trial->outcome = Won;
  }

private:
  /// Leaves the rest in order of speed, and returns their number.
  std::size_t drop_losers(unsigned rounds) {
    const auto is_faster = [](const Runner& a, const Runner& b) { return a.trial->seconds < b.trial->seconds; };
    std::ranges::sort(runners_, is_faster);
    const double best = runners_.front().trial->seconds;
    // One bad time may be a hiccup, so it counts only where another run would be dear.
    const double limit = rounds >= min_rounds ? 1.5 * best : std::max(10 * best, budget_ / 20);
    while (runners_.back().trial->seconds > limit) runners_.pop_back();
    return runners_.size();
  }

  /// Noise only adds time, so the least sample counts.
  void sample(Runner& runner) {
    const auto time = [&](unsigned repeats) {
      track_.reset();
      return track_.time(runner.candidate, repeats);
    };
    try {
      const double seconds = detail::time_one_run(runner.repeats, time);
      runner.trial->seconds = runner.is_timed ? std::min(runner.trial->seconds, seconds) : seconds;
      runner.is_timed = true;
    } catch (const Error&) {
      // A right candidate may refuse its own output as input, and keeps the time that it has. A broken device fails
      // the reset too.
      track_.reset();
    }
  }

  Track& track_;
  double budget_;
  std::vector<Runner> runners_;
};

}  // namespace

void race(std::vector<Trial>& trials, Track& track, double budget_seconds) {
  Race state(track, budget_seconds);
  for (std::size_t i = 0; i < trials.size(); ++i) {
    if (trials[i].outcome == Untried) state.qualify(i, trials[i]);
  }
  state.finish();
}

}  // namespace cubist::tuning
