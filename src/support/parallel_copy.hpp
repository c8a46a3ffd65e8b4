#pragma once

#include <cstddef>

#include "support/function_ref.hpp"

namespace cubist {

/// Calls `work(first, count)` for the parts of an array, on several threads if it is large. The caller may hold a lock:
/// it takes up no other task while it waits.
void split_array(std::size_t count, std::size_t element_size, FunctionRef<void(std::size_t, std::size_t)> work);

/// Calls `work(0)` to `work(count - 1)`, each on a thread of its own if one is free. The caller may hold a lock.
void run_together(std::size_t count, FunctionRef<void(std::size_t)> work);

/// `memcpy` through `split_array`.
void parallel_copy(void* to, const void* from, std::size_t bytes);

}  // namespace cubist
