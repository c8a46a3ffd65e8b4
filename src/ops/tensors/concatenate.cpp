#include "ops/common.hpp"
#include "support/fail.hpp"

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

void write_parts(const Queue& queue, std::span<const Expression> parts, std::int64_t axis, const AnyTensor& out) {
  const std::size_t along = checked_axis("concatenate", axis, out.shape());
  std::int64_t first = 0;
  for (const Expression& part : parts) {
    evaluate(queue, part, out.sliced(along, first, part.shape()[along]));
    first += part.shape()[along];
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
