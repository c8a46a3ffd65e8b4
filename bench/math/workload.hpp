// The work that cubist and each peer do: every element sums a function over a run of nearby arguments.
//
//     for (call = 0; call < calls; ++call) { sum += f(x, y); x += step; y += step; }
//
// powi takes `call` modulo 8, less 3, for its second operand.
#pragma once

#include <string_view>

namespace cubist::bench {

/// A GPU kernel makes this many calls in each trip of its loop.
inline constexpr unsigned calls_per_trip = 4;
inline constexpr unsigned units_per_cube = 256;

template <class T>
struct Workload {
  const T* x;
  const T* y;
  T* sums;
  unsigned count;
  unsigned calls;
  T step;
};

/// Each of these runs the work with a SLEEF function of one or two vectors.
template <class T>
void run_sleef_avx2(void* function, const Workload<T>& work);
template <class T>
void run_sleef_avx512(void* function, const Workload<T>& work);

/// Each of these enqueues the work as a CUDA C++ kernel, with `width` elements for each thread. The second is compiled
/// with --use_fast_math.
template <class T>
void launch_libdevice(std::string_view function, const Workload<T>& work, unsigned width, void* stream);
template <class T>
void launch_fast_libdevice(std::string_view function, const Workload<T>& work, unsigned width, void* stream);

}  // namespace cubist::bench
