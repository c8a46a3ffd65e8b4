#include <cubist/detail/tuner.hpp>

#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <deque>
#include <mutex>

#include "runtime/capture.hpp"
#include "runtime/queue_state.hpp"
#include "runtime/setup_time.hpp"
#include "runtime/store/store.hpp"
#include "runtime/store/tuning_record.hpp"
#include "runtime/tuning/trials.hpp"
#include "support/fail.hpp"

namespace cubist::detail {
namespace {

using store::TuningRecord;
using enum Trial::Outcome;

/// Problems with one key may suit different candidates, so each set of willing ones has its own winner.
struct Question {
  const DeviceState* device;
  TuningKey key;
  CandidateSet willing;

  bool operator==(const Question&) const = default;

  std::size_t hash() const {
    std::uint64_t sum = 0;
    for (std::size_t i = 0; i < key.size; ++i) sum = (sum + key.parts[i]) * 0x9e3779b97f4a7c15;
    return sum >> 56;
  }
};

struct Answer {
  Question question;
  std::size_t winner;
  TuningResult result;
  const Answer* next;
};

/// One tuning at a time, as two would spoil each other's times. A candidate may use a tuner itself.
std::recursive_mutex& tuning_mutex() {
  static auto* const mutex = new std::recursive_mutex;
  return *mutex;
}

std::size_t first_of(const CandidateSet& set) {
  std::size_t first = 0;
  while (!set[first]) ++first;
  return first;
}

/// A stored result that ran out of time gives way when there is more.
bool is_final(const TuningRecord& stored, double budget_seconds) {
  const auto is_untried = [](const Trial& trial) { return trial.outcome == Untried; };
  const std::vector<Trial>& trials = stored.result.trials;
  return budget_seconds <= stored.budget_seconds || std::ranges::none_of(trials, is_untried);
}

/// Fills in a record from the cache, if that has its answer.
bool load(TuningRecord& record) {
  const std::optional<std::string> payload = store::find(store::Kind::Tuning, record.key());
  if (!payload) return false;
  for (TuningRecord& stored : store::decode_each<TuningRecord>({*payload})) {
    const bool has_winner = stored.winner() < stored.result.trials.size();
    if (stored.key() != record.key() || !has_winner || !is_final(stored, record.budget_seconds)) continue;
    record = std::move(stored);
    return true;
  }
  return false;
}

}  // namespace

class TunerCore::State {
public:
  State(std::string name, std::vector<std::string> candidates, TuningOptions options)
      : name_(std::move(name)), candidates_(std::move(candidates)), options_(std::move(options)) {
    if (candidates_.empty() || candidates_.size() > CandidateSet().size()) {
      fail("the tuner \"{}\" has {} candidates: it needs 1 to {}", name_, candidates_.size(), CandidateSet().size());
    }
    for (const std::string& each : candidates_) {
      if (std::ranges::count(candidates_, each) > 1) {
        fail("the tuner \"{}\" has two candidates named \"{}\"", name_, each);
      }
    }
    if (!(options_.budget_seconds >= 0) || !(options_.tolerance >= 0) || std::isinf(options_.tolerance)) {
      fail("the tuner \"{}\" has a budget of {} seconds and a tolerance of {}: both must be numbers from 0 up", name_,
           options_.budget_seconds, options_.tolerance);
    }
  }

  std::size_t run(const Queue& queue, Question question, const TuningProblem& problem) {
    if (question.willing.none()) fail("no candidate of the tuner \"{}\" accepts this problem", name_);
    while (true) {
      const Answer* answer = find(question);
      if (!answer && question.willing.count() > 1) answer = learn(queue, question, problem);
      const std::size_t choice = answer ? answer->winner : first_of(question.willing);
      const std::uint64_t writes_before = writes_sent;
      try {
        problem.run(choice, queue);
        return choice;
      } catch (const Error&) {
        question.willing.reset(choice);
        for (std::size_t i = 0; answer && i < candidates_.size(); ++i) {
          if (answer->result.trials[i].outcome == Wrong) question.willing.reset(i);
        }
        // Once it has changed the caller's data, another candidate would start from the wrong values.
        if (question.willing.none() || writes_sent != writes_before) throw;
      }
    }
  }

  std::vector<TuningResult> results() {
    const std::scoped_lock lock(adding_);
    std::vector<TuningResult> all;
    all.reserve(answers_.size());
    for (const Answer& answer : answers_) all.push_back(answer.result);
    return all;
  }

private:
  const Answer* find(const Question& question) const {
    const Answer* answer = chains_[question.hash()].load(std::memory_order_acquire);
    while (answer && answer->question != question) answer = answer->next;
    return answer;
  }

  const Answer* add(const Question& question, const TuningRecord& record) {
    const std::scoped_lock lock(adding_);
    if (const Answer* added_meanwhile = find(question)) return added_meanwhile;
    std::atomic<const Answer*>& chain = chains_[question.hash()];
    answers_.push_back({question, record.winner(), record.result, chain.load()});
    chain.store(&answers_.back(), std::memory_order_release);
    return &answers_.back();
  }

  TuningRecord blank_record(const Question& question) const {
    const DeviceProperties& is = question.device->properties;
    const std::string device = fmt::format("{}; {}, {} processors", is.description, is.target, is.processors);
    const auto& parts = question.key.parts;
    TuningResult result{name_, device, {parts.begin(), parts.begin() + question.key.size}, {}};
    for (std::size_t i = 0; i < candidates_.size(); ++i) {
      result.trials.push_back({candidates_[i], question.willing[i] ? Untried : Declined});
    }
    return {std::move(result), options_.revision, options_.tolerance, options_.budget_seconds};
  }

  /// Null while the queue is capturing and nothing is stored, since the buffers' contents do not exist yet.
  const Answer* learn(const Queue& queue, const Question& question, const TuningProblem& problem) {
    const SetupTimer timer;
    TuningRecord record = blank_record(question);
    if (load(record)) return add(question, record);
    if (Capture::of(queue.state()) || queue.state().stream.is_captured()) return nullptr;
    queue.wait();

    const std::scoped_lock lock(tuning_mutex());
    if (const Answer* tuned_meanwhile = find(question)) return tuned_meanwhile;
    // While it waits for a CPU kernel, this thread must not take up the program's other tasks.
    const bool is_lasting = tbb::this_task_arena::isolate(
        [&] { return tuning::run_trials(queue.device(), problem, options_, record.result); });
    if (record.winner() == candidates_.size()) fail("no candidate can run {}", record.result.text());
    if (is_lasting) store::directory().write(store::Kind::Tuning, record.key(), record.encode());
    return add(question, record);
  }

  const std::string name_;
  const std::vector<std::string> candidates_;
  const TuningOptions options_;
  std::mutex adding_;
  std::deque<Answer> answers_;
  /// Answers are only ever added, at the head of a chain, so readers need no lock.
  std::array<std::atomic<const Answer*>, 256> chains_{};
};

TunerCore::TunerCore(std::string name, std::vector<std::string> candidates, TuningOptions options)
    : state_(std::make_shared<State>(std::move(name), std::move(candidates), std::move(options))) {}

std::size_t TunerCore::run(const Queue& queue, const TuningKey& key, CandidateSet willing,
                           const TuningProblem& problem) const {
  return state_->run(queue, {&queue.device().state(), key, willing}, problem);
}

std::vector<TuningResult> TunerCore::results() const { return state_->results(); }

}  // namespace cubist::detail
