#include "ops/scan/stream.hpp"

#include <numeric>

#include "ops/scan/lanes.hpp"

namespace cubist::ops::scanning {
namespace {

constexpr std::int64_t gpu_step = 4096;
constexpr std::int64_t cpu_step = 16384;
constexpr unsigned loads_in_flight = 4;

}  // namespace

std::vector<AnyVec> load_if(const Reader& in, const Offsets& offsets, const Bool& condition) {
  std::vector<AnyVec> loaded;
  for (std::size_t leaf = 0; leaf < in.leaf_count(); ++leaf) {
    AnyVec values = cast(0, in.type_of(leaf));
    if_ (condition) values = in.load(leaf, offsets, in.width());
    loaded.push_back(values);
  }
  return loaded;
}

Spans::Spans(const Device& device, std::int64_t elements, unsigned per_processor, std::int64_t shortest)
    : units(is_gpu_shaped(device) ? 256 : 1) {
  const std::int64_t step = units == 1 ? cpu_step : gpu_step;
  const std::int64_t wanted = std::int64_t{units == 1 ? 4 : per_processor} * device.properties().processors;
  size = std::min(ceil_div(std::max(ceil_div(elements, wanted), shortest), step) * step, std::int64_t{1} << 30);
  count = ceil_div(elements, size);
}

unsigned stream_width(const Plan& plan, const Group& all, unsigned most) {
  const auto is_stepped = [&](const Plan::Operand& operand) { return std::abs(operand.strides[all.last_axis()]) > 1; };
  if (std::ranges::all_of(plan.operands(), is_stepped)) return 1;
  return all.rank() == 1 ? most : std::gcd(most, all.last_extent());
}

void each_vector(const Reader& in, const Axes& all, const Index& span,
                 const std::function<void(const AnyVec&)>& visit) {
  const unsigned width = in.width();
  const unsigned loads = cube_dim() == 1 ? 1 : loads_in_flight;
  const unsigned step = cube_dim() * width;
  const Index first = cube_pos() * span;
  const Index end = min(first + span, all.count());
  const Index whole = end / width * width;
  for (const Index tile : range(first, whole, loads * step)) {
    const auto position = [&](unsigned i) { return tile + unit_pos() * width + i * step; };
    const auto loaded =
        tabulate(loads, [&](unsigned i) { return load_if(in, all.offsets(position(i)), position(i) < whole); });
    for (unsigned i = 0; i < loads; ++i) {
      if_ (position(i) < whole) visit(cast(in.compute(loaded[i], width).back(), in.type()));
    }
  }
  if (width == 1) return;
  for (const Index position : range(whole + unit_pos(), end, cube_dim())) visit(in.read_one(all.offsets(position)));
}

}  // namespace cubist::ops::scanning
