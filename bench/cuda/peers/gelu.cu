extern "C" __global__ void gelu(const float* __restrict__ in, float* __restrict__ out, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = in[i] * (erff(in[i] / 1.41421356f) + 1) / 2;
}
