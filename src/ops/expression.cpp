#include <cubist/ops/expression.hpp>

#include <limits>

#include "ops/common.hpp"
#include "ops/reader.hpp"

namespace cubist::ops {
namespace {

/// A tensor of one byte, repeated to the shape. Making it checks the shape as for any tensor, and touches no memory.
Tensor<std::byte> outline(const Dims& shape) {
  return Tensor<std::byte>(Buffer<std::byte>({.bytes = 1}), {}).broadcast(shape);
}

}  // namespace

Expression Expression::scalar(const Any& value) {
  Expression result(Kind::Scalar, value.type(), {});
  result.scalar_.emplace(value);
  return result;
}

Expression Expression::position(const Dims& shape) {
  Dims strides = outline(shape).strides();
  std::int64_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0; stride *= shape[axis]) strides[axis] = stride;
  return position(shape, strides);
}

Expression Expression::position(const Dims& shape, const Dims& strides, std::int64_t offset) {
  const Buffer<std::byte> endless({.bytes = std::numeric_limits<std::int64_t>::max()});
  const Tensor<std::byte> checked(endless, shape, strides, offset);
  std::int64_t highest = offset;
  for (std::size_t axis = 0; checked.size() > 0 && axis < shape.size(); ++axis) {
    highest += (shape[axis] - 1) * std::max<std::int64_t>(strides[axis], 0);
  }
  Expression result(Kind::Position, highest >> 32 == 0 ? DType::U32 : DType::U64, shape);
  result.strides_ = strides;
  result.offset_ = offset;
  result.parameter_ = static_cast<std::uint64_t>(highest);
  return result;
}

Expression Expression::placeholder(DType type, const Dims& shape) {
  Expression result(Kind::Position, type, shape);
  result.strides_ = outline(shape).strides();
  return result;
}

Expression Expression::table(AnyBuffer buffer) {
  Expression result(Kind::Table, buffer.type(), {});
  result.buffer_ = std::move(buffer);
  return result;
}

Expression Expression::apply(Function function, DType type, std::span<const Expression> operands,
                             std::uint64_t parameter) {
  Expression result(Kind::Apply, type, {});
  bool has_grown = false;
  for (const Expression& operand : operands) {
    result.depth_ = std::max<std::uint16_t>(result.depth_, operand.depth_ + 1);
    if (operand.rank() == 0 || operand.shape_ == result.shape_) continue;
    has_grown |= result.rank() > 0;
    result.shape_ = broadcast_shapes(result.shape_, operand.shape_);
  }
  if (has_grown) outline(result.shape_);
  if (result.depth_ >= max_steps || operands.size() >= max_steps) refuse_large_expression(max_steps, "parts");

  const auto copies = std::make_shared<Expression[]>(operands.size());
  std::ranges::copy(operands, copies.get());
  result.operands_ = copies;
  result.operand_count_ = static_cast<std::uint16_t>(operands.size());
  result.function_ = function;
  result.parameter_ = parameter;
  return result;
}

std::size_t Expression::size() const { return static_cast<std::size_t>(element_count(shape_)); }

Expression Expression::broadcast(const Dims& shape) const {
  outline(shape_).broadcast(shape);
  Expression result = *this;
  result.shape_ = shape;
  if (kind_ != Kind::Tensor && kind_ != Kind::Position) return result;
  result.strides_ = shape;
  const std::size_t missing = shape.size() - rank();
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    result.strides_[axis] = axis < missing || shape_[axis - missing] == 1 ? 0 : strides_[axis - missing];
  }
  return result;
}

Expression Expression::by_components() && {
  is_by_components_ = true;
  return std::move(*this);
}

std::optional<AnyTensor> Expression::tensor() const {
  if (kind_ != Kind::Tensor) return std::nullopt;
  return AnyTensor(buffer_, shape_, strides_, offset_);
}

}  // namespace cubist::ops
