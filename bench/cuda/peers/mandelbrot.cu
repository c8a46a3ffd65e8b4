extern "C" __global__ void mandelbrot(unsigned* steps, unsigned count, unsigned side, unsigned limit) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  const float scale = 3.0f / side;
  const float2 c{(i % side) * scale - 2, (i / side) * scale - 1.5f};
  float2 z{};
  unsigned n = 0;
  while (n < limit) {
    z = {z.x * z.x - z.y * z.y + c.x, 2 * z.x * z.y + c.y};
    if (z.x * z.x + z.y * z.y > 4) break;
    n += 1;
  }
  steps[i] = n;
}
