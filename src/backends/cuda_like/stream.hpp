#pragma once

#include "backends/backend.hpp"
#include "backends/cuda_like/api.hpp"

namespace cubist::backends::cuda_like {

std::unique_ptr<Stream> create_stream(Context context);

/// Throws an Error if the stream belongs to another context.
std::unique_ptr<Stream> borrow_stream(Context context, StreamHandle stream);

}  // namespace cubist::backends::cuda_like
