#include "runtime/store/tuning_record.hpp"

#include <algorithm>

namespace cubist::store {
namespace {

Writer encode_problem(const TuningRecord& record) {
  Writer out;
  out.text(record.result.tuner).text(record.result.device).text(record.revision).real(record.tolerance);
  out.number(record.result.key.size());
  for (const std::int64_t part : record.result.key) out.number(part);
  return out;
}

Trial decode_trial(Reader& in) {
  const std::string_view candidate = in.text();
  const std::uint64_t outcome = in.number();
  if (outcome > static_cast<std::uint64_t>(Trial::Outcome::Untried)) throw Error("a trial has an unknown outcome");
  return {std::string(candidate), static_cast<Trial::Outcome>(outcome), in.real(), std::string(in.text())};
}

}  // namespace

Hash TuningRecord::key() const {
  Writer out = encode_problem(*this);
  for (const Trial& trial : result.trials) out.text(trial.candidate).number(trial.outcome == Trial::Outcome::Declined);
  return ir::fingerprint(out.bytes);
}

std::size_t TuningRecord::winner() const {
  const auto won = [](const Trial& trial) { return trial.outcome == Trial::Outcome::Won; };
  return std::ranges::find_if(result.trials, won) - result.trials.begin();
}

std::string TuningRecord::encode() const {
  Writer out = encode_problem(*this);
  out.real(budget_seconds).number(result.trials.size());
  for (const Trial& trial : result.trials) {
    out.text(trial.candidate).number(static_cast<std::uint64_t>(trial.outcome)).real(trial.seconds).text(trial.reason);
  }
  return std::move(out.bytes);
}

TuningRecord TuningRecord::decode(std::string_view bytes) {
  Reader in(bytes);
  TuningRecord record;
  record.result.tuner = in.text();
  record.result.device = in.text();
  record.revision = in.text();
  record.tolerance = in.real();
  for (std::uint64_t left = in.number(); left > 0; --left) {
    record.result.key.push_back(static_cast<std::int64_t>(in.number()));
  }
  record.budget_seconds = in.real();
  for (std::uint64_t left = in.number(); left > 0; --left) record.result.trials.push_back(decode_trial(in));
  return record;
}

}  // namespace cubist::store
