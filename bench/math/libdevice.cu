// Compiled with and without --use_fast_math, with LAUNCH as the function's name.
#include <stdexcept>
#include <string>

#include "workload.hpp"

namespace cubist::bench {
namespace {

template <class T, unsigned Width, class Function>
__global__ void sum_function(Workload<T> work, Function function) {
  const unsigned first = (blockIdx.x * blockDim.x + threadIdx.x) * Width;
  T x[Width];
  T y[Width];
  T sum[Width]{};
  for (unsigned i = 0; i < Width; ++i) {
    x[i] = work.x[first + i];
    y[i] = work.y[first + i];
  }
#pragma unroll 1
  for (unsigned trip = 0; trip < work.calls; trip += calls_per_trip) {
#pragma unroll
    for (unsigned call = 0; call < calls_per_trip; ++call) {
#pragma unroll
      for (unsigned i = 0; i < Width; ++i) {
        sum[i] += function(x[i], y[i], static_cast<int>((trip + call) % 8) - 3);
        x[i] += work.step;
        y[i] += work.step;
      }
    }
  }
  for (unsigned i = 0; i < Width; ++i) work.sums[first + i] = sum[i];
}

template <class T, class Function>
void launch(Function function, const Workload<T>& work, unsigned width, void* stream) {
  const auto kernel = width == 1 ? sum_function<T, 1, Function> : sum_function<T, 16 / sizeof(T), Function>;
  kernel<<<work.count / width / units_per_cube, units_per_cube, 0, static_cast<cudaStream_t>(stream)>>>(work, function);
  if (const cudaError_t error = cudaGetLastError()) throw std::runtime_error(cudaGetErrorString(error));
}

__device__ float any_rhypot(float x, float y) { return rhypotf(x, y); }
[[maybe_unused]] __device__ double any_rhypot(double x, double y) { return rhypot(x, y); }

// clang-format off
#define FUNCTIONS(X) \
  X(rsqrt, rsqrt(x)) X(fmod, fmod(x, y)) X(exp, exp(x)) X(exp2, exp2(x)) X(expm1, expm1(x)) \
  X(log, log(x)) X(log2, log2(x)) X(log1p, log1p(x)) X(pow, pow(x, y)) X(powi, pow(x, static_cast<T>(n))) \
  X(sin, sin(x)) X(cos, cos(x)) X(tan, tan(x)) X(asin, asin(x)) X(acos, acos(x)) X(atan, atan(x)) \
  X(atan2, atan2(x, y)) X(sinh, sinh(x)) X(cosh, cosh(x)) X(tanh, tanh(x)) \
  X(asinh, asinh(x)) X(acosh, acosh(x)) X(atanh, atanh(x)) \
  X(hypot, hypot(x, y)) X(rhypot, any_rhypot(x, y)) X(erf, erf(x))
// clang-format on

#define DECLARE(name, call)                          \
  struct name##_function {                           \
    template <class T>                               \
    __device__ T operator()(T x, T y, int n) const { \
      return call;                                   \
    }                                                \
  };
FUNCTIONS(DECLARE)

}  // namespace

template <class T>
void LAUNCH(std::string_view function, const Workload<T>& work, unsigned width, void* stream) {
#define DISPATCH(name, call) \
  if (function == #name) return launch(name##_function{}, work, width, stream);
  FUNCTIONS(DISPATCH)
  throw std::runtime_error("libdevice has no " + std::string(function));
}

template void LAUNCH(std::string_view, const Workload<float>&, unsigned, void*);
#ifndef ONLY_F32
template void LAUNCH(std::string_view, const Workload<double>&, unsigned, void*);
#endif

}  // namespace cubist::bench
