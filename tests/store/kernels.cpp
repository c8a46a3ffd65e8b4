#include "store/kernels.hpp"

#include <gtest/gtest.h>

#include <cubist/cache.hpp>
#include <cubist/cubist.hpp>

namespace cubist::test {

Source add(const Queue& queue, int constant, const Variation& variation) {
  const auto helper = [constant] { return I32(constant); };
  const auto adder = kernel(variation.name, [helper](Slice<Vec<int>> values) {
    if_ (absolute_pos() < values.size()) values[absolute_pos()] += helper();
  });
  const Buffer<int> values = queue.upload(std::vector(8, 100));
  const std::uint64_t compiled = cache_counters().compiled;
  adder(queue, {1, variation.units}, vectorized(values, variation.width));
  EXPECT_EQ(queue.read(values), std::vector(8, 100 + constant));
  return cache_counters().compiled == compiled ? Source::Loaded : Source::Compiled;
}

}  // namespace cubist::test
