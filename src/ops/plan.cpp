#include "ops/plan.hpp"

#include <cstdlib>
#include <limits>

namespace cubist::ops {
namespace {

constexpr std::uint8_t no_axis = Dims::max_rank;

void append(Group& group, std::int64_t extent, std::uint8_t axis, std::uint8_t members = 0) {
  group.axes[group.rank()] = axis;
  group.members[group.rank()] = members;
  group.extents.push_back(extent);
}

/// The group's axes for which `keeps` holds.
template <class Keeps>
Group filtered(const Group& group, Keeps keeps) {
  Group result;
  for (std::size_t axis = 0; axis < group.rank(); ++axis) {
    if (keeps(axis)) append(result, group.extents[axis], group.axes[axis], group.members[axis]);
  }
  if (result.rank() == 0) append(result, 1, no_axis);
  return result;
}

/// The greatest power of two up to `most` that divides `number`.
unsigned dividing(std::uint64_t number, unsigned most) { return 1U << std::countr_zero(number | most); }

bool is_same(const Plan::Operand& a, const Plan::Operand& b) {
  if (a.type != b.type || a.offset != b.offset || !a.buffer != !b.buffer) return false;
  const auto place = [](const AnyBuffer& buffer) {
    return std::tie(buffer.memory().address, buffer.memory().bytes, buffer.memory().device);
  };
  return (!a.buffer || place(*a.buffer) == place(*b.buffer)) && a.strides == b.strides;
}

}  // namespace

Group Group::part(std::size_t first, std::size_t end) const {
  return filtered(*this, [&](std::size_t axis) { return axis >= first && axis < end; });
}

Group Group::without(std::size_t axis) const {
  return filtered(*this, [&](std::size_t other) { return other != axis; });
}

Plan::Operand Plan::laid(const Dims& shape, const Dims& strides, std::int64_t offset, DType type) const {
  Operand operand{.type = type, .offset = offset};
  bool fits = shape.size() <= shape_.size();
  for (std::size_t axis = 0; fits && axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    const std::size_t own = axis + shape_.size() - shape.size();
    fits = shape[axis] == shape_[own];
    operand.strides[own] = strides[axis];
  }
  if (!fits) fail("a tensor of shape {} cannot be broadcast to {}", shape.text(), shape_.text());
  return operand;
}

std::size_t Plan::add(const Operand& operand) {
  if (operands_.is_full()) refuse_large_expression(max_operands, "tensors, with its outputs");
  operands_.push_back(operand);
  return operands_.size() - 1;
}

void Plan::add(const Step& step, const Expression* operands) {
  if (steps_.is_full()) refuse_large_expression(max_steps, "parts");
  steps_.push_back(step);
  applied_to_.push_back(operands);
}

void Plan::add(const Expression& part, const Source& source) {
  const auto step = [&](Step::Kind kind, std::size_t number) {
    return Step{kind, part.type_, static_cast<std::uint16_t>(number), part.function_,
                kind == Step::Kind::Apply ? part.parameter_ : 0};
  };
  switch (part.kind_) {
  case Expression::Kind::Tensor:
  case Expression::Kind::Position: {
    Operand leaf = laid(part.shape_, part.strides_, part.offset_, part.type_);
    if (part.kind_ == Expression::Kind::Tensor) leaf.buffer = &part.buffer_;
    leaf.greatest = part.parameter_;
    std::size_t number = source.first_operand;
    while (number < operands_.size() && !is_same(operands_[number], leaf)) ++number;
    if (number == operands_.size()) add(leaf);
    return add(step(Step::Kind::Leaf, number - source.first_operand));
  }
  case Expression::Kind::Scalar:
    if (scalars_.is_full()) refuse_large_expression(max_scalars, "scalars");
    scalars_.push_back(std::addressof(*part.scalar_));
    return add(step(Step::Kind::Scalar, scalars_.size() - 1 - source.first_scalar));
  case Expression::Kind::Table:
    if (tables_.is_full()) refuse_large_expression(max_tables, "tables");
    tables_.push_back(&part.buffer_);
    return add(step(Step::Kind::Table, tables_.size() - 1 - source.first_table));
  case Expression::Kind::Apply: {
    const Expression* const* first = applied_to_.begin() + source.first_step;
    const Expression* const* earlier = std::find(first, std::as_const(applied_to_).end(), part.operands_.get());
    if (earlier != applied_to_.end()) return add(step(Step::Kind::Repeat, earlier - first));
    prefers_lanes_ |= part.is_by_components_;
    for (const Expression& operand : part.operands()) add(operand, source);
    return add(step(Step::Kind::Apply, part.operand_count_), part.operands_.get());
  }
  }
}

Plan::Source Plan::read(std::span<const Expression> inputs) {
  Source source{operands_.size(), 0, steps_.size(), 0, scalars_.size(), tables_.size()};
  for (const Expression& input : inputs) {
    if (input.kind_ == Expression::Kind::Table) fail("a table has no elements of its own: only a function reads it");
    if (input.shape_ != shape_) laid(input.shape_, input.shape_, 0, input.type_);
    add(input, source);
  }
  source.end_operand = operands_.size();
  source.end_step = steps_.size();
  return source;
}

std::size_t Plan::write(const AnyTensor& out) {
  Operand operand = laid(out.shape(), out.strides(), out.offset(), out.type());
  operand.buffer = &out.buffer();
  operand.is_output = true;
  return add(operand);
}

std::int64_t Plan::bytes_of(std::size_t operand) const {
  if (!operands_[operand].buffer) return 0;
  auto bytes = static_cast<std::int64_t>(element_bytes(operands_[operand].type));
  for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
    if (operands_[operand].strides[axis] != 0) bytes *= shape_[axis];
  }
  return bytes;
}

