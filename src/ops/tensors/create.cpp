#include <cubist/ops/tensors.hpp>

#include "ops/plan.hpp"
#include "support/fail.hpp"

namespace cubist::ops {

AnyTensor empty(const Queue& queue, DType type, const Dims& shape) {
  // A shape that is not valid gets no memory, and the tensor refuses it.
  std::int64_t count = 1;
  for (const std::int64_t extent : shape) {
    if (extent < 0 || __builtin_mul_overflow(count, extent, &count)) count = 0;
  }
  return {scratch(queue, type, static_cast<std::size_t>(count)), shape};
}

AnyTensor empty_like(const Queue& queue, const Expression& input) {
  const Dims& shape = input.shape();
  AnyTensor dense = empty(queue, input.type(), shape);
  if (shape.size() < 2 || dense.size() == 0) return dense;
  Plan plan(shape);
  plan.read(input);
  if (plan.operands().empty()) return dense;
  const Plan::Operand& leader = plan.operands()[plan.heaviest()];
  InlineVector<std::size_t, Dims::max_rank> axes;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    if (!leader.buffer || leader.strides[axis] == 0) return dense;
    axes.push_back(axis);
  }
  std::ranges::sort(axes, {}, [&](std::size_t axis) { return std::pair(std::abs(leader.strides[axis]), ~axis); });
  Dims strides = dense.strides();
  for (std::int64_t stride = 1; const std::size_t axis : axes)
    strides[axis] = std::exchange(stride, stride * shape[axis]);
  return {dense.buffer(), shape, strides};
}

AnyTensor zeros(const Queue& queue, DType type, const Dims& shape) {
  AnyTensor tensor = empty(queue, type, shape);
  queue.fill(tensor.buffer().bytes(), std::byte{});
  return tensor;
}

void fill(const Queue& queue, const Term& value, const AnyTensor& out) {
  evaluate(queue, value.expression(out.type()), out);
}

AnyTensor full(const Queue& queue, DType type, const Dims& shape, const Term& value) {
  AnyTensor tensor = empty(queue, type, shape);
  fill(queue, value, tensor);
  return tensor;
}

Expression coordinate(DType type, const Dims& shape, std::int64_t axis) {
  const std::size_t along = checked_axis("coordinate", axis, shape);
  Dims strides;
  for (std::size_t each = 0; each < shape.size(); ++each) strides.push_back(each == along ? 1 : 0);
  return converted(Expression::position(shape, strides), type);
}

AnyTensor arange(const Queue& queue, DType type, std::int64_t count, const Term& first, const Term& step) {
  // Integers wrap, so an unsigned type may count down.
  const DType working = is_unsigned(type) ? (type == DType::U64 ? DType::I64 : DType::I32) : accumulator_type(type);
  const Expression steps =
      elementwise(Elementwise::multiply, std::array<Term, 2>{coordinate(working, {count}, 0), step});
  AnyTensor tensor = empty(queue, type, {count});
  const Expression start = first.expression(computed_type(type));
  evaluate(queue, start + (is_unsigned(type) ? converted(steps, type) : steps), tensor);
  return tensor;
}

void identity(const Queue& queue, const AnyTensor& out) {
  if (out.rank() < 2) fail("identity: a tensor of shape {} has no diagonal", out.shape().text());
  const std::int64_t rows = out.shape()[out.rank() - 2], columns = out.shape()[out.rank() - 1];
  evaluate(queue, Expression::position({rows, 1}) == Expression::position({columns}), out);
}

AnyTensor identity(const Queue& queue, DType type, std::int64_t size) {
  AnyTensor tensor = empty(queue, type, {size, size});
  identity(queue, tensor);
  return tensor;
}

AnyTensor contiguous(const Queue& queue, const Expression& input) {
  const std::optional<AnyTensor> tensor = input.tensor();
  return tensor && tensor->is_contiguous() ? *tensor : evaluate(queue, input);
}

}  // namespace cubist::ops
