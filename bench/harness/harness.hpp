// Times cubist beside its peers: in turns, so that all meet the same machine, and with every output checked.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

namespace cubist::bench {

struct Contender {
  std::string name;
  /// Does the work once, and returns the seconds that it took.
  std::function<double()> run;
  /// Called after the first run, before any other contender's. Returns what is wrong with the output, or nothing.
  std::function<std::string()> check;
};

struct Row {
  std::string name;
  /// What one run does, in the unit's terms: 2.5 with "GB/s" is 2.5 GB. Left at 0, no rate is printed.
  double amount = 0;
  std::string unit;
  /// Each contender runs at least `min_rounds` times, and on until `seconds` have passed for the row.
  unsigned min_rounds = 5;
  double seconds = 0.5;
};

/// One benchmark program. Its arguments are parts of the names of the rows to run; with none, all run.
class Bench {
public:
  /// Turns the disk cache off.
  Bench(int argc, char** argv);

  /// Ask before setting a row up.
  bool wants(std::string_view name) const;
  /// Prints each contender's median, and for each peer how many times faster the first contender is. Returns the
  /// medians, in seconds.
  std::vector<double> compare(const Row& row, const std::vector<Contender>& contenders);
  static void skip(std::string_view what, std::string_view reason);

  /// Runs `rows`, and returns the exit status: not 0 if an output was wrong or an exception came.
  int run(const std::function<void()>& rows);

private:
  std::vector<std::string> filters_;
  bool failed_ = false;
};

/// A Contender's `run` that times `repeats` calls of `work` by the wall clock, and gives the seconds for one.
std::function<double()> wall_time(std::function<void()> work, unsigned repeats = 1);

/// The same numbers for the same seed.
std::vector<float> random_floats(std::size_t count, float low, float high, std::uint32_t seed = 1);

/// For a Contender's `check`: the first element that is off by more than `tolerance` times the greater of 1 and the
/// expected magnitude, or nothing.
std::string mismatch(std::span<const float> got, std::span<const float> expected, double tolerance);

}  // namespace cubist::bench
