constexpr int units = 256;

extern "C" __global__ void __launch_bounds__(units)
    tree_sum(const float* __restrict__ in, float* __restrict__ sums, int n) {
  __shared__ float partial[units];
  const int unit = threadIdx.x;
  const int i = blockIdx.x * units + unit;
  partial[unit] = i < n ? in[i] : 0;
#pragma unroll
  for (int half = units / 2; half > 0; half /= 2) {
    __syncthreads();
    if (unit < half) partial[unit] += partial[unit + half];
  }
  if (unit == 0) sums[blockIdx.x] = partial[0];
}
