#pragma once

#include "backends/backend.hpp"
#include "backends/cuda/api.hpp"

namespace cubist::backends::cuda {

std::unique_ptr<Stream> create_stream(ContextHandle context);

/// Throws an Error if the stream belongs to another context.
std::unique_ptr<Stream> borrow_stream(ContextHandle context, StreamHandle stream);

/// Whether this is page-locked host memory. A context is current.
bool is_pinned(const void* memory);

}  // namespace cubist::backends::cuda
