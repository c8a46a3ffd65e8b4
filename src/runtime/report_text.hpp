#pragma once

#include "passes/reports.hpp"

namespace cubist::detail {

/// The text of one printed record, whose operands start at `words`. Throws a KernelError at the report's line if its
/// fields do not fit its operands.
std::string format_report(const passes::Report& report, const std::uint32_t* words);

}  // namespace cubist::detail
