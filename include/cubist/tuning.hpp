// What a Tuner is told, and what it finds out.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <type_traits>
#include <vector>

namespace cubist {

struct TuningOptions {
  /// For each key, compiling included. A run that has begun is never cut short, so it may be exceeded by that much.
  double budget_seconds = 2;
  /// How far a float may be from the reference's, as a share of the greatest magnitude among its 64 neighbours. At 0
  /// it depends on the type, and is 1e-4 for `float`. Other types must match exactly.
  double tolerance = 0;
  /// Change it when you change a candidate, so that stored results are not used.
  std::string revision = {};
};

/// Integers and enumerators that sort problems into kinds with one winner each: `{bucket(m), bucket(n), dtype}`.
struct TuningKey {
  static constexpr std::size_t max_parts = 16;

  template <class... Parts>
    requires(sizeof...(Parts) <= max_parts && ((std::is_integral_v<Parts> || std::is_enum_v<Parts>) && ...))
  constexpr TuningKey(Parts... each) : parts{static_cast<std::int64_t>(each)...}, size(sizeof...(Parts)) {}

  friend bool operator==(const TuningKey&, const TuningKey&) = default;

  std::array<std::int64_t, max_parts> parts;
  std::size_t size;
};

/// How one candidate fared.
struct Trial {
  /// These numbers are stored in caches and bundles.
  enum class Outcome : std::uint8_t {
    Won = 0,
    Slower = 1,
    Wrong = 2,     ///< Its results differ from the reference's.
    Failed = 3,    ///< It threw an Error.
    Declined = 4,  ///< It does not take this problem.
    Untried = 5,   ///< Time or memory ran out first.
  };

  std::string candidate;
  Outcome outcome = Outcome::Untried;
  double seconds = 0;  ///< For one run; 0 if it was not timed.
  std::string reason;  ///< Why it is wrong, or what it threw.
};

struct TuningResult {
  std::string tuner;
  std::string device;
  std::vector<std::int64_t> key;
  /// One for each candidate, in the tuner's order.
  std::vector<Trial> trials;

  /// A line for the problem, and one for each candidate.
  std::string text() const;
};

}  // namespace cubist
