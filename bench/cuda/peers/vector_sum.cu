constexpr int units = 256;
constexpr int per_unit = 8;

extern "C" __global__ void __launch_bounds__(units)
    vector_sum(const float4* __restrict__ in, float* __restrict__ sums, int n) {
  const int first = blockIdx.x * (units * per_unit) + threadIdx.x;
  float4 mine{};
#pragma unroll
  for (int k = 0; k < per_unit; ++k) {
    const int i = first + k * units;
    if (i < n) {
      const float4 x = in[i];
      mine = {mine.x + x.x, mine.y + x.y, mine.z + x.z, mine.w + x.w};
    }
  }
  __shared__ float partial[units / 32];
  float of_warp = (mine.x + mine.z) + (mine.y + mine.w);
  for (int distance = 1; distance < 32; distance *= 2) of_warp += __shfl_xor_sync(0xffffffff, of_warp, distance);
  if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = of_warp;
  __syncthreads();
  if (threadIdx.x == 0) {
    float total = 0;
    for (const float x : partial) total += x;
    sums[blockIdx.x] = total;
  }
}
