constexpr int units = 256;
constexpr float softening = 0.01f;

extern "C" __global__ void __launch_bounds__(units)
    gravity(const float4* __restrict__ bodies, float3* __restrict__ pulls, int n) {
  __shared__ float4 tile[units];
  const int i = blockIdx.x * units + threadIdx.x;
  const float4 me = i < n ? bodies[i] : float4{};
  float3 pull{};
  for (int start = 0; start < n; start += units) {
    tile[threadIdx.x] = start + threadIdx.x < n ? bodies[start + threadIdx.x] : float4{};
    __syncthreads();
    for (const float4 other : tile) {
      const float x = other.x - me.x;
      const float y = other.y - me.y;
      const float z = other.z - me.z;
      const float nearness = rsqrtf(softening + x * x + y * y + z * z);
      const float strength = other.w * nearness * nearness * nearness;
      pull = {pull.x + x * strength, pull.y + y * strength, pull.z + z * strength};
    }
    __syncthreads();
  }
  if (i < n) pulls[i] = pull;
}
