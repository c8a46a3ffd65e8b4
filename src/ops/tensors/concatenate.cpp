#include <cubist/ops/indexing.hpp>

#include "ops/common.hpp"
#include "ops/reader.hpp"

namespace cubist::ops {
namespace {

Dims joined_shape(std::span<const Expression> parts, std::int64_t axis) {
  if (parts.empty()) fail("concatenate: there are no tensors to join");
  const std::size_t along = checked_axis("concatenate", axis, parts[0].shape());
  Dims shape = parts[0].shape();
  for (const Expression& part : parts.subspan(1)) {
    Dims others = part.shape();
    if (others.size() == shape.size()) others[along] = shape[along];
    if (others != shape || __builtin_add_overflow(shape[along], part.shape()[along], &shape[along])) {
      fail("concatenate: the shapes {} and {} cannot be joined along axis {}", parts[0].shape().text(),
           part.shape().text(), along);
    }
  }
  return shape;
}

/// The same elements as unsigned integers.
AnyTensor as_bits(const AnyTensor& x) {
  const auto type = static_cast<DType>(static_cast<int>(DType::U8) + std::countr_zero(element_bytes(x.type())));
  return {AnyBuffer(x.buffer().bytes(), type), x.shape(), x.strides(), x.offset()};
}

/// Whether a GPU does better with one kernel for several parts than with one for each: where each has little to do, or
/// would write only pieces of the memory's sectors.
bool shares_kernels(const Device& device, std::span<const Expression> parts, std::size_t along, const AnyTensor& out) {
  const auto is_plain = [&](const Expression& part) {
    return part.kind() == Expression::Kind::Tensor && part.type() == out.type();
  };
  const std::size_t bytes = element_bytes(out.type());
  if (!is_gpu_shaped(device) || bytes > (device.properties().features.int64 ? 8 : 4)) return false;
  const std::size_t run = std::abs(out.strides()[along]) * out.shape()[along] * bytes / parts.size();
  const bool is_small = out.size() / parts.size() < 1 << 19;
  return (is_small || run < 64) && parts.size() > 1 && std::ranges::all_of(parts, is_plain);
}

/// One kernel gathers from every part, of which all but one give zeros.
void write_together(const Queue& queue, std::span<const Expression> parts, std::size_t along, const AnyTensor& out) {
  Dims shape, strides;
  for (std::size_t axis = 0; axis < out.rank(); ++axis) {
    shape.push_back(axis == along ? out.shape()[axis] : 1);
    strides.push_back(axis == along ? 1 : 0);
  }
  const Expression places = Expression::position(shape, strides);
  const auto axis = static_cast<std::int64_t>(along);
  Expression joined = gather(as_bits(*parts[0].tensor()), axis, places);
  for (std::int64_t first = parts[0].shape()[along]; const Expression& part : parts.subspan(1)) {
    joined = joined | gather(as_bits(*part.tensor()), axis, places - first);
    first += part.shape()[along];
  }
  evaluate(queue, joined, as_bits(out));
}

void write_parts(const Queue& queue, std::span<const Expression> parts, std::int64_t axis, const AnyTensor& out) {
  if (out.size() == 0) return;
  const std::size_t along = checked_axis("concatenate", axis, out.shape());
  const std::size_t at_once = shares_kernels(queue.device(), parts, along, out) ? max_tables : 1;
  for (std::int64_t first = 0; !parts.empty();) {
    const std::span some = parts.first(std::min(at_once, parts.size()));
    std::int64_t count = 0;
    for (const Expression& part : some) count += part.shape()[along];
    const AnyTensor piece = out.sliced(along, first, count);
    some.size() == 1 ? evaluate(queue, some[0], piece) : write_together(queue, some, along, piece);
    first += count;
    parts = parts.subspan(some.size());
  }
}

}  // namespace

void concatenate(const Queue& queue, std::span<const Expression> parts, std::int64_t axis, const AnyTensor& out) {
  check_output("concatenate", out, joined_shape(parts, axis));
  if (std::ranges::any_of(parts, [&](const Expression& part) { return overlaps(part, out); })) {
    return evaluate(queue, concatenate(queue, parts, axis), out);
  }
  write_parts(queue, parts, axis, out);
}

AnyTensor concatenate(const Queue& queue, std::span<const Expression> parts, std::int64_t axis) {
  const Dims shape = joined_shape(parts, axis);
  DType type = parts[0].type();
  for (const Expression& part : parts) type = common_type(type, part.type());
  AnyTensor out = empty(queue, type, shape);
  write_parts(queue, parts, axis, out);
  return out;
}

}  // namespace cubist::ops
