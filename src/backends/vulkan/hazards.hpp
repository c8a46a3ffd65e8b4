#pragma once

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "backends/backend.hpp"

namespace cubist::backends::vulkan {

/// Bytes that a command may touch.
struct Use {
  Address first;
  Address end;
  bool writes;
};

/// What the commands since the last barrier touch, so that those that do not depend on each other may overlap.
class Hazards {
public:
  /// Notes a command, and returns whether a barrier must come before it.
  bool add(std::span<const Use> uses) {
    const bool waits = std::exchange(is_fenced_, false) || open_.size() > max_open ||
                       std::ranges::any_of(uses, [&](const Use& use) { return conflicts(use); });
    if (waits) open_.clear();
    open_.insert(open_.end(), uses.begin(), uses.end());
    return waits;
  }

  /// Makes the next command wait, whatever it touches.
  void fence() { is_fenced_ = true; }

private:
  /// Beyond this, a barrier is cheaper than the search.
  static constexpr std::size_t max_open = 128;

  bool conflicts(const Use& use) const {
    return std::ranges::any_of(open_, [&](const Use& earlier) {
      return (use.writes || earlier.writes) && use.first < earlier.end && earlier.first < use.end;
    });
  }

  std::vector<Use> open_;
  bool is_fenced_ = false;
};

}  // namespace cubist::backends::vulkan
