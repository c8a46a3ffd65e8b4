#include <cubist/ops/tensors.hpp>

#include "ops/common.hpp"

namespace cubist::ops {

AnyTensor empty(const Queue& queue, DType type, const Dims& shape) {
  // A shape that is not valid gets no memory, and the tensor refuses it.
  std::int64_t count = 1;
  for (const std::int64_t extent : shape) {
    if (extent < 0 || __builtin_mul_overflow(count, extent, &count)) count = 0;
  }
  return {scratch(queue, type, static_cast<std::size_t>(count)), shape};
}

AnyTensor zeros(const Queue& queue, DType type, const Dims& shape) {
  AnyTensor tensor = empty(queue, type, shape);
  queue.fill(tensor.buffer().bytes(), std::byte{});
  return tensor;
}

AnyTensor contiguous(const Queue& queue, const Expression& input) {
  const std::optional<AnyTensor> tensor = input.tensor();
  return tensor && tensor->is_contiguous() ? *tensor : evaluate(queue, input);
}

}  // namespace cubist::ops
