// Seeded inputs for each scalar type.
#pragma once

#include "conformance/batch.hpp"

namespace cubist::test {

/// SplitMix64 of `seed`.
std::uint64_t random_word(std::uint64_t seed);

std::vector<DType> types_of(unsigned classes);

/// The words of `count` scalars for the operand at `position`. Over the first 256, operands 0 and 1 meet in every pair
/// of the type's 16 edge values; the rest are random. Complex numbers are all finite, moderate and not zero.
Words samples(DType type, unsigned position, std::size_t count);

/// Whole numbers from `-limit` (0 for an unsigned type) to `limit`, whose sums are exact in any order.
Words small_whole_numbers(DType type, unsigned position, std::size_t count, unsigned limit);

}  // namespace cubist::test
