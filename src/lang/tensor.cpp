#include <cubist/lang/tensor.hpp>

#include <algorithm>

#include <cubist/lang/functions.hpp>

#include "lang/tracer.hpp"
#include "support/fail.hpp"

namespace cubist {

void Dims::push_back(std::int64_t value) {
  if (size_ == max_rank) fail("a tensor has at most {} axes", max_rank);
  values_[size_++] = value;
}

std::string Dims::text() const {
  std::string text;
  for (const std::int64_t value : *this) text += fmt::format("{}{}", text.empty() ? "" : ", ", value);
  return "[" + text + "]";
}

namespace lang {
namespace {

std::int64_t count_of(const Dims& shape) {
  // Strides are products of the extents that are not 0, so those must not overflow either.
  std::int64_t product = 1;
  for (const std::int64_t extent : shape) {
    if (extent < 0 || __builtin_mul_overflow(product, std::max<std::int64_t>(extent, 1), &product)) {
      fail("a tensor cannot have the shape {}: extents are not negative, and their product is under 2^63",
           shape.text());
    }
  }
  return !std::ranges::contains(shape, 0) ? product : 0;
}

Dims row_major_strides(const Dims& shape) {
  Dims strides = shape;
  std::int64_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= std::max<std::int64_t>(shape[axis], 1);
  }
  return strides;
}

bool is_inside(const Geometry& geometry, std::size_t length) {
  if (geometry.count == 0) return geometry.offset >= 0;
  std::int64_t lowest = geometry.offset;
  std::int64_t highest = geometry.offset;
  for (std::size_t axis = 0; axis < geometry.shape.size(); ++axis) {
    std::int64_t reach = 0;
    if (__builtin_mul_overflow(geometry.shape[axis] - 1, geometry.strides[axis], &reach)) return false;
    std::int64_t& end = reach < 0 ? lowest : highest;
    if (__builtin_add_overflow(end, reach, &end)) return false;
  }
  return lowest >= 0 && static_cast<std::uint64_t>(highest) < length;
}

bool fits_width(const Geometry& geometry, std::int64_t width) {
  if (width == 1) return true;
  const std::size_t rank = geometry.shape.size();
  if (rank == 0 || geometry.strides[rank - 1] != 1 || geometry.shape[rank - 1] % width != 0) return false;
  for (std::size_t axis = 0; axis + 1 < rank; ++axis) {
    if (geometry.shape[axis] > 1 && geometry.strides[axis] % width != 0) return false;
  }
  return geometry.offset % width == 0;
}

void check_axis(const Geometry& geometry, std::size_t axis) {
  if (axis >= geometry.shape.size()) fail("a tensor of shape {} has no axis {}", geometry.shape.text(), axis);
}

Handle index_number(std::int64_t value) {
  Handle handle{.type = index_dtype};
  handle.bits[0] = static_cast<std::uint64_t>(value);
  return handle;
}

Index read_axis(std::span<const Handle> values, std::size_t axis, Location where) {
  if (axis >= values.size()) fail_at(where, "a tensor of rank {} has no axis {}", values.size(), axis);
  return Index(copy(values[axis], where));
}

/// A number of scalars, which may be negative, in vectors.
Index in_vectors(const Index& scalars, unsigned width) {
  if (width == 1) return scalars;
  const Emitter at(origin(scalars.handle()));
  Node* value = at.read(scalars.handle());
  const ir::Type type = value->type.as_signed();
  Node* signed_value = at.cast(value, type.dtype());
  // The division is exact wherever it matters, so a shift will do for a power of two.
  Node* quotient = std::has_single_bit(width)
                       ? at.binary(Opcode::ShiftRight, signed_value, at.constant(type, std::countr_zero(width)))
                       : at.binary(Opcode::Div, signed_value, at.constant(type, width));
  return Index(at.variable(at.cast(quotient, value->type.dtype())));
}

}  // namespace

Geometry::Geometry(std::size_t length, const Dims& extents, const Dims* steps, std::int64_t first)
    : shape(extents), offset(first), count(count_of(extents)) {
  strides = steps ? *steps : row_major_strides(extents);
  if (strides.size() != shape.size())
    fail("a tensor of shape {} cannot have the strides {}", shape.text(), strides.text());
  if (!is_inside(*this, length)) {
    fail("a tensor of shape {}, strides {} and offset {} does not fit a buffer of {} elements", shape.text(),
         strides.text(), offset, length);
  }
}

bool Geometry::is_contiguous() const {
  const Dims dense = row_major_strides(shape);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (count != 0 && shape[axis] != 1 && strides[axis] != dense[axis]) return false;
  }
  return true;
}

unsigned Geometry::widest(unsigned most) const {
  while (!fits_width(*this, most)) most /= 2;
  return most;
}

unsigned Geometry::checked_width(std::int64_t width) const {
  const unsigned valid = lang::checked_width(0, width);
  if (!fits_width(*this, width)) {
    fail(
        "a tensor of shape {}, strides {} and offset {} cannot be vectorized by {}: its last axis must be contiguous, "
        "and the width must divide that axis, the other strides and the offset",
        shape.text(), strides.text(), offset, width);
  }
  return valid;
}

