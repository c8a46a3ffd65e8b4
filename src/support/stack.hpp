#pragma once

#include <cstddef>

#include "support/function_ref.hpp"

namespace cubist {

/// Runs `work` on a new thread with a stack of this size, and waits for it. Only the pages that it touches take memory.
/// What `work` throws reaches the caller.
void with_stack(std::size_t bytes, FunctionRef<void()> work);

}  // namespace cubist
