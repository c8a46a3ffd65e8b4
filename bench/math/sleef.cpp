// Compiled once for each instruction set, with RUN as the function's name and VECTOR_BYTES as its registers' size.
#include <cstring>

#include "workload.hpp"

namespace cubist::bench {

template <class T>
void RUN(void* function, const Workload<T>& work) {
  using Vector [[gnu::vector_size(VECTOR_BYTES)]] = T;
  // Arguments go in registers, so a function of one vector never sees the second.
  const auto call = reinterpret_cast<Vector (*)(Vector, Vector)>(function);
  for (unsigned first = 0; first < work.count; first += sizeof(Vector) / sizeof(T)) {
    Vector x;
    Vector y;
    Vector sum{};
    std::memcpy(&x, work.x + first, sizeof x);
    std::memcpy(&y, work.y + first, sizeof y);
    for (unsigned i = 0; i < work.calls; ++i, x += work.step, y += work.step) sum += call(x, y);
    std::memcpy(work.sums + first, &sum, sizeof sum);
  }
}

template void RUN(void*, const Workload<float>&);
template void RUN(void*, const Workload<double>&);

}  // namespace cubist::bench
