// How `print` and `assert` reach the host: as ordinary writes to a buffer of u32 words.
#pragma once

#include <string>
#include <vector>

#include "ir/module.hpp"

namespace cubist::passes {

/// One `print` or `assert` of a kernel.
struct Report {
  std::string text;
  std::string file;
  unsigned line = 0;
  bool is_print = false;
  std::vector<ir::Type> operands;  ///< Of a `print`.
};

/// A printed record has its report's number, and then each component of each operand in whole words.
unsigned words_of(ir::Type operand);

/// The words of the buffer, which starts as zeros.
enum ReportWord : std::uint32_t {
  /// How many words the records have asked for. It stops growing soon after the buffer is full.
  WordsUsed,
  /// The number of the first assertion that failed, or 0.
  FailedAssertion,
  FailedUnit,
  FailedCube,  ///< Two words, the low one first.
  FirstRecord = FailedCube + 2,
  ReportWords = 1 << 20,
};

/// Replaces each `print` and `assert`, and returns them. If there is any, the kernel takes two more parameters: the
/// buffer, and the number of its first report, a u32 above 0 from which the others count on.
std::vector<Report> lower_reports(ir::Module& module);

}  // namespace cubist::passes
