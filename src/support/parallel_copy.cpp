#include "support/parallel_copy.hpp"

#include <oneapi/tbb/blocked_range.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <cstring>

namespace cubist {

void split_array(std::size_t count, std::size_t element_size, FunctionRef<void(std::size_t, std::size_t)> work) {
  constexpr std::size_t bytes_per_task = std::size_t{512} << 10;
  const std::size_t grain = bytes_per_task / element_size + 1;
  if (count <= 2 * grain) return work(0, count);
  tbb::this_task_arena::isolate([&] {
    tbb::parallel_for(tbb::blocked_range<std::size_t>(0, count, grain),
                      [&](const tbb::blocked_range<std::size_t>& part) { work(part.begin(), part.size()); });
  });
}

void run_together(std::size_t count, FunctionRef<void(std::size_t)> work) {
  if (count == 1) return work(0);
  tbb::this_task_arena::isolate([&] { tbb::parallel_for(std::size_t{0}, count, work, tbb::simple_partitioner()); });
}

void parallel_copy(void* to, const void* from, std::size_t bytes) {
  split_array(bytes, 1, [&](std::size_t first, std::size_t count) {
    std::memcpy(static_cast<std::byte*>(to) + first, static_cast<const std::byte*>(from) + first, count);
  });
}

}  // namespace cubist
