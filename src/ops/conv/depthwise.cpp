// One filter for each channel. A unit takes a vector of channels, for a strip of neighbouring results along the last
// axis, and loads each element under the strip once for all the windows that hold it.
#include "ops/conv/geometry.hpp"

namespace cubist::ops::product {
namespace {

/// Taps of the last axis are comptime up to this many. More are taken one at a time, as those of other axes are.
constexpr std::int64_t most_taps = 11;

struct Strip {
  DType type;
  unsigned width;
  unsigned results;
  unsigned taps;
  unsigned stride;  ///< In steps.
};

struct Extents {
  Index row_length;
  Index steps;  ///< Of the image's depth.
  Divisor vectors, strips;
  Index count;     ///< Of strips, times vectors.
  Index per_unit;  ///< How many of those, in turn.
  U64 step_stride, step_pace;

  template <class Visit>
  void for_each_field(Visit visit) const {
    visit(std::tie(row_length, steps, vectors, strips, count, per_unit, step_stride, step_pace));
  }
};

/// The image has a line for each strip, and its depth is the taps that are not comptime. The weights are [taps,
/// channels].
void depthwise(const Source& image, Slice<const AnyVec> weights, const Sink& out, const Extents& extents, Strip strip) {
  const auto no_bounds_checks = unchecked();
  const Index first = (cube_pos() * cube_dim() + unit_pos()) * extents.per_unit;
  for (const Index number : range(first, min(first + extents.per_unit, extents.count)).never_unroll()) {
    Index line = number;
    const Index vector = extents.vectors.take_from(line), channel = vector * strip.width;
    const Place corner = image.matrix(channel) + image.line(line);
    std::vector<AnyVec> sums = zero_vectors(strip.results, strip.type, strip.width);
    for (const Index step : range(extents.steps).never_unroll()) {
      std::vector<AnyVec> taps;
      taps.reserve(strip.taps);
      for (unsigned tap = 0; tap < strip.taps; ++tap) {
        taps.push_back(weights[(step * strip.taps + tap) * extents.vectors.value() + vector]);
      }
      Place place = corner + image.depth(step);
      for (unsigned x = 0; x < (strip.results - 1) * strip.stride + strip.taps; ++x) {
        const AnyVec values = cast(image.load(place, strip.width), strip.type);
        for (unsigned i = 0; i < strip.results && i * strip.stride <= x; ++i) {
          if (x - i * strip.stride < strip.taps) sums[i] = multiply_add(values, taps[x - i * strip.stride], sums[i]);
        }
        place.offset += cast<Index>(extents.step_stride);
        place.coordinates.back() += cast<Index>(extents.step_pace);
      }
    }
    const Index x = extents.strips.take_from(line) * strip.results;
    for_each_group(sums, 1, [&](const U32& i, std::span<const AnyVec> sum) {
      if_ (x + i < extents.row_length) out.write(out.row(0, line * extents.row_length + x + i), 0, channel, sum[0]);
    });
  }
}

}  // namespace

void convolve_depthwise(const Queue& queue, const AnyTensor& input, const AnyTensor& weights, const Slides& slides,
                        const Result& result) {
  const DeviceProperties& device = queue.device().properties();
  const bool on_gpu = is_gpu_shaped(queue.device());
  const Slide& last = slides[slides.size() - 1];
  const std::int64_t channels = input.shape()[1];
  const DType type = sum_type("conv", input.type(), weights.type());
  const bool shares = last.dilation == 1 && last.taps <= most_taps && last.stride <= 2;
  const unsigned results = 8;

  // The strips are the windows of a convolution with a longer stride, and with no comptime taps.
  Slides outer;
  for (std::size_t axis = 0; axis + 1 < slides.size(); ++axis) outer.push_back(slides[axis]);
  Factor image = windows_of(input, outer, true);
  const int window = static_cast<int>(outer.size());
  const std::int64_t stride = input.strides()[input.rank() - 1], strips = ceil_div(last.results(), results);
  image.offset -= last.padding * stride;
  image.windows[image.window_count++] = {-last.padding, last.size};
  image.lines.push({strips, results * last.stride * stride, window, results * last.stride});
  if (!shares) image.depth.push({last.taps, last.dilation * stride, window, last.dilation});
  image.batch.push({channels, 1});

  std::uint64_t bits = channels | (on_gpu ? 4 : device.load_bytes / element_bytes(type));
  for (std::size_t axis = 0; on_gpu && axis < input.rank(); ++axis)
    bits |= axis == 1 ? input.offset() : input.strides()[axis];
  const Strip strip{type, 1U << std::countr_zero(bits), results, shares ? static_cast<unsigned>(last.taps) : 1,
                    shares ? static_cast<unsigned>(last.stride) : 1};

  Dims order;
  for (std::size_t axis = 1; axis <= weights.rank(); ++axis)
    order.push_back(static_cast<std::int64_t>(axis % weights.rank()));
  const AnyTensor turned = weights.permuted(order), taps = empty(queue, type, turned.shape());
  evaluate(queue, turned, taps);

  const std::int64_t pace = shares ? 1 : last.stride, count = image.lines.count() * (channels / strip.width);
  const std::int64_t units = on_gpu ? 128 : 1, per_unit = on_gpu ? 1 : 64;
  const Extents extents{last.results(),
                        image.depth.count(),
                        Divisor(channels / strip.width),
                        Divisor(strips),
                        count,
                        per_unit,
                        static_cast<std::uint64_t>(pace * stride),
                        static_cast<std::uint64_t>(pace)};
  launch<depthwise>(queue, grid_of(queue.device(), ceil_div(count, units * per_unit), units),
                    Source(image, 1, on_gpu ? Fit::Aligned : Fit::Loose), vectorized(taps.buffer(), strip.width),
                    Sink(result, strip.width, on_gpu), extents, strip);
}

}  // namespace cubist::ops::product