std::size_t Plan::heaviest() const {
  std::size_t best = 0;
  for (std::size_t operand = 1; operand < operands_.size(); ++operand) {
    if (bytes_of(operand) > bytes_of(best)) best = operand;
  }
  return best;
}

void Plan::face_forward(AxisSet axes, std::size_t leader) {
  for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
    if ((axes >> axis & 1) == 0 || operands_[leader].strides[axis] >= 0) continue;
    for (Operand& operand : operands_) {
      operand.offset += (shape_[axis] - 1) * operand.strides[axis];
      operand.strides[axis] = -operand.strides[axis];
    }
  }
}

Group Plan::merged(std::span<const std::uint8_t> axes) const {
  Group group;
  for (const std::uint8_t axis : axes) {
    const auto follows = [&](const Operand& operand) {
      return operand.strides[group.last_axis()] == operand.strides[axis] * shape_[axis];
    };
    if (group.rank() == 0 || !std::ranges::all_of(operands_, follows)) append(group, 1, axis);
    group.extents[group.rank() - 1] *= shape_[axis];
    group.axes[group.rank() - 1] = axis;
    group.members[group.rank() - 1] |= 1U << axis;
  }
  if (group.rank() == 0) append(group, 1, no_axis);
  return group;
}

Group Plan::group(AxisSet axes, std::size_t leader) const {
  // The leader decides, or else the first operand that moves along both axes.
  const auto is_outside = [&](std::size_t a, std::size_t b) {
    for (std::size_t turn = 0; turn <= operands_.size() && !operands_.empty(); ++turn) {
      const Operand& operand = operands_[turn == 0 ? leader : turn - 1];
      const std::int64_t along_a = std::abs(operand.strides[a]), along_b = std::abs(operand.strides[b]);
      if (along_a != 0 && along_b != 0 && along_a != along_b) return along_a > along_b;
    }
    return false;
  };
  InlineVector<std::uint8_t, Dims::max_rank> order;
  for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
    if ((axes >> axis & 1) == 0 || shape_[axis] == 1) continue;
    order.push_back(static_cast<std::uint8_t>(axis));
    std::uint8_t* place = std::ranges::find_if(order, [&](std::uint8_t other) { return is_outside(axis, other); });
    if (place != order.end()) std::rotate(place, order.end() - 1, order.end());
  }
  return merged(order);
}

Group Plan::group_in_order(AxisSet axes) const {
  InlineVector<std::uint8_t, Dims::max_rank> order;
  for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
    if ((axes >> axis & 1) != 0 && shape_[axis] != 1) order.push_back(static_cast<std::uint8_t>(axis));
  }
  return merged(order);
}

std::optional<Group> Plan::joined(const Group& outer, const Group& inner, OperandSet operands) const {
  for (std::size_t operand = 0; operand < operands_.size(); ++operand) {
    if ((operands >> operand & 1) != 0 && stride(operand, outer) != stride(operand, inner) * inner.count()) return {};
  }
  Group both = inner;
  both.extents[0] *= outer.count();
  both.members[0] |= outer.members[0];
  return both;
}

unsigned Plan::best_width(const Device& device) const {
  std::size_t widest = 0;
  for (const Operand& operand : operands_) {
    if (operand.buffer) widest = std::max(widest, element_bytes(operand.type));
  }
  return std::max<unsigned>(device.properties().load_bytes / (widest == 0 ? sizeof(float) : widest), 1);
}

