// For judging a device that lacks the feature `subnormals`: a result is excused if flushing them changes it.
#pragma once

#include "ir/evaluate.hpp"

namespace cubist::test {

/// Whether the value is one that f32 arithmetic sees as subnormal.
bool is_subnormal_as_f32(DType type, std::uint64_t bits);

/// As `ir::evaluate`, on hardware that takes and gives 0 for each such value.
std::uint64_t evaluate_flushing(ir::Opcode code, DType type, DType result, const ir::ScalarOperands& operands);

}  // namespace cubist::test
