// A path tracer: each unit follows one ray through a hierarchy of boxes, and bounces it at random.
#pragma once

#include <cubist/cubist.hpp>
#include <cubist/ops/philox.hpp>

namespace cubist::examples {

// The host fills buffers of these with plain numbers for fields, and kernels see them with device values.

template <class Point, class Number>
struct BasicSphere {
  Point centre;
  Number radius;
  Point colour;
  Number gloss;  ///< The share of light that it reflects as a mirror does. It scatters the rest.
};

/// Nodes lie in depth-first order, so a search needs no stack: it enters a box by going to the next node.
template <class Point, class Count>
struct BasicNode {
  Point low, high;
  Count after;   ///< The first node that is not inside this one.
  Count sphere;  ///< What a leaf holds, or `none`.
};

using Sphere = BasicSphere<Float3, F32>;
using Node = BasicNode<Float3, U32>;

inline constexpr unsigned none = ~0U;
inline constexpr float far = 1e30F;
inline constexpr int most_bounces = 6;

struct Scene {
  Slice<const Sphere> spheres;
  Slice<const Node> nodes;
};

struct Ray {
  Float3 origin, direction;
};

struct Hit {
  F32 distance;
  U32 sphere;
};

inline Bool enters(const Ray& ray, const Float3& slopes, const Node& box, const F32& within) {
  const Float3 a = (box.low - ray.origin) * slopes;
  const Float3 b = (box.high - ray.origin) * slopes;
  const Float3 in = min(a, b);
  const Float3 out = max(a, b);
  return max(max(in.x, in.y), max(in.z, 0)) <= min(min(out.x, out.y), min(out.z, within));
}

/// How far along the ray it enters the sphere, or `far`.
inline F32 distance_to(const Ray& ray, const Sphere& sphere) {
  const Float3 to_centre = sphere.centre - ray.origin;
  const F32 along = dot(to_centre, ray.direction);
  const Float3 aside = to_centre - ray.direction * along;
  const F32 room = sphere.radius * sphere.radius - dot(aside, aside);
  return select((room > 0) & (along > 0), along - sqrt(max(room, 0)), far);
}

inline Hit first_hit(const Scene& scene, const Ray& ray) {
  const Float3 slopes = 1 / ray.direction;
  Hit hit{far, none};
  U32 at = 0;
  while_ (at < scene.nodes.size()) {
    const Node node = scene.nodes[at];
    const Bool is_inside = enters(ray, slopes, node, hit.distance);
    at = select(is_inside, at + 1, node.after);
    if_ (is_inside & (node.sphere != none)) {
      const F32 distance = distance_to(ray, scene.spheres[node.sphere]);
      if_ (distance < hit.distance) hit = {distance, node.sphere};
    }
  }
  return hit;
}

/// The only light. Its blue grows linearly with height, and the other colours have a glow on one side.
inline Float3 sky(const Float3& direction) {
  const F32 glow = 2.2 * powi(max(dot(direction, {-0.6, 0.64, 0.48}), 0), 4);
  return {0.4 - 0.25 * direction.y + glow, 0.5 - 0.15 * direction.y + 0.7 * glow, 0.6 + 0.3 * direction.y};
}

/// The light that one random path brings back along the ray.
inline Float3 light_along(const Scene& scene, Ray ray, ops::Random& random) {
  Float3 light{};
  Float3 kept{1, 1, 1};
  for ([[maybe_unused]] auto bounce : range(most_bounces).never_unroll()) {
    const Hit hit = first_hit(scene, ray);
    if_ (hit.sphere == none) {
      light = kept * sky(ray.direction);
      break;
    }
    const Sphere sphere = scene.spheres[hit.sphere];
    const Float3 point = ray.origin + ray.direction * hit.distance;
    const Float3 outward = normalize(point - sphere.centre);

    // Adding a uniform point of the unit sphere to the normal gives Lambert's cosine law.
    const Vec<float> chance = random.uniform(3);
    const F32 height = 2 * chance[0] - 1;
    const F32 width = sqrt(1 - height * height);
    const F32 angle = 6.2831853 * chance[1];
    const Float3 scattered = outward * 1.0001 + Float3{width * cos(angle), height, width * sin(angle)};
    const Float3 mirrored = ray.direction - outward * (2 * dot(ray.direction, outward));
    ray = {point, normalize(select(chance[2] < sphere.gloss, mirrored, scattered))};
    kept *= sphere.colour;
  }
  return light;
}

/// Adds one path's light to each pixel of a square picture.
inline void expose(Scene scene, ops::Random seed, U32 side, Slice<Float3> film) {
  auto x = absolute_pos(Axis::X), y = absolute_pos(Axis::Y);
  if_ (x >= side || y >= side) return;
  ops::Random random = seed.stream(y * side + x);
  const Vec<float> spot = (cast<float>(concat(x, y)) + random.uniform(2)) / cast<float>(side) - 0.5;
  const Float3 ahead{0, -0.28, -0.96};
  const Float3 right{0.6, 0, 0};
  const Ray ray{{0, 2.1, 6.6}, normalize(ahead + right * spot[0] + cross(ahead, right) * spot[1])};
  film[y * side + x] += light_along(scene, ray, random);
}

}  // namespace cubist::examples
