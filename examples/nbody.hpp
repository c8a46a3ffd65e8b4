// Gravity between all pairs of bodies, with structs in buffers and in shared memory.
#pragma once

#include <cubist/cubist.hpp>

namespace cubist::examples {

// The host fills buffers of Body<float>, and kernels see them as Body<F32>.
template <class T>
struct Body {
  T x, y, z, mass;
};

template <class T>
struct Pull {
  T x, y, z;
};

/// Added to each squared distance, so that near bodies pull finitely and a body does not pull itself.
inline constexpr float softening = 0.01F;

/// The acceleration of each body, with one unit for each. A cube reads the others a tile at a time.
inline void gravity(Slice<const Body<F32>> bodies, Slice<Pull<F32>> pulls) {
  const auto approximations = fast_math();  // For the hardware's own rsqrt.
  auto tile = shared<Body<F32>>(cube_dim());
  const auto body_or_nothing = [&](Index i) {
    Body<F32> body{};
    if_ (i < bodies.size()) body = bodies[i];
    return body;
  };

  const Body<F32> me = body_or_nothing(absolute_pos());
  Pull<F32> pull{};
  for (auto start : range(0, bodies.size(), cube_dim())) {
    tile[unit_pos()] = body_or_nothing(start + unit_pos());
    sync_cube();
    for (auto other : tile) {
      auto x = other.x - me.x;
      auto y = other.y - me.y;
      auto z = other.z - me.z;
      auto nearness = rsqrt(softening + x * x + y * y + z * z);
      auto strength = other.mass * nearness * nearness * nearness;
      pull = {pull.x + x * strength, pull.y + y * strength, pull.z + z * strength};
    }
    sync_cube();
  }
  if_ (absolute_pos() < pulls.size()) pulls[absolute_pos()] = pull;
}

}  // namespace cubist::examples