unsigned Plan::alignment(const Operand& operand, const Group& group, unsigned most) const {
  const AxisSet inside = group.members[group.rank() - 1];
  std::uint64_t bits = operand.offset + (operand.strides[group.last_axis()] < 0 ? 1 : 0);
  for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
    if ((inside >> axis & 1) == 0) bits |= operand.strides[axis];
  }
  return dividing(bits, most);
}

unsigned Plan::aligned_width(const Group& group, unsigned most, OperandSet operands) const {
  for (std::size_t number = 0; number < operands_.size(); ++number) {
    const Operand& operand = operands_[number];
    if (!operand.buffer || (operands >> number & 1) == 0) continue;
    // A launch takes all its buffers to be misaligned if one is.
    if (operand.buffer->memory().address % 16 != 0) return 1;
    if (std::abs(operand.strides[group.last_axis()]) == 1) most = alignment(operand, group, most);
  }
  return most;
}

unsigned Plan::whole_width(const Group& group, unsigned most, OperandSet operands) const {
  return aligned_width(group, dividing(group.last_extent(), most), operands);
}

Axes Plan::axes(const Group& group) const {
  Axes result;
  result.count_ = group.count();
  for (const std::int64_t extent : group.extents) result.extents_.emplace_back(extent);
  const std::span inner(group.extents.begin() + 1, group.extents.end());
  if (std::ranges::all_of(inner, [](std::int64_t extent) { return extent >> 32 == 0; })) {
    for (const std::int64_t extent : inner) result.divisors_.emplace_back(extent);
  }
  for (const Operand& operand : operands_) {
    bool is_constant = true, is_dense = true;
    std::int64_t dense_stride = 1;
    for (std::size_t axis = group.rank(); axis-- > 0; dense_stride *= group.extents[axis]) {
      is_constant &= operand.strides[group.axes[axis]] == 0;
      is_dense &= operand.strides[group.axes[axis]] == dense_stride;
    }
    using enum Axes::Pace;
    const std::int64_t last = operand.strides[group.last_axis()];
    const Axes::Pace along_last = last == 0 ? Zero : last == 1 ? One : last == -1 ? MinusOne : Other;
    const Axes::Pace pace = result.paces_.emplace_back(is_constant ? Constant : is_dense ? Dense : along_last);
    for (std::size_t axis = 0; axis < Axes::given_strides(pace, group.rank()); ++axis) {
      result.strides_.emplace_back(static_cast<std::uint64_t>(operand.strides[group.axes[axis]]));
    }
  }
  return result;
}

Placing Plan::placing(std::size_t operand, const Group& group, unsigned width, Starts starts) const {
  using enum Placing::Kind;
  const std::int64_t step = stride(operand, group);
  Placing::Kind kind = step == 0 || width == 1 ? Same : step == 1 ? Unaligned : step == -1 ? Backward : Strided;
  if (kind == Strided && step == 2) kind = Alternate;
  if (starts == Starts::WhereAligned && kind == Unaligned && operands_[operand].buffer) kind = Aligned;
  if (starts == Starts::AtMultiples && width > 1 && std::abs(step) == 1 &&
      alignment(operands_[operand], group, width) == width) {
    kind = step == 1 ? Aligned : Reversed;
  }
  return {operands_[operand].offset, static_cast<std::uint64_t>(step), static_cast<std::uint8_t>(operand), kind};
}

Reader Plan::reader(const Source& source, const Group& group, unsigned width, Starts starts) const {
  Reader result;
  result.width_ = width;
  for (std::size_t number = source.first_operand; number < source.end_operand; ++number) {
    const Operand& operand = operands_[number];
    Reader::Leaf& leaf = result.leaves_.emplace_back(placing(number, group, width, starts), operand.type);
    if (operand.buffer) {
      leaf.data.emplace(*operand.buffer);
    } else {
      leaf.greatest.emplace(operand.greatest);
    }
  }
  for (std::size_t number = source.first_step; number < source.end_step; ++number) {
    const Step& step = result.steps_.emplace_back(steps_[number]);
    if (step.kind == Step::Kind::Scalar) result.scalars_.push_back(*scalars_[source.first_scalar + step.number]);
    if (step.kind == Step::Kind::Table) result.tables_.emplace_back(*tables_[source.first_table + step.number]);
  }
  return result;
}

Writer Plan::writer(std::size_t operand, const Group& group, unsigned width, Starts starts) const {
  return {*operands_[operand].buffer, placing(operand, group, width, starts), width};
}

}  // namespace cubist::ops
