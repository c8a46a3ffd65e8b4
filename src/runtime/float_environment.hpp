#pragma once

#include <cfenv>

namespace cubist::detail {

/// Constants are folded with the host's arithmetic, so the program's rounding mode, traps and flushing of subnormals
/// are put aside while a kernel compiles.
class DefaultFloatEnvironment {
public:
  DefaultFloatEnvironment() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  DefaultFloatEnvironment(const DefaultFloatEnvironment&) = delete;
  DefaultFloatEnvironment& operator=(const DefaultFloatEnvironment&) = delete;
  ~DefaultFloatEnvironment() { std::fesetenv(&saved_); }

private:
  std::fenv_t saved_{};
};

}  // namespace cubist::detail
