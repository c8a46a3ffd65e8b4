#pragma once

#include <cubist/detail/tuner.hpp>

namespace cubist::tuning {

/// Races the Untried candidates of `result` on copies of the problem's buffers, on a queue of their own. One wins,
/// unless all fail. Returns whether the result is worth storing, which it is not if memory or the driver gave out.
bool run_trials(const Device& device, const detail::TuningProblem& problem, const TuningOptions& options,
                TuningResult& result);

}  // namespace cubist::tuning
