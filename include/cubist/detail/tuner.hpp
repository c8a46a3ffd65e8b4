// The part of a Tuner that does not depend on its arguments' types.
#pragma once

#include <bitset>
#include <functional>
#include <memory>

#include <cubist/dtype.hpp>
#include <cubist/error.hpp>
#include <cubist/queue.hpp>
#include <cubist/tuning.hpp>

namespace cubist::detail {

using CandidateSet = std::bitset<256>;

struct TunedBuffer {
  Memory memory;
  DType type;  ///< U8 for a struct.
  bool is_output;
};

/// The arguments of one call.
class TuningProblem {
public:
  using Runner = std::function<void(std::size_t candidate, const Queue& queue)>;

  virtual void run(std::size_t candidate, const Queue& queue) const = 0;
  virtual std::vector<TunedBuffer> buffers() const = 0;
  /// Runs candidates on the same arguments, but with `copies` in the places of `buffers()`.
  virtual Runner with_buffers(const std::vector<TunedBuffer>& copies) const = 0;

protected:
  ~TuningProblem() = default;
};

/// Thread-safe; a hit takes no lock.
class TunerCore {
public:
  TunerCore(std::string name, std::vector<std::string> candidates, TuningOptions options);

  /// Runs the best of `willing`, and returns its place.
  std::size_t run(const Queue& queue, const TuningKey& key, CandidateSet willing, const TuningProblem& problem) const;
  std::vector<TuningResult> results() const;

private:
  class State;
  std::shared_ptr<State> state_;
};

}  // namespace cubist::detail
