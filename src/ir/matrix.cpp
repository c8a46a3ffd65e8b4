#include "ir/matrix.hpp"

#include <fmt/core.h>

namespace cubist::ir {
namespace {

constexpr std::size_t leading_attributes = 3;
constexpr std::size_t axis_attributes = 4;

bool is_within(std::int64_t value, std::int64_t least, std::int64_t most) { return value >= least && value <= most; }

std::string im2col_fault(const TensorMapLayout& layout) {
  const std::size_t rank = layout.axes.size();
  if (rank < 3) return fmt::format("an im2col map has 3 to 5 axes, not {}", rank);
  if (!is_within(layout.pixels, 1, 1024)) return fmt::format("im2col copies 1 to 1024 pixels, not {}", layout.pixels);
  // The spatial axes share 16 bits.
  const std::int64_t limit = std::int64_t{1} << (16 / (rank - 2) - 1);
  for (const auto& axis : layout.axes) {
    if (is_within(axis.lower, -limit, limit - 1) && is_within(axis.upper, -limit, limit - 1)) continue;
    return fmt::format("the corners of an im2col map of {} axes are from {} to {}, not {} and {}", rank, -limit,
                       limit - 1, axis.lower, axis.upper);
  }
  return {};
}

}  // namespace

std::optional<TensorMapLayout> TensorMapLayout::read(std::span<const std::int64_t> attributes) {
  if (attributes.size() % axis_attributes != leading_attributes) return {};
  TensorMapLayout layout{attributes[0], attributes[1] != 0, attributes[2]};
  for (auto rest = attributes.subspan(leading_attributes); !rest.empty(); rest = rest.subspan(axis_attributes)) {
    layout.axes.push_back({rest[0], rest[1], rest[2], rest[3]});
  }
  return layout;
}

std::vector<std::int64_t> TensorMapLayout::attributes() const {
  std::vector<std::int64_t> all{swizzle, nan_fill ? 1 : 0, pixels};
  for (const AxisLayout& axis : axes) all.insert(all.end(), {axis.box, axis.step, axis.lower, axis.upper});
  return all;
}

std::int64_t TensorMapLayout::box_elements() const {
  if (pixels != 0) return pixels * axes.back().box;
  std::int64_t count = 1;
  for (const AxisLayout& axis : axes) count *= axis.box;
  return count;
}

std::string TensorMapLayout::fault(DType type) const {
  const auto size = static_cast<std::int64_t>(Type(type).size());
  if (axes.empty() || axes.size() > max_tensor_rank) {
    return fmt::format("a tensor map has 1 to {} axes, not {}", max_tensor_rank, axes.size());
  }
  if (size > 8) return fmt::format("a tensor map's elements have at most 8 bytes, and {} has {}", name(type), size);
  for (const AxisLayout& axis : axes) {
    if (!is_within(axis.step, 1, 8)) return fmt::format("a tensor map's steps are from 1 to 8, not {}", axis.step);
    if (is_within(axis.box, 1, 256 / axis.step)) continue;
    return fmt::format("a box spans 1 to 256 elements of an axis, not {} at steps of {}", axis.box, axis.step);
  }
  if (axes.back().step != 1) return fmt::format("a tensor map's last step is 1, not {}", axes.back().step);
  const std::int64_t row = axes.back().box * size;
  if (row % 16 != 0) return fmt::format("a box's rows have a multiple of 16 bytes, not {}", row);
  if (swizzle != 0 && (swizzle != row || (swizzle != 32 && swizzle != 64 && swizzle != 128))) {
    return fmt::format("a swizzled box has rows of 32, 64 or 128 bytes, not {}", row);
  }
  if (nan_fill && !Type(type).is_float()) return fmt::format("a tensor map of {} cannot fill with NaN", name(type));
  return pixels == 0 ? std::string() : im2col_fault(*this);
}

Dim3 cluster_shape(const Module& module) {
  for (const Op& op : module.kernel().body()) {
    if (op.code == Opcode::Cluster) return {op.attributes[0], op.attributes[1], op.attributes[2]};
  }
  return {};
}

}  // namespace cubist::ir
