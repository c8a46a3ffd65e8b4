// Layouts. Signed numbers are indices that wrap, so sums and products of them come out right.
#include <cubist/lang/view.hpp>

#include <algorithm>
#include <limits>

#include <cubist/lang/functions.hpp>
#include <cubist/lang/units.hpp>

#include "lang/tracer.hpp"
#include "support/fail.hpp"

namespace cubist {
namespace {

using lang::Handle;

/// An integer as an Index. One that a narrow Index cannot hold becomes -2^31, which is outside every shape.
Index to_index(const lang::Integer& integer) {
  const lang::Emitter at(integer.where);
  const Handle& value = integer.handle;
  at.check(value);
  if (index_bits() == 64 || at.type_of(value).scalar_bits() < 64) {
    return Index(lang::convert(value, lang::index_dtype, integer.where));
  }
  const I64 wide(lang::convert(value, DType::I64, integer.where));
  constexpr std::int64_t lowest = std::numeric_limits<std::int32_t>::min();
  const Bool fits = wide >= (lang::is_signed(value.type) ? lowest : 0) && wide < -lowest;
  return cast<Index>(select(fits, wide, lowest));
}

void check_rank(const Coords& given, std::size_t rank) {
  if (given.size() != rank) fail_at(given.where(), "{} coordinates are given where {} are needed", given.size(), rank);
}

/// The coordinates `make(0)` to `make(rank - 1)`.
Coords generate(std::size_t rank, Location where, FunctionRef<Index(std::size_t)> make) {
  std::vector<Index> values;
  values.reserve(rank);
  for (std::size_t axis = 0; axis < rank; ++axis) values.push_back(make(axis));
  return {values, where};
}

Index row_major_position(const Coords& at, const Coords& shape) {
  Index position = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) position = position * shape[axis] + at[axis];
  return position;
}

Index product(const Coords& shape) {
  Index count = 1;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) count *= shape[axis];
  return count;
}

Coords reversed(const Coords& coords) {
  return generate(coords.size(), coords.where(), [&](std::size_t axis) { return coords[coords.size() - 1 - axis]; });
}

}  // namespace

Coords::Coords(std::initializer_list<lang::Integer> values, Location where) : where_(where) {
  values_.reserve(values.size());
  for (const lang::Integer& value : values) values_.push_back(to_index(value));
}

Coords::Coords(const std::vector<Index>& values, Location where) : values_(values), where_(where) {}

const Index& Coords::operator[](std::size_t axis) const {
  if (axis >= size()) fail_at(where_, "these {} coordinates have no axis {}", size(), axis);
  return values_[axis];
}

Layout::Layout(const Coords& shape, std::shared_ptr<const AnyMapping> mapping, std::shared_ptr<const Layout> source)
    : shape_(shape), mapping_(std::move(mapping)), source_(std::move(source)) {}

Layout Layout::row_major(const Coords& shape) {
  return {shape, [shape](const Coords& at) { return Coords({row_major_position(at, shape)}, at.where()); }};
}

Layout Layout::column_major(const Coords& shape) { return Layout(shape, reversed).then(row_major(reversed(shape))); }

Layout Layout::strided(const Coords& shape, const Coords& strides, lang::Integer offset) {
  check_rank(strides, shape.size());
  return {shape, [strides, first = to_index(offset)](const Coords& at) {
            Index position = first;
            for (std::size_t axis = 0; axis < at.size(); ++axis) position += at[axis] * strides[axis];
            return Coords({position}, at.where());
          }};
}

Layout Layout::tiled(const Coords& shape, const Coords& tile) {
  const std::size_t rank = shape.size();
  check_rank(tile, rank);
  const Coords tiles = generate(rank, shape.where(), [&](std::size_t i) { return (shape[i] + tile[i] - 1) / tile[i]; });
  return {shape, [=](const Coords& at) {
            const Coords outer = generate(rank, at.where(), [&](std::size_t i) { return at[i] / tile[i]; });
            const Coords inner = generate(rank, at.where(), [&](std::size_t i) { return at[i] % tile[i]; });
            const Index first = row_major_position(outer, tiles) * product(tile);
            return Coords({first + row_major_position(inner, tile)}, at.where());
          }};
}

Bool Layout::contains(const Coords& at) const {
  check_rank(at, rank());
  Bool inside = true;
  for (std::size_t axis = 0; axis < rank(); ++axis) inside &= at[axis] < shape_[axis];
  if (source_) inside &= source_->contains(mapping_->apply(at));
  return inside;
}

Coords Layout::operator()(const Coords& at) const {
  check_rank(at, rank());
  return source_ ? (*source_)(mapping_->apply(at)) : mapping_->apply(at);
}

Layout Layout::then(const Layout& source) const {
  return {shape_, mapping_, std::make_shared<Layout>(source_ ? source_->then(source) : source)};
}

Layout Layout::permuted(const std::vector<unsigned>& axes) const {
  std::vector<std::size_t> inverse(rank());
  for (std::size_t axis = 0; axis < rank(); ++axis) inverse[axis] = std::ranges::find(axes, axis) - axes.begin();
  if (axes.size() != rank() || std::ranges::contains(inverse, rank())) {
    fail_at(shape_.where(), "a permutation of this layout names each of its {} axes once", rank());
  }
  const Coords shape = generate(rank(), shape_.where(), [&](std::size_t axis) { return shape_[axes[axis]]; });
  const auto map = [inverse](const Coords& at) {
    return generate(at.size(), at.where(), [&](std::size_t axis) { return at[inverse[axis]]; });
  };
  return Layout(shape, map).then(*this);
}

Layout Layout::sliced(const Coords& origin, const Coords& shape) const {
  check_rank(origin, rank());
  check_rank(shape, rank());
  const auto map = [origin](const Coords& at) {
    return generate(at.size(), at.where(), [&](std::size_t axis) { return origin[axis] + at[axis]; });
  };
  return Layout(shape, map).then(*this);
}

Layout Layout::broadcast(const Coords& shape) const {
  if (shape.size() < rank()) fail_at(shape.where(), "{} axes cannot be broadcast to {}", rank(), shape.size());
  const auto map = [own = shape_](const Coords& at) {
    const std::size_t added = at.size() - own.size();
    return generate(own.size(), at.where(), [&](std::size_t i) { return at[added + i] * cast<Index>(own[i] != 1); });
  };
  return Layout(shape, map).then(*this);
}

Layout Layout::flattened() const {
  const auto map = [own = shape_](const Coords& at) {
    Index rest = at[0];
    return reversed(generate(own.size(), at.where(), [&](std::size_t i) {
      if (i + 1 == own.size()) return Index(rest);
      // An empty axis makes every coordinate outside, and must not be divided by.
      const Index extent = max(own[own.size() - 1 - i], 1);
      const Index coordinate = rest % extent;
      rest /= extent;
      return Index(coordinate);
    }));
  };
  return Layout(Coords({product(shape_)}, shape_.where()), map).then(*this);
}

Index lang::position(const Layout& layout, const Coords& at) {
  const Coords source = layout(at);
  if (source.size() != 1) fail_at(at.where(), "a view's layout must give one coordinate, not {}", source.size());
  return source[0];
}

}  // namespace cubist