Geometry Geometry::permuted(const Dims& axes) const {
  Geometry result = *this;
  for (std::size_t axis = 0; axis < std::max(shape.size(), axes.size()); ++axis) {
    const auto to = static_cast<std::size_t>(std::ranges::find(axes, axis) - axes.begin());
    if (axes.size() != shape.size() || to == axes.size()) {
      fail("{} is not a permutation of the axes of a tensor of shape {}", axes.text(), shape.text());
    }
    result.shape[to] = shape[axis];
    result.strides[to] = strides[axis];
  }
  return result;
}

Geometry Geometry::sliced(std::size_t axis, std::int64_t first, std::int64_t extent) const {
  check_axis(*this, axis);
  if (first < 0 || extent < 0 || extent > shape[axis] - first) {
    fail("axis {} of a tensor of shape {} has no {} elements from {} on", axis, shape.text(), extent, first);
  }
  Geometry result = *this;
  result.shape[axis] = extent;
  result.count = count_of(result.shape);
  if (result.count != 0) result.offset += first * strides[axis];
  return result;
}

Geometry Geometry::flipped(std::size_t axis) const {
  check_axis(*this, axis);
  Geometry result = *this;
  if (count == 0 || shape[axis] == 1) return result;
  result.offset += (shape[axis] - 1) * strides[axis];
  result.strides[axis] = -strides[axis];
  return result;
}

Geometry Geometry::broadcast(const Dims& extents) const {
  Geometry result = *this;
  result.count = count_of(extents);
  result.shape = result.strides = extents;
  bool fits = extents.size() >= shape.size();
  for (std::size_t axis = 0; fits && axis < extents.size(); ++axis) {
    const std::size_t own = axis + shape.size() - extents.size();
    const bool repeats = own >= shape.size() || (shape[own] == 1 && extents[axis] != 1);
    fits = repeats || shape[own] == extents[axis];
    result.strides[axis] = repeats ? 0 : strides[own];
  }
  if (!fits) fail("a tensor of shape {} cannot be broadcast to {}", shape.text(), extents.text());
  return result;
}

Geometry Geometry::reshaped(const Dims& extents) const {
  const auto refuse = [&](std::string_view reason) {
    fail("a tensor of shape {} and strides {} cannot be reshaped to {}: {}", shape.text(), strides.text(),
         extents.text(), reason);
  };
  if (count_of(extents) != count) refuse("it must be as large");
  Geometry result = *this;
  result.shape = extents;
  result.strides = row_major_strides(extents);
  if (is_contiguous()) return result;

  // From the inside out, each new axis takes its extent from a run of evenly spaced elements.
  std::size_t old_axis = shape.size();
  std::int64_t left = 1;
  std::int64_t step = 1;
  for (std::size_t axis = extents.size(); axis-- > 0;) {
    while (left % extents[axis] != 0) {
      if (shape[--old_axis] == 1) continue;
      if (left == 1) step = strides[old_axis];
      if (strides[old_axis] != step * left) refuse("no strides give that order, so make it contiguous first");
      left *= shape[old_axis];
    }
    result.strides[axis] = step;
    left /= extents[axis];
    if (left > 1) step *= extents[axis];
  }
  return result;
}

TracedGeometry::TracedGeometry(const Geometry& geometry)
    : rank_(static_cast<std::uint8_t>(geometry.shape.size())),
      offset_(index_number(geometry.offset)),
      count_(index_number(geometry.count)) {
  for (std::size_t axis = 0; axis < rank_; ++axis) {
    shape_[axis] = index_number(geometry.shape[axis]);
    strides_[axis] = index_number(geometry.strides[axis]);
  }
}

Index TracedGeometry::shape(std::size_t axis, Location where) const { return read_axis({shape_, rank_}, axis, where); }
Index TracedGeometry::stride(std::size_t axis, Location where) const {
  return read_axis({strides_, rank_}, axis, where);
}
Index TracedGeometry::size(unsigned width, Location where) const {
  return in_vectors(Index(copy(count_, where)), width);
}

Index TracedGeometry::coordinate(const Handle& index, std::size_t axis, Location where) const {
  const Index step = stride(axis, where);
  const Index steps = Index(copy(index, where)) / max(step, 1);
  return select(step == 0, 0, steps % max(shape(axis, where), 1));
}

Layout TracedGeometry::layout(unsigned width, Location where) const {
  std::vector<Index> extents;
  std::vector<Index> steps;
  extents.reserve(rank_);
  steps.reserve(rank_);
  for (std::size_t axis = 0; axis < rank_; ++axis) {
    const bool holds_vectors = width > 1 && axis + 1 == rank_;
    extents.push_back(in_vectors(shape(axis, where), holds_vectors ? width : 1));
    steps.push_back(holds_vectors ? Index(1) : in_vectors(stride(axis, where), width));
  }
  return Layout::strided({extents, where}, {steps, where}, in_vectors(offset(where), width));
}

}  // namespace lang
}  // namespace cubist
