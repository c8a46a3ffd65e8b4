#pragma once

#include "backends/backend.hpp"
#include "backends/cuda/api.hpp"

namespace cubist::backends::cuda {

std::unique_ptr<Stream> create_stream(ContextHandle context);

/// Throws an Error if the stream belongs to another context.
std::unique_ptr<Stream> borrow_stream(ContextHandle context, StreamHandle stream);

}  // namespace cubist::backends::cuda
