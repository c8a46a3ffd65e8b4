// Sharing tensors with other libraries through DLPack, with no copy. This header alone needs <dlpack/dlpack.h>.
#pragma once

#include <dlpack/dlpack.h>

#include <cubist/cubist.hpp>

namespace cubist {

namespace detail {

struct ForeignTensor {
  Memory memory;
  Dims shape;
  Dims strides;
  std::int64_t offset = 0;
};

ForeignTensor import_dlpack(const Device& device, DLManagedTensor* tensor, DType type);
DLManagedTensor* export_dlpack(const Queue& queue, const ForeignTensor& tensor, DType type);

}  // namespace detail

/// The device that a DLPack tensor is on. Throws an Error if cubist has none of that kind.
Device device_of(const DLManagedTensor& tensor);
Device device_of(DLDevice device);

// These throw an Error for a type that the other side lacks.
DType type_of(DLDataType type);
DLDataType dlpack_type(DType type);

/// Takes the tensor over: its deleter runs once the last buffer is gone and the work that uses it is done. Throws an
/// Error, and leaves it with the caller, if it is not on `device` or its elements are not `T`.
///
/// The producer's work on it must be finished, or be in the stream of the queue that uses it first.
template <ElementType T>
Tensor<T> from_dlpack(const Device& device, DLManagedTensor* tensor) {
  const detail::ForeignTensor foreign = detail::import_dlpack(device, tensor, dtype_of<T>);
  return {Buffer<T>(foreign.memory), foreign.shape, foreign.strides, foreign.offset};
}

/// The tensor's elements, for work on the producer's own stream. cubist neither orders their uses between queues, nor
/// waits for them before it drops `keep` with the last buffer.
AnyTensor view_dlpack(const Device& device, const DLTensor& tensor, std::shared_ptr<void> keep = {});

/// A DLPack tensor that keeps the buffer and the queue alive until its deleter is called. It is ready in the queue's
/// order: pass the consumer's stream as a borrowed queue, or wait for the queue.
template <class T>
DLManagedTensor* to_dlpack(const Queue& queue, const Tensor<T>& tensor) {
  return detail::export_dlpack(queue, {tensor.buffer().memory(), tensor.shape(), tensor.strides(), tensor.offset()},
                               tensor.type());
}

}  // namespace cubist
