// For judging a device that lacks the feature `subnormals`: a result is excused if flushing them changes it.
#pragma once

#include <cubist/device.hpp>

#include "ir/evaluate.hpp"

namespace cubist::test {

/// Whether the device may take the value for 0.
bool may_flush(const DeviceProperties& device, DType type, std::uint64_t bits);

/// Whether the value is one that f32 arithmetic sees as subnormal.
bool is_subnormal_as_f32(DType type, std::uint64_t bits);

/// As `ir::evaluate`, on hardware that takes and gives 0 for each such value.
std::uint64_t evaluate_flushing(ir::Opcode code, DType type, DType result, const ir::ScalarOperands& operands);

/// That for a GPU. A CPU that flushes subnormals does so for f64 too.
decltype(&ir::evaluate) flushing_evaluator(const DeviceProperties& device);

}  // namespace cubist::test
