// Running one body as a kernel and as plain C++, on the same inputs.
#pragma once

#include <cubist/cubist.hpp>

#include "plain.hpp"
#include "support/devices.hpp"

namespace cubist::test {

/// Each unit works on its own 8 numbers, from 0 to 6, and is given a number from 0 to 7.
inline constexpr unsigned numbers_per_unit = 8;

/// Whether the two give the same numbers. Throws if the kernel is refused.
template <class T, class Traced, class Plain>
testing::AssertionResult agree(const Queue& queue, const Traced& traced, const Plain& untraced) {
  constexpr unsigned units = 64;
  std::vector<T> numbers(std::size_t{units} * numbers_per_unit);
  unsigned seed = 1;
  for (T& number : numbers) number = static_cast<T>(((seed = seed * 1103515245 + 12345) >> 16) % 7);

  const Buffer<T> buffer = queue.upload(numbers);
  kernel("both_ways", [&](Slice<T> all) {
    traced(all.slice(unit_pos() * numbers_per_unit, numbers_per_unit), cast<T>(unit_pos() % 8));
  })(queue, {1, units}, buffer);

  for (unsigned unit = 0; unit < units; ++unit) {
    try {
      untraced(std::span(numbers).subspan(std::size_t{unit} * numbers_per_unit, numbers_per_unit), T(unit % 8));
    } catch (plain::UnitEnded) {  // NOLINT(bugprone-empty-catch): the next unit goes on
    }
  }
  const std::vector<T> results = queue.read(buffer);
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    if (results[i] == numbers[i]) continue;
    return testing::AssertionFailure() << "unit " << i / numbers_per_unit << " has " << results[i] << " at "
                                       << i % numbers_per_unit << ", where plain C++ has " << numbers[i];
  }
  return testing::AssertionSuccess();
}

}  // namespace cubist::test
