// Debug information that gives each instruction its line in the user's source, for profilers.
#pragma once

#include <map>

#include "targets/llvm/writer.hpp"

namespace cubist::targets::llvm {

/// The lines of one function. Each method gives text to attach.
class SourceLines {
public:
  SourceLines(Globals& globals, const ir::Function& function);

  std::string of_function() const { return text_of(" !dbg !", function_); }
  std::string of(Location location);

private:
  unsigned file(std::string_view path);

  Globals& globals_;
  unsigned function_ = 0;
  /// By file, the node of the part of the function that is in it.
  std::map<std::string_view, unsigned> scopes_;
};

}  // namespace cubist::targets::llvm
