#include "mandelbrot.hpp"

#include <cmath>
#include <numeric>

#include "example.hpp"

namespace cubist::examples {
namespace {

constexpr unsigned limit = 500;

/// Black inside the set, and bands of colour around it.
void colour(Slice<const unsigned> steps, Slice<Vec<std::uint8_t>> pixels) {
  auto i = absolute_pos();
  if_ (i >= steps.size()) return;
  auto phase = log(cast<float>(steps[i] + 1)) * 1.4;
  auto shade = 127.5 - 127.5 * cos(concat(phase - 1, phase - 0.5, phase + 0.3));
  pixels[i] = cast<std::uint8_t>(select(steps[i] < limit, shade, 0));
}

/// The kernel's own arithmetic, with its fused multiply-adds spelt out: the counts must be equal, not just near.
unsigned steps_on_host(unsigned column, unsigned row, unsigned side) {
  const float scale = 3 / static_cast<float>(side);
  const float c_re = std::fma(static_cast<float>(column), scale, -2.0F);
  const float c_im = std::fma(static_cast<float>(row), scale, -1.5F);
  float re = 0;
  float im = 0;
  for (unsigned n = 0; n < limit; ++n) {
    const float next_re = std::fma(re, re, -(im * im)) + c_re;
    im = std::fma(2 * re, im, c_im);
    re = next_re;
    if (std::fma(re, re, im * im) > 4) return n;
  }
  return limit;
}

}  // namespace

void run(const Queue& queue) {
  const auto side = static_cast<unsigned>(size_for(queue, 2048, 1024, 48));
  const Buffer<unsigned> steps = queue.empty<unsigned>(std::size_t{side} * side);
  const auto work = [&] { launch<mandelbrot>(queue, cover(steps.size()), steps, side, limit); };

  work();
  const std::vector<unsigned> counts = queue.read(steps);
  for (unsigned i = 0; i < counts.size(); i += 13) expect_near(counts[i], steps_on_host(i % side, i / side, side), 0);
  report(queue, "Mandelbrot of " + std::to_string(side) + " x " + std::to_string(side),
         1e-9 * std::accumulate(counts.begin(), counts.end(), 0.0), "G steps/s", work);

  const Buffer<std::uint8_t> pixels = queue.empty<std::uint8_t>(3 * steps.size());
  launch<colour>(queue, cover(steps.size()), steps, vectorized(pixels, 3));
  save_png("mandelbrot.png", queue.read(pixels), side, side);
}

}  // namespace cubist::examples
