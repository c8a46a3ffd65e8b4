#include "path_tracer.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <span>

#include "example.hpp"

namespace cubist::examples {
namespace {

using Point = std::array<float, 3>;
using HostSphere = BasicSphere<Point, float>;
using HostNode = BasicNode<Point, unsigned>;

/// A sphere with smaller ones on it, each with smaller ones on it, and so on. `from` is the side that is taken.
void add_flake(std::vector<HostSphere>& spheres, const Point& centre, float radius, int from, int depth) {
  constexpr Point colours[] = {{0.9F, 0.9F, 0.9F}, {0.2F, 0.5F, 0.85F}, {0.95F, 0.7F, 0.3F}, {0.85F, 0.2F, 0.15F}};
  spheres.push_back({centre, radius, colours[(depth + 3) % 4], depth % 2 == 0 ? 0.1F : 0.9F});
  for (int side = 0; side < 6 && depth > 0; ++side) {
    if (side == from) continue;
    // The axes are turned about the vertical, for a better view.
    constexpr Point axes[] = {{0.8F, 0, 0.6F}, {0, 1, 0}, {-0.6F, 0, 0.8F}};
    Point next = centre;
    for (int i = 0; i < 3; ++i) next[i] += axes[side / 2][i] * radius * (side % 2 == 0 ? 1.4F : -1.4F);
    add_flake(spheres, next, 0.4F * radius, side ^ 1, depth - 1);
  }
}

/// Appends the nodes of a hierarchy that halves the spheres along each box's longest side.
void add_nodes(std::vector<HostNode>& nodes, const std::vector<HostSphere>& spheres, std::span<unsigned> members) {
  HostNode node{{far, far, far}, {-far, -far, -far}, 0, members.size() == 1 ? members[0] : none};
  Point extent{};
  for (int i = 0; i < 3; ++i) {
    for (const unsigned member : members) {
      node.low[i] = std::min(node.low[i], spheres[member].centre[i] - spheres[member].radius);
      node.high[i] = std::max(node.high[i], spheres[member].centre[i] + spheres[member].radius);
    }
    extent[i] = node.high[i] - node.low[i];
  }
  const std::size_t position = nodes.size();
  nodes.push_back(node);
  if (members.size() > 1) {
    // A sphere that spans the box would widen whichever half took it, so it gets a half to itself.
    std::ranges::nth_element(members, members.begin(), std::greater(), [&](unsigned s) { return spheres[s].radius; });
    const auto longest = std::ranges::max_element(extent);
    const auto axis = longest - extent.begin();
    const std::size_t half = 3 * spheres[members[0]].radius > *longest ? 1 : members.size() / 2;
    if (half > 1) {
      std::ranges::nth_element(members, members.begin() + half, {},
                               [&](unsigned s) { return spheres[s].centre[axis]; });
    }
    add_nodes(nodes, spheres, members.first(half));
    add_nodes(nodes, spheres, members.subspan(half));
  }
  nodes[position].after = static_cast<unsigned>(nodes.size());
}

Scene upload_scene(const Queue& queue, const std::vector<HostSphere>& spheres) {
  std::vector<unsigned> members(spheres.size());
  std::ranges::iota(members, 0U);
  std::vector<HostNode> nodes;
  add_nodes(nodes, spheres, members);
  return {queue.upload(spheres), queue.upload(nodes)};
}

/// Casts random rays at the scene, and gives how far each goes by the hierarchy and by trying every sphere.
void search_both_ways(Scene scene, ops::Random seed, Slice<Float2> distances) {
  if_ (absolute_pos() >= distances.size()) return;
  const Vec<float> n = seed.stream(absolute_pos()).normal(6);
  const Float3 origin = normalize(Float3{n[0], abs(n[1]), n[2]}) * 4;
  const Ray ray{origin, normalize(Float3{n[3], n[4], n[5]} - origin)};
  F32 nearest = far;
  for (auto sphere : scene.spheres) nearest = min(nearest, distance_to(ray, sphere));
  distances[absolute_pos()] = {first_hit(scene, ray).distance, nearest};
}

void check_hierarchy(const Queue& queue, const Scene& scene) {
  const auto distances = queue.empty<std::array<float, 2>>(size_for(queue, 4096, 4096, 64));
  launch<search_both_ways>(queue, cover(distances.size(), 64), scene, ops::Seed{1}, distances);
  for (const auto [found, nearest] : queue.read(distances)) expect_near(found, nearest, 0);
}

void look_down(Scene scene, ops::Random seed, Slice<float> blue) {
  ops::Random random = seed.stream(absolute_pos());
  blue[absolute_pos()] = light_along(scene, {{0, 3, 0}, {0, -1, 0}}, random).z;
}

/// The top of a lone matte sphere sees only the sky, at a mean height of 2 / 3.
void check_light(const Queue& queue) {
  const Buffer<float> blue = queue.empty<float>(size_for(queue, 65536, 65536, 1024));
  const Scene lone = upload_scene(queue, {{{0, 0, 0}, 1, {0.5F, 0.5F, 0.5F}, 0}});
  launch<look_down>(queue, cover(blue.size(), 64), lone, ops::Seed{2}, blue);
  const auto paths = static_cast<double>(blue.size());
  const double mean = std::ranges::fold_left(queue.read(blue), 0.0, std::plus()) / paths;
  expect_near(mean, 0.5 * (0.6 + 0.3 * 2 / 3), 0.15 / std::sqrt(paths));
}

void develop(Slice<const Float3> film, F32 exposures, Slice<Vec<std::uint8_t>> pixels) {
  auto i = absolute_pos();
  if_ (i >= film.size()) return;
  const Float3 light = film[i] / exposures;
  pixels[i] = cast<std::uint8_t>(255.5 * sqrt(concat(light.x, light.y, light.z)));
}

}  // namespace

void run(const Queue& queue) {
  std::vector<HostSphere> spheres{{{0, -101, 0}, 100, {0.6F, 0.6F, 0.6F}, 0.05F}};
  add_flake(spheres, {0, 0, 0}, 0.8F, 3, static_cast<int>(size_for(queue, 5, 5, 2)));
  const Scene scene = upload_scene(queue, spheres);
  check_hierarchy(queue, scene);
  check_light(queue);

  const auto side = static_cast<unsigned>(size_for(queue, 1024, 384, 16));
  const std::size_t wanted = size_for(queue, 256, 24, 2);
  const Buffer<Point> film = queue.zeros<Point>(std::size_t{side} * side);
  std::uint64_t exposures = 0;
  const auto work = [&] {
    launch<expose>(queue, {{side / 16, side / 4}, {16, 4}}, scene, ops::Seed{exposures++}, side, film);
  };

  while (exposures < wanted) work();
  const Buffer<std::uint8_t> pixels = queue.empty<std::uint8_t>(3 * film.size());
  launch<develop>(queue, cover(film.size()), film, static_cast<float>(exposures), vectorized(pixels, 3));
  queue.wait();
  report(queue, "paths among " + std::to_string(spheres.size()) + " spheres", 1e-9 * static_cast<double>(film.size()),
         "G paths/s", work);
  save_png("path_tracer.png", queue.read(pixels), side, side);
}

}  // namespace cubist::examples
