// Running a case on the oracle and on a device, and comparing what they leave in memory.
#pragma once

#include <memory>

#include "backends/backend.hpp"
#include "fuzz/case.hpp"

namespace cubist::fuzz {

struct Verdict {
  enum Kind : std::uint8_t {
    Agree,
    Invalid,  ///< The case has no one right answer.
    Skipped,  ///< It needs the feature that the detail names.
    Differs,
    Throws,
  };
  Kind kind = Agree;
  std::string detail;
};

/// The oracle is the unoptimised IR on the check device.
class Comparison {
public:
  /// `subject` is a backend, or one of two kinds of rewritten IR, which the interpreter runs: "check" is the result of
  /// `passes::optimize`, and an architecture such as "sm_90" is what the PTX target prints from.
  explicit Comparison(std::string subject);
  explicit Comparison(backends::Driver& subject);

  const DeviceProperties& properties() const { return subject_->properties(); }

  Verdict judge(const Case& test);
  /// Whether the oracle gives the same answer when it makes every open choice the other way.
  Verdict validate(const Case& test);

private:
  std::string name_;
  std::unique_ptr<backends::Driver> owned_;
  backends::Driver* subject_;
};

}  // namespace cubist::fuzz
