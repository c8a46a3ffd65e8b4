#include "ops/pool/problem.hpp"

#include <cmath>
#include <numeric>

namespace cubist::ops::pooling {
namespace {

std::int64_t alignment(const AllWindows& axes, std::int64_t Windows::* step, std::int64_t offset) {
  if (axes[axes.size() - 1].*step != 1) return 1;
  for (std::size_t axis = 0; axis + 1 < axes.size(); ++axis) offset = std::gcd(offset, axes[axis].*step);
  return offset;
}

}  // namespace

Problem::Problem(Kind how, const AnyTensor& from, const AnyTensor& to, const AllWindows& each)
    : kind(how), input(from), output(to) {
  AllWindows sorted;
  // An axis along which the input repeats goes outside the others.
  const auto place = [](const Windows& axis) { return static_cast<std::uint64_t>(std::abs(axis.in_step)) - 1; };
  for (std::size_t i = 0; i < each.size(); ++i) {
    if (each[i].is_plain() && each[i].in == 1) continue;
    Windows& axis = sorted.emplace_back(each[i]);
    axis.in_step = axis.in == 1 ? 0 : from.strides()[i];
    axis.out_step = axis.out == 1 ? 0 : to.strides()[i];
    std::rotate(std::ranges::upper_bound(sorted.begin(), &axis, place(axis), std::greater(), place), &axis,
                sorted.end());
  }
  for (const Windows& axis : sorted) {
    Windows* outer = axes.empty() ? nullptr : axes.end() - 1;
    const bool follows = outer && outer->is_plain() && axis.is_plain() && outer->in_step == axis.in * axis.in_step &&
                         outer->out_step == axis.out * axis.out_step;
    if (!follows) {
      axes.push_back(axis);
      continue;
    }
    const std::int64_t extent = outer->in * axis.in;
    *outer = {.in = extent, .out = extent, .in_step = axis.in_step, .out_step = axis.out_step};
  }
  if (axes.empty()) axes.emplace_back();
}

std::int64_t Problem::taps() const {
  std::int64_t count = 1;
  // The limit keeps windows that are mostly padding from overflowing.
  for (const Windows& axis : axes) count = std::min(count * std::min<std::int64_t>(axis.window, 1 << 30), 1L << 30);
  return count;
}

std::int64_t Problem::input_alignment() const { return alignment(axes, &Windows::in_step, input.offset()); }
std::int64_t Problem::output_alignment() const { return alignment(axes, &Windows::out_step, output.offset()); }

unsigned Problem::channel_width(const Device& device) const {
  if (!last().is_plain()) return 1;
  const std::int64_t fits = std::gcd(last().in, std::gcd(input_alignment(), output_alignment()));
  const std::int64_t bytes = device.properties().load_bytes;
  if (is_gpu_shaped(device)) return std::gcd(fits, 16 / element_bytes(input.type()));
  const std::int64_t width = std::gcd(fits, 2 * bytes / std::max<std::int64_t>(element_bytes(input.type()), 4));
  return last().in < 8 && fits == last().in ? fits : width >= 8 ? width : 1;
}

Combiner::Combiner(Kind kind, DType input)
    : kind_(kind), type_(input == DType::Bool ? DType::U8 : computed_type(input)) {
  if (kind == Kind::Max && device_properties().features.arithmetic.contains(input)) type_ = input;
}

Any Combiner::identity() const {
  if (kind_ != Kind::Max || is_unsigned(type_)) return cast(0, type_);
  return cast(-INFINITY, type_);  // To an integer, it saturates.
}

AnyVec Combiner::operator()(const AnyVec& a, const AnyVec& b) const {
  return kind_ != Kind::Max ? a + b : is_float(type_) ? max_nan(a, b) : max(a, b);
}

}  // namespace cubist::ops::pooling
