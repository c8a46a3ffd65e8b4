// A ball of grains strikes a bed of sand. Each step sorts the grains by the cell of a grid that they are in, so that a
// grain finds all that may touch it in three short runs. Lengths are in grain diameters, and times in steps.
#include <cmath>

#include <cubist/ops.hpp>

#include "example.hpp"

namespace cubist::examples {
namespace {

constexpr float stiffness = 0.25F;
constexpr float damping = 0.15F;
constexpr float impact_speed = 0.3F;

template <class Pair, class Number>
struct GrainOf {
  Pair position, velocity;
  Number shade;
};
using Grain = GrainOf<Float2, F32>;
using HostGrain = GrainOf<std::array<float, 2>, float>;

/// Grains in the order of their cells, which are one diameter wide.
struct Sorted {
  Slice<const Grain> grains;
  Slice<const int> starts;  ///< Of each cell's grains, and then their count.
  I32 side;
};

I32 cell_along(F32 coordinate, I32 side) { return clamp(cast<int>(coordinate), 0, side - 1); }

template <class Visit>
void each_grain_near(const Sorted& grid, Float2 point, Visit visit) {
  const I32 x = cell_along(point.x, grid.side), y = cell_along(point.y, grid.side);
  for (auto row : range(max(y - 1, 0), min(y + 2, grid.side))) {
    const I32 first = grid.starts[row * grid.side + max(x - 1, 0)];
    for (auto i : range(first, grid.starts[row * grid.side + min(x + 2, grid.side)])) visit(grid.grains[i]);
  }
}

void find_cells(Slice<const Grain> grains, I32 side, Slice<int> cells) {
  auto i = absolute_pos();
  if_ (i >= grains.size()) return;
  cells[i] = cell_along(grains[i].position.y, side) * side + cell_along(grains[i].position.x, side);
}

void reorder(Slice<const Grain> grains, Slice<const int> order, Slice<Grain> sorted) {
  auto i = absolute_pos();
  if_ (i < sorted.size()) sorted[i] = grains[order[i]];
}

/// Grains that overlap push each other apart, and so do the walls.
void advance(Sorted grid, F32 gravity, Slice<Grain> next) {
  auto i = absolute_pos();
  if_ (i >= next.size()) return;
  Grain me = grid.grains[i];
  const F32 far = cast<float>(grid.side) - 0.5;
  Float2 force = stiffness * (min(max(me.position, {0.5, 0.5}), {far, far}) - me.position) - Float2{0, gravity};
  each_grain_near(grid, me.position, [&](const Grain& other) {
    const Float2 apart = me.position - other.position;
    const F32 distance = magnitude(apart);
    if_ (distance > 0 && distance < 1) {
      const Float2 push = apart * (stiffness / distance);
      force += (push + damping * (other.velocity - me.velocity)) * (1 - distance);
    }
  });
  me.velocity += force;
  me.position += me.velocity;
  next[i] = me;
}

/// Each pixel takes the colour of the nearest grain, which glows with its speed.
void draw(Sorted grid, U32 width, Slice<Vec<std::uint8_t>> pixels) {
  auto i = cast<unsigned>(absolute_pos());
  if_ (i >= width * width) return;
  const F32 scale = cast<float>(grid.side) / cast<float>(width);
  const Float2 point = Float2{cast<float>(i % width) + 0.5, cast<float>(width - i / width) - 0.5} * scale;
  Vec<float> colour = concat(F32(12), 14, 24);
  F32 nearest = 0.62;
  each_grain_near(grid, point, [&](const Grain& grain) {
    const F32 distance = magnitude(grain.position - point);
    if_ (distance < nearest) {
      nearest = distance;
      const Vec<float> sand = concat(40 + 190 * grain.shade, 140 + 40 * grain.shade, 230 - 120 * grain.shade);
      colour = sand * (1 - distance) + magnitude(grain.velocity) / impact_speed * concat(F32(400), 120, 0);
    }
  });
  pixels[i] = cast<std::uint8_t>(colour);
}

/// Hexagonal rows, in stripes, and a ball above them.
std::vector<HostGrain> scene(int side) {
  std::vector<HostGrain> grains;
  const auto size = static_cast<float>(side);
  const std::vector<float> jitter = random_floats(std::size_t{2} * side * side, -0.03F, 0.03F);
  for (int row = 0; row < side; ++row) {
    for (int column = 0; column < side - 1; ++column) {
      const float x = static_cast<float>(column) + (row % 2 == 0 ? 0.5F : 1) + jitter[grains.size()];
      const float y = 0.5F + 0.88F * static_cast<float>(row);
      if (y < 0.4F * size) grains.push_back({{x, y}, {0, 0}, row * 24 / side % 2 == 0 ? 1 : 0.7F});
      if (std::hypot(x / size - 0.4F, y / size - 0.52F) < 0.1F) {
        grains.push_back({{x, y}, {0.4F * impact_speed, -impact_speed}, 0});
      }
    }
  }
  return grains;
}

/// One grain's next velocity along an axis, from every other grain and with no grid.
double velocity_on_host(const HostGrain& me, const std::vector<HostGrain>& grains, int side, double gravity, int axis) {
  const double at = me.position[axis];
  double velocity = me.velocity[axis] + stiffness * (std::clamp(at, 0.5, side - 0.5) - at) - (axis == 1 ? gravity : 0);
  for (const HostGrain& other : grains) {
    const float x = me.position[0] - other.position[0], y = me.position[1] - other.position[1];
    const double distance = std::hypot(double{x}, double{y});
    if (distance == 0 || distance >= 1) continue;
    velocity += (1 - distance) *
                (stiffness * (axis == 0 ? x : y) / distance + damping * (other.velocity[axis] - me.velocity[axis]));
  }
  return velocity;
}

}  // namespace

void run(const Queue& queue) {
  const auto side = static_cast<int>(size_for(queue, 512, 96, 12));
  const float gravity = 0.004F / static_cast<float>(side);
  const Buffer<HostGrain> grains = queue.upload(scene(side));
  const std::size_t count = grains.size();
  const Buffer<HostGrain> sorted = queue.empty<HostGrain>(count);
  const Tensor<int> cells = ops::empty<int>(queue, {count});
  const Tensor<int> order = ops::empty<int>(queue, {count});
  const Tensor<int> starts = ops::empty<int>(queue, {side * side + 1});
  const Sorted grid{sorted, starts.buffer(), side};
  const auto step = [&] {
    launch<find_cells>(queue, cover(count), grains, side, cells.buffer());
    ops::argsort(queue, cells, 0, order);
    ops::bincount(queue, cells, starts);
    ops::cumsum(queue, starts, ops::exclusive(0), starts);
    launch<reorder>(queue, cover(count), grains, order.buffer(), sorted);
    launch<advance>(queue, cover(count), grid, gravity, grains);
  };

  for (int i = 0; i < 2 * side; ++i) step();
  const std::vector<HostGrain> before = queue.read(sorted), after = queue.read(grains);
  expect_near(ops::read(queue, starts).back(), static_cast<double>(count), 0);
  for (std::size_t i = 0; i < count; i += count / 200 + 1) {
    for (const int axis : {0, 1}) {
      expect_near(after[i].velocity[axis], velocity_on_host(before[i], before, side, gravity, axis), 1e-5);
    }
  }

  const auto width = static_cast<unsigned>(size_for(queue, 2048, 768, 48));
  const Buffer<std::uint8_t> pixels = queue.empty<std::uint8_t>(std::size_t{3} * width * width);
  launch<draw>(queue, cover(std::size_t{width} * width), grid, width, vectorized(pixels, 3));
  report(queue, "a step of " + std::to_string(count) + " grains", 1e-9 * static_cast<double>(count), "G grains/s",
         step);
  save_png("particles.png", queue.read(pixels), width, width);
}

}  // namespace cubist::examples
