#include "ops/tensors/indexed.hpp"

#include <limits>

#include "support/fail.hpp"

namespace cubist::ops {
namespace {

void check_integers(std::string_view op, DType type) {
  if (!is_integer(type)) fail("{}: indices are integers, not {}", op, name(type));
}

}  // namespace

Indexed Indexed::by_elements(std::string_view op, const AnyTensor& x, std::int64_t axis, const Expression& indices) {
  const std::size_t along = checked_axis(op, axis, x.shape());
  check_integers(op, indices.type());
  bool fits = indices.rank() == x.rank();
  for (std::size_t other = 0; fits && other < x.rank(); ++other) {
    fits = other == along || indices.shape()[other] == 1 || indices.shape()[other] == x.shape()[other];
  }
  if (!fits) {
    fail("{}: indices of shape {} do not match a tensor of shape {} outside axis {}", op, indices.shape().text(),
         x.shape().text(), along);
  }
  Indexed result{x, indices, x.shape(), x.strides(), 1U << along, x.shape()[along], x.strides()[along]};
  result.shape[along] = indices.shape()[along];
  result.strides[along] = 0;
  return result;
}

Indexed Indexed::by_slices(std::string_view op, const AnyTensor& x, std::int64_t axis, const AnyTensor& indices) {
  const std::size_t along = checked_axis(op, axis, x.shape());
  check_integers(op, indices.type());
  Dims shape, strides, index_shape = indices.shape(), index_strides = indices.strides();
  for (std::size_t own = 0; own < x.rank(); ++own) {
    for (std::size_t i = 0; i < (own == along ? indices.rank() : 1); ++i) {
      shape.push_back(own == along ? indices.shape()[i] : x.shape()[own]);
      strides.push_back(own == along ? 0 : x.strides()[own]);
    }
    if (own <= along) continue;
    index_shape.push_back(1);
    index_strides.push_back(0);
  }
  return {x,
          AnyTensor(indices.buffer(), index_shape, index_strides, indices.offset()),
          shape,
          strides,
          ((1U << indices.rank()) - 1) << along,
          x.shape()[along],
          x.strides()[along]};
}

Any Indexed::bound() const {
  const bool is_wide = element_bytes(indices.type()) == 8;
  const std::int64_t greatest = is_wide ? extent : is_unsigned(indices.type()) ? 0xffffffff : 0x7fffffff;
  return cast(std::min(extent - 1, greatest), is_wide ? DType::U64 : DType::U32);
}

Any Indexed::step() const { return cast(stride, tensor.buffer().size() >> 31 == 0 ? DType::I32 : DType::I64); }

Vec<bool> is_inside(const AnyVec& indices, const Any& bound) { return cast(indices, bound.type()) <= bound; }

}  // namespace cubist::ops
