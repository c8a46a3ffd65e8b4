// The example kernels in ISPC. The build compiles this once for each gang width, and SUFFIX tells the copies apart.
#define JOIN(name, suffix) name##_##suffix
#define NAMED(name, suffix) JOIN(name, suffix)

export void NAMED(mandelbrot_row, SUFFIX)(uniform unsigned int steps[], uniform int side, uniform int limit, uniform int row) {
  const uniform float scale = 3.0f / side;
  const uniform float c_im = row * scale - 1.5f;
  foreach (column = 0 ... side) {
    const float c_re = column * scale - 2;
    float re = 0, im = 0;
    int n = 0;
    for (; n < limit; ++n) {
      unmasked {
        const float next_re = re * re - im * im + c_re;
        im = 2 * re * im + c_im;
        re = next_re;
      }
      if (re * re + im * im > 4) break;
    }
    steps[row * side + column] = n;
  }
}

// ISPC's `rsqrt` refines the hardware's estimate, so its bits differ between processors, unlike cubist's.
export void NAMED(gravity_range, SUFFIX)(const uniform float bodies[], uniform float pulls[], uniform int count,
                                         uniform int first, uniform int end) {
  foreach (i = first ... end) {
    const float my_x = bodies[4 * i], my_y = bodies[4 * i + 1], my_z = bodies[4 * i + 2];
    float pull_x = 0, pull_y = 0, pull_z = 0;
    for (uniform int j = 0; j < count; ++j) {
      const float x = bodies[4 * j] - my_x, y = bodies[4 * j + 1] - my_y, z = bodies[4 * j + 2] - my_z;
      const float nearness = rsqrt(0.01f + x * x + y * y + z * z);
      const float strength = bodies[4 * j + 3] * nearness * nearness * nearness;
      pull_x += x * strength;
      pull_y += y * strength;
      pull_z += z * strength;
    }
    pulls[3 * i] = pull_x;
    pulls[3 * i + 1] = pull_y;
    pulls[3 * i + 2] = pull_z;
  }
}
