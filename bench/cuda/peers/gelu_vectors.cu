__device__ float gelu(float x) { return x * (erff(x / 1.41421356f) + 1) / 2; }

extern "C" __global__ void gelu_vectors(const float4* __restrict__ in, float4* __restrict__ out, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  const float4 x = in[i];
  out[i] = {gelu(x.x), gelu(x.y), gelu(x.z), gelu(x.w)};
}
