// Other libraries' matrix products, on our tensors. Each is [batch, rows, columns], and dense in either order.
#pragma once

#include <cubist/ops.hpp>

#include "cuda/gpu.hpp"

namespace cubist::bench {

// These return a function that runs the product, and throw an Error if the library is missing.

std::function<void()> openblas(const AnyTensor& a, const AnyTensor& b, const AnyTensor& out);
std::function<void()> cublas(const Gpu& gpu, const AnyTensor& a, const AnyTensor& b, const AnyTensor& out);

}  // namespace cubist::bench
