#include "backends/cpu/program.hpp"

#include <oneapi/tbb/blocked_range.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <chrono>

#include "backends/cpu/host.hpp"

namespace cubist::backends::cpu {
namespace {

/// Work that takes less than this is done before other threads could be of use.
constexpr float short_seconds = 10e-6F;

/// The calling thread's scratch space, which grows as needed.
std::byte* scratch(std::size_t bytes) {
  struct Space {
    void* start = nullptr;
    std::size_t size = 0;

    void clear() {
      release_memory(start);
      start = nullptr;
      size = 0;
    }
    // A static's destructor may still launch after this.
    ~Space() { clear(); }
  };
  thread_local Space space;
  if (space.size < bytes) {
    space.clear();
    space.start = allocate_memory(bytes);
    space.size = bytes;
  }
  return static_cast<std::byte*>(space.start);
}

}  // namespace

// UndefinedBehaviorSanitizer would look for the callee's type in the bytes before it, where no page may be mapped.
__attribute__((no_sanitize("undefined"))) void CpuProgram::run(const Dim3& cubes, const std::uint64_t* arguments,
                                                               std::uint64_t begin, std::uint64_t end) const {
  std::byte* const space = scratch_bytes_ == 0 ? nullptr : scratch(scratch_bytes_);
  const StandardFloats floats;
  const auto width = static_cast<std::uint64_t>(cubes.x);
  const auto height = static_cast<std::uint64_t>(cubes.y);
  targets::llvm::CubeRun row{.counts = {width, height, static_cast<std::uint64_t>(cubes.z)}};
  while (begin < end) {
    row.first = {begin % width, begin / width % height, begin / width / height};
    const std::uint64_t count = std::min(end - begin, width - row.first[0]);
    row.end_x = row.first[0] + count;
    entry_(arguments, space, &row);
    begin += count;
  }
}

void CpuProgram::run_timed(const Dim3& cubes, const std::uint64_t* arguments, std::uint64_t begin,
                           std::uint64_t end) const {
  const auto start = std::chrono::steady_clock::now();
  run(cubes, arguments, begin, end);
  const std::chrono::duration<float> taken = std::chrono::steady_clock::now() - start;
  cube_seconds_.store(taken.count() / static_cast<float>(end - begin), std::memory_order_relaxed);
}

bool CpuProgram::is_short(std::uint64_t cubes) const {
  return static_cast<float>(cubes) * cube_seconds_.load(std::memory_order_relaxed) < short_seconds;
}

void CpuProgram::launch(const Dim3& cubes, const std::uint64_t* arguments) const {
  const auto count = static_cast<std::uint64_t>(cubes.count());
  // The last launch may have had other arguments, so a sample must confirm that this one is short too.
  std::uint64_t begin = 0;
  if (count > 1 && is_short(count)) {
    begin = (count + 7) / 8;
    run_timed(cubes, arguments, 0, begin);
  }
  if (count - begin == 1 || is_short(count - begin)) return run(cubes, arguments, begin, count);
  const auto run_part = [&](const tbb::blocked_range<std::uint64_t>& part) {
    part.begin() == begin ? run_timed(cubes, arguments, begin, part.end())
                          : run(cubes, arguments, part.begin(), part.end());
  };
  // The caller holds its queue's lock, so while it waits it must not take up a task that launches.
  tbb::this_task_arena::isolate([&] { tbb::parallel_for(tbb::blocked_range<std::uint64_t>(begin, count), run_part); });
}

}  // namespace cubist::backends::cpu
