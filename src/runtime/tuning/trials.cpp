#include "runtime/tuning/trials.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "runtime/setup_time.hpp"
#include "runtime/tuning/compare.hpp"
#include "runtime/tuning/copies.hpp"
#include "runtime/tuning/progress.hpp"
#include "runtime/tuning/race.hpp"

namespace cubist::tuning {
namespace {

/// Times by the host's clock, so that a candidate pays for its launches as well as its kernels.
class DeviceTrack final : public Track {
public:
  DeviceTrack(const Device& device, const detail::TuningProblem& problem, double tolerance, const TuningResult& result)
      : result_(result),
        tolerance_(tolerance),
        queue_(device),
        originals_(problem.buffers()),
        working_(queue_, originals_),
        reference_(queue_, originals_),
        runner_(problem.with_buffers(working_.buffers())) {}

  bool device_gave_out() const { return device_gave_out_; }

  double now() override { return detail::steady_seconds() - start_; }

  void reset() override {
    working_.reset(queue_);
    queue_.wait();
  }

  double try_out(std::size_t candidate) override { return run("trying", candidate, 1); }
  double time(std::size_t candidate, unsigned repeats) override { return run("timing", candidate, repeats); }

  void keep_as_reference() override { reference_.assign(queue_, working_); }

  std::string difference() override {
    for (std::size_t i = 0; i < originals_.size(); ++i) {
      const std::string found = compare(queue_, working_.buffers()[i], reference_.buffers()[i], tolerance_);
      if (!found.empty()) return fmt::format("buffer {} {}", i + 1, found);
    }
    return "";
  }

private:
  double run(std::string_view doing, std::size_t candidate, unsigned repeats) {
    progress_.show(fmt::format("tuning {}, {} {} of {}: {}", result_.tuner, doing, candidate + 1, result_.trials.size(),
                               result_.trials[candidate].candidate));
    const double start = detail::SetupTimer::working_seconds();
    try {
      for (unsigned i = 0; i < repeats; ++i) runner_(candidate, queue_);
      queue_.wait();
    } catch (const Error& error) {
      device_gave_out_ |= dynamic_cast<const DeviceError*>(&error) != nullptr;
      discard_faults();
      throw;
    }
    return std::max(detail::SetupTimer::working_seconds() - start, 0.0);
  }

  /// What a candidate enqueued before it threw must not be blamed on the next.
  void discard_faults() const {
    try {
      queue_.wait();
    } catch (const KernelError&) {
      return;
    }
  }

  const TuningResult& result_;
  double tolerance_;
  double start_ = detail::steady_seconds();
  Progress progress_;
  Queue queue_;
  std::vector<detail::TunedBuffer> originals_;
  Copies working_;
  Copies reference_;
  detail::TuningProblem::Runner runner_;
  bool device_gave_out_ = false;
};

}  // namespace

bool run_trials(const Device& device, const detail::TuningProblem& problem, const TuningOptions& options,
                TuningResult& result) {
  std::optional<DeviceTrack> track;
  try {
    track.emplace(device, problem, options.tolerance, result);
  } catch (const DeviceError& no_room) {
    const auto is_untried = [](const Trial& trial) { return trial.outcome == Trial::Outcome::Untried; };
    Trial& reference = *std::ranges::find_if(result.trials, is_untried);
    reference.outcome = Trial::Outcome::Won;
    reference.reason = fmt::format("no trials were run: {}", no_room.what());
    return false;
  }
  race(result.trials, *track, options.budget_seconds);
  return !track->device_gave_out();
}

}  // namespace cubist::tuning
