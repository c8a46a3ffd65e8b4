// Which candidates to run, how often, and who wins. It knows nothing of devices or clocks.
#pragma once

#include <cubist/tuning.hpp>

namespace cubist::tuning {

/// Where candidates run. An Error from `try_out` or `time` is the candidate's.
class Track {
public:
  virtual ~Track() = default;

  /// Seconds since the race began.
  virtual double now() = 0;
  /// Puts the data back as it was at first.
  virtual void reset() = 0;
  /// Runs a candidate for the first time, and returns about how long that took, compiling aside.
  virtual double try_out(std::size_t candidate) = 0;
  /// Takes the data as it is now for the right answer.
  virtual void keep_as_reference() = 0;
  /// How the data differs from the right answer; empty if it does not.
  virtual std::string difference() = 0;
  /// The seconds for `repeats` runs in a row, which a coarse clock may round.
  virtual double time(std::size_t candidate, unsigned repeats) = 0;
};

/// Settles each trial that is Untried, as far as the budget goes. One wins, unless all fail.
void race(std::vector<Trial>& trials, Track& track, double budget_seconds);

}  // namespace cubist::tuning
