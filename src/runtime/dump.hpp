#pragma once

#include <string>

#include "ir/module.hpp"
#include "targets/code.hpp"

namespace cubist::detail {

/// The files that CUBIST_DUMP asks for, of one kernel variant. Does nothing if that is not set. A file that cannot be
/// written throws an Error.
class Dump {
public:
  /// Writes the canonical IR.
  explicit Dump(const ir::Module& module);

  explicit operator bool() const { return !stem_.empty(); }

  void write(const targets::Code& code) const;

private:
  std::string stem_;
};

}  // namespace cubist::detail
