#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/partitioner.h>

#include <exception>

#include <cubist/cache.hpp>

namespace cubist {

void prepare_all(const std::vector<std::function<void()>>& jobs) {
  std::vector<std::exception_ptr> failures(jobs.size());
  const auto run = [&](std::size_t i) {
    try {
      jobs[i]();
    } catch (...) {
      failures[i] = std::current_exception();
    }
  };
  // Compile times differ by orders of magnitude, so each job is a task of its own.
  tbb::parallel_for(std::size_t{0}, jobs.size(), run, tbb::simple_partitioner());
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

}  // namespace cubist
