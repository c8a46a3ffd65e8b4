// Making a failing case small.
#pragma once

#include "fuzz/case.hpp"
#include "support/function_ref.hpp"

namespace cubist::fuzz {

/// The smallest variant found for which `still_fails` holds. That must refuse a case with no one right answer, since
/// edits may bring in races, stray accesses and endless loops.
Case shrink(Case failing, FunctionRef<bool(const Case&)> still_fails);

}  // namespace cubist::fuzz
