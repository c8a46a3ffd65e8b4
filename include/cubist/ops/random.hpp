// Tensors of random numbers. docs/library/random.md is the guide.
//
// The element at each row-major position is that number of the seed's sequence, on every device and in every layout.
// Each distribution has three forms: a lazy one with no queue, one that makes a tensor, and one that fills `out`.
#pragma once

#include <cubist/ops/expression.hpp>
#include <cubist/ops/philox.hpp>

namespace cubist::ops {

/// Floats from `low` up to, but not including, `high`.
Expression uniform(DType type, const Dims& shape, Seed seed, double low = 0, double high = 1);
/// Floats with this mean and standard deviation.
Expression normal(DType type, const Dims& shape, Seed seed, double mean = 0, double deviation = 1);
/// 1 with this probability, and otherwise 0.
Expression bernoulli(DType type, const Dims& shape, Seed seed, double probability = 0.5);
/// Integers from `low` up to, but not including, `high`.
Expression integers(DType type, const Dims& shape, Seed seed, std::int64_t low, std::int64_t high);

void uniform(const Queue& queue, Seed seed, double low, double high, const AnyTensor& out);
void normal(const Queue& queue, Seed seed, double mean, double deviation, const AnyTensor& out);
void bernoulli(const Queue& queue, Seed seed, double probability, const AnyTensor& out);
void integers(const Queue& queue, Seed seed, std::int64_t low, std::int64_t high, const AnyTensor& out);

// `uniform(queue, type, shape, seed, ...)`, `uniform<T>(shape, seed, ...)` and `uniform<T>(queue, shape, seed, ...)`.
#define CUBIST_DISTRIBUTION(name, Default)                                                        \
  AnyTensor name(const Queue& queue, DType type, const Dims& shape, Seed seed, auto... numbers) { \
    return evaluate(queue, name(type, shape, seed, numbers...));                                  \
  }                                                                                               \
  template <ElementType T = Default>                                                              \
  Lazy<T> name(const Dims& shape, Seed seed, auto... numbers) {                                   \
    return Lazy<T>(name(dtype_of<T>, shape, seed, numbers...));                                   \
  }                                                                                               \
  template <ElementType T = Default>                                                              \
  Tensor<T> name(const Queue& queue, const Dims& shape, Seed seed, auto... numbers) {             \
    return typed<T>(name(queue, dtype_of<T>, shape, seed, numbers...));                           \
  }
CUBIST_DISTRIBUTION(uniform, float)
CUBIST_DISTRIBUTION(normal, float)
CUBIST_DISTRIBUTION(bernoulli, bool)
CUBIST_DISTRIBUTION(integers, int)
#undef CUBIST_DISTRIBUTION

}  // namespace cubist::ops
